/* What is done with the recording's own samples. */
#ifndef INJECT_CONVERSION_RECORDED_SAMPLES_H
#define INJECT_CONVERSION_RECORDED_SAMPLES_H

#include "inject/brbe/stack.h"
#include "inject/etm/merge.h"

/* Zeros and the first three make a new one. */
struct sample_stage {
	struct sideband *sideband;
	struct output *output;
	struct merge *merge;
	struct brbe_stack stack;
	uint64_t brbe_instructions;
	uint8_t mended[RECORD_MAX_SIZE];
};

MUST_CHECK int sample_stage_take(struct sample_stage *stage, struct entry *entry);

#endif
