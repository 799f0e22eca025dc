/* Makes the samples of SPE records. */
#ifndef INJECT_SPE_SAMPLER_H
#define INJECT_SPE_SAMPLER_H

#include "inject/output/output.h"
#include "inject/spe/data_source.h"
#include "inject/spe/record_lookup.h"

struct spe_selection {
	uint32_t groups;	     /* a bit for each kind of sample */
	uint32_t events, operations; /* that put a record in one of them */
};

struct spe_selection spe_select(const struct output *output);

struct spe_sampler {
	struct batch *batch;
	uint32_t groups;
	struct spe_core core;
	struct record_lookup record_lookup;
	uint64_t ambiguous_mappings;
};

/* The record is one of the record lookup's fragment. */
void spe_sampler_take(struct spe_sampler *sampler, const struct spe_record *record);

#endif
