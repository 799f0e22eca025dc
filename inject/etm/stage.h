/* What is done with pieces of ETM trace. */
#ifndef INJECT_ETM_STAGE_H
#define INJECT_ETM_STAGE_H

#include "inject/etm/merge.h"
#include "inject/input/task.h"

struct etm_stage {
	const struct plan *plan;
	struct sideband *sideband;
	struct output *output;
	VEC(struct source_state *) incomplete;
	struct merge merge;
	struct call_stacks stacks;
	struct block_store *store;
};

void etm_stage_init(struct etm_stage *stage, struct sideband *sideband, struct output *output);
void etm_stage_free(struct etm_stage *stage);

/* On any thread. */
void etm_stage_prepare(const struct etm_stage *stage, struct task *task);

/* In the task's turn, on the same thread. */
void etm_stage_complete(struct etm_stage *stage, struct task *task);
void etm_stage_release(struct task *task);

/* The samples that it holds back are no older. */
uint64_t etm_stage_watermark(const struct etm_stage *stage);

#endif
