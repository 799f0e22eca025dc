/* What is done with pieces of SPE trace. Those of a fragment come without others in between. */
#ifndef INJECT_SPE_STAGE_H
#define INJECT_SPE_STAGE_H

#include "inject/output/stage.h"
#include "inject/spe/sampler.h"

struct spe_stage {
	struct sideband *sideband;
	struct output *output;
	const struct spe_metadata *metadata;
	char *cpuid;
	struct spe_selection wanted;

	/* For the threads that decode. Each borrows one for a piece. */
	pthread_mutex_t lock;
	VEC(struct known_layouts *) spare_layouts;

	/* For the thread that stitches. */
	struct table buffers;
	bool kernel_is_at_el2;
	struct spe_buffer *buffer; /* this and the next three: of the current fragment */
	struct buffer carry;	   /* the start of a record that the last piece cut */
	bool resyncing;
	struct spe_skipped skipped;

	/* For the thread that commits. */
	unsigned warnings; /* of the current fragment */
	uint64_t ambiguous_mappings;
};

extern const struct stage spe_steps;

void spe_stage_init(struct spe_stage *stage, const struct ingest *ingest, struct output *output);
void spe_stage_free(struct spe_stage *stage);

#endif
