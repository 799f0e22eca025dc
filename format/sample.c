#include "format/sample.h"

#include "format/record.h"

/* What a sample of SPE usually has. It is small, and there are many. */
#define MEMORY_FIELDS                                                                          \
	(SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR | SAMPLE_CPU | \
	 SAMPLE_PERIOD | SAMPLE_WEIGHT | SAMPLE_DATA_SRC)

static inline __attribute__((always_inline)) size_t encode(const struct event *event,
							   uint64_t fields,
							   const struct sample *sample,
							   uint8_t *out, bool big_endian)
{
	uint64_t id = event->ids.items[0];
	uint8_t *at = out + RECORD_HEADER_SIZE;

	if (fields & SAMPLE_IDENTIFIER)
		at = store64(at, id, big_endian);
	if (fields & SAMPLE_IP)
		at = store64(at, sample->ip, big_endian);
	if (fields & SAMPLE_TID)
		at = store32(store32(at, sample->pid, big_endian), sample->tid, big_endian);
	if (fields & SAMPLE_TIME)
		at = store64(at, sample->time, big_endian);
	if (fields & SAMPLE_ADDR)
		at = store64(at, sample->address, big_endian);
	if (fields & SAMPLE_ID)
		at = store64(at, id, big_endian);
	if (fields & SAMPLE_STREAM_ID)
		at = store64(at, id, big_endian);
	if (fields & SAMPLE_CPU)
		at = store32(store32(at, sample->cpu, big_endian), 0, big_endian);
	if (fields & SAMPLE_PERIOD)
		at = store64(at, sample->period, big_endian);
	if (fields & SAMPLE_CALLCHAIN) {
		at = store64(at, sample->chain_length, big_endian);
		for (size_t i = 0; i < sample->chain_length; i++)
			at = store64(at, sample->chain[i], big_endian);
	}
	if (fields & SAMPLE_BRANCH_STACK) {
		at = store64(at, sample->branch_count, big_endian);
		at = branches_store(at, sample->branches, sample->branch_count, big_endian);
	}
	if (fields & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT))
		at = store64(at, sample->weight, big_endian);
	if (fields & SAMPLE_DATA_SRC)
		at = store64(at, sample->data_source, big_endian);
	if (fields & SAMPLE_PHYS_ADDR)
		at = store64(at, sample->physical_address, big_endian);
	record_store_header(out, RECORD_SAMPLE, (uint16_t)sample->mode, (size_t)(at - out),
			    big_endian);
	return (size_t)(at - out);
}

/* Not inlined, so that the short case need not save registers. */
static __attribute__((noinline)) size_t encode_any(const struct event *event,
						   const struct sample *sample, uint8_t *out)
{
	/* Two copies, so that the usual one has no test of the byte order in each store. */
	return event->big_endian ? encode(event, event->sample_type, sample, out, true)
				 : encode(event, event->sample_type, sample, out, false);
}

size_t sample_encode(const struct event *event, const struct sample *sample, uint8_t *out)
{
	uint64_t optional = event->sample_type & SAMPLE_PHYS_ADDR;

	if (event->big_endian || event->sample_type != (MEMORY_FIELDS | optional))
		return encode_any(event, sample, out);
	return encode(event, MEMORY_FIELDS | optional, sample, out, false);
}
