/* Counts what one source's trace shows and what it loses. */
#ifndef INJECT_ETM_LOSS_STATS_H
#define INJECT_ETM_LOSS_STATS_H

#include "decode/etm/flow/flow.h"
#include "inject/sideband/lookup.h"
#include "inject/stats.h"

/* All zeros is a new one. */
struct loss_stats {
	bool has_run, has_paused;
	/* The last loss, if nothing has run since. */
	enum gap_reason lost_for;
	const struct site *lost_at;
	struct table ambiguous_sites;
};

void loss_stats_free(struct loss_stats *loss_stats);

/* For each flow in order. It also sets `is_repeat` in the gaps. */
void loss_stats_count(struct loss_stats *loss_stats, struct flow *flow, struct stats *stats);

#endif
