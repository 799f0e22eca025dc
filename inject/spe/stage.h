/* What is done with pieces of SPE trace. Those of a fragment come without others in between. */
#ifndef INJECT_SPE_STAGE_H
#define INJECT_SPE_STAGE_H

#include "inject/input/task.h"
#include "inject/spe/sampler.h"

struct spe_stage {
	struct output *output;
	const struct spe_metadata *metadata;
	char *cpuid;
	struct spe_sampler sampler;
	struct table buffers;

	/* Of the current fragment. */
	struct spe_buffer *buffer;
	struct buffer carry; /* the start of a record that the last piece cut */
	bool resyncing;
	struct spe_skipped skipped;
};

void spe_stage_init(struct spe_stage *stage, const struct ingest *ingest, struct output *output);
void spe_stage_free(struct spe_stage *stage);

/* On any thread. */
void spe_stage_prepare(const struct spe_stage *stage, struct task *task);

/* In the task's turn. */
void spe_stage_complete(struct spe_stage *stage, struct task *task);
void spe_stage_release(struct task *task);

#endif
