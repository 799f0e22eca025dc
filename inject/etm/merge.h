/*
 * Takes the sources of all CPUs, and the recording's own samples, in the order of time: a call
 * stack follows its thread from CPU to CPU, and a sample needs the trace as it was at that moment.
 */
#ifndef INJECT_ETM_MERGE_H
#define INJECT_ETM_MERGE_H

#include "base/heap.h"
#include "inject/etm/replay.h"

/* Zeros and `output` make an empty one. */
struct merge {
	struct output *output;
	struct replay *replay; /* that notes the turns; NULL if samples are made at once */
	struct table buffers;
	struct heap sources, samples;
	uint64_t sample_count;
};

/* Complete sources are the merge's to free. Free the others after this. */
void merge_free(struct merge *merge);

struct buffer_state *merge_buffer(struct merge *merge, bool per_thread, uint32_t id) NEVER_NULL;

/* Call it whenever the source holds more. One that is not merged takes all that it has. */
void merge_add_source(struct merge *merge, struct source_state *source);
void merge_add_sample(struct merge *merge, const struct entry *entry);

/* Nothing that is still to be added is older than `watermark`. */
void merge_advance(struct merge *merge, uint64_t watermark);

/* What it holds is no older. */
uint64_t merge_watermark(const struct merge *merge);

#endif
