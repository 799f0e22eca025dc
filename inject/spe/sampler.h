/* Makes the samples of SPE records. */
#ifndef INJECT_SPE_SAMPLER_H
#define INJECT_SPE_SAMPLER_H

#include "inject/output/output.h"
#include "inject/spe/data_source.h"
#include "inject/spe/record_lookup.h"

enum {
	SPE_GROUPED_EVENTS = 2 * SPE_REMOTE_ACCESS /* no higher bit puts a record in a group */
};

struct spe_selection {
	/* The wanted kinds of sample that a record gives, a bit each. */
	uint16_t groups_by_events[SPE_GROUPED_EVENTS], groups_by_operation[SPE_BRANCH + 1];
	uint32_t events, operations; /* that make a record wanted */
};

_Static_assert(SPE_GROUP_INSTRUCTIONS < 16, "each group needs a bit");

void spe_select(struct spe_selection *wanted, const struct output *output);

struct spe_sampler {
	struct batch *batch;
	const struct spe_selection *wanted;
	struct data_sources data_sources;
	struct record_lookup record_lookup;
	uint64_t ambiguous_mappings;
	/* The last record's. The next one's sample mostly differs only in its own fields. */
	const struct site *site;
	struct sample sample;
};

/* The records are of the record lookup's fragment, and `skipped` have passed since one was kept. */
void spe_sampler_take(struct spe_sampler *sampler, const struct spe_records *records,
		      uint64_t skipped);

void spe_sampler_put_loss(struct spe_sampler *sampler, enum gap_reason reason);

#endif
