/* What is done with the recording's own samples. */
#ifndef INJECT_CONVERSION_SAMPLE_STAGE_H
#define INJECT_CONVERSION_SAMPLE_STAGE_H

#include "inject/brbe/brbe.h"
#include "inject/etm/merge.h"

struct sample_stage {
	struct sideband *sideband;
	struct output *output;
	struct merge *merge;
	struct brbe *brbe;
};

MUST_CHECK int sample_stage_take(struct sample_stage *stage, struct entry *entry);

#endif
