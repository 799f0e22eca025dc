/* Makes the samples of SPE records. */
#ifndef INJECT_SPE_SAMPLER_H
#define INJECT_SPE_SAMPLER_H

#include "inject/output/output.h"
#include "inject/spe/data_source.h"
#include "inject/spe/record_lookup.h"

struct spe_sampler {
	struct output *output;
	struct record_lookup record_lookup;
	struct spe_core core;
	uint32_t wanted_groups;			   /* a bit for each product */
	uint32_t wanted_events, wanted_operations; /* that put a record in one of them */
};

void spe_sampler_init(struct spe_sampler *sampler, struct sideband *sideband,
		      struct output *output);

/* The record is one of the record lookup's fragment. */
void spe_sampler_take(struct spe_sampler *sampler, const struct spe_record *record);

#endif
