/* What is done with pieces of ETM trace. */
#ifndef INJECT_ETM_STAGE_H
#define INJECT_ETM_STAGE_H

#include "inject/etm/merge.h"
#include "inject/input/ingest.h"
#include "inject/output/stage.h"

struct etm_stage {
	struct sideband *sideband;
	struct output *output;

	/* For the thread that stitches, or that commits a task in its turn. */
	VEC(struct source_state *) incomplete;
	struct capabilities capabilities;
	struct merge merge;
	struct stack_set stacks;
	int64_t credit; /* for the work that sharing out adds, in edges */
};

/* The second are for a task without bytes, which only moves the merge on to its watermark. */
extern const struct stage etm_steps, merge_steps;

void etm_stage_init(struct etm_stage *stage, const struct ingest *ingest, struct output *output);
void etm_stage_free(struct etm_stage *stage);

/* Makes all that is left, in the output's own batch. The rest is trace after the end of --time. */
void etm_stage_finish(struct etm_stage *stage, bool has_skipped_rest);

/* The samples that it holds back are no older. */
uint64_t etm_stage_watermark(const struct etm_stage *stage);

#endif
