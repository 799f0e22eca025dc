/* Making samples. */
#ifndef FORMAT_SAMPLE_H
#define FORMAT_SAMPLE_H

#include "format/branch.h"
#include "format/event.h"

/* The event's sample_type picks which of these are written. */
struct sample {
	enum cpu_mode mode;
	uint32_t pid, tid, cpu;
	uint64_t ip, time, address, period;
	uint64_t weight, data_source, physical_address;
	const uint64_t *chain;
	size_t chain_length;
	const struct branch *branches;
	size_t branch_count;
};

/* Enough bytes for the encoded sample. */
static inline size_t sample_max_size(const struct sample *sample)
{
	return 128 + 8 * sample->chain_length + BRANCH_ENTRY_SIZE * sample->branch_count;
}

/* Writes a SAMPLE record under the event's first ID and returns its size. */
size_t sample_encode(const struct event *event, const struct sample *sample, uint8_t *out);

#endif
