/* Counts what one source's trace shows and what it loses. */
#ifndef INJECT_ETM_LOSS_STATS_H
#define INJECT_ETM_LOSS_STATS_H

#include "decode/etm/flow/flow.h"
#include "inject/output/output.h"
#include "inject/sideband/lookup.h"

/* Zeros and `output` make a new one. */
struct loss_stats {
	struct output *output;
	bool has_run, has_paused;
	/* The last loss, if nothing has run since. */
	enum gap_reason lost_for;
	const struct site *lost_at;
	struct table ambiguous_sites;
};

void loss_stats_free(struct loss_stats *loss_stats);

static inline void loss_stats_count_instructions(struct loss_stats *loss_stats, uint64_t count)
{
	if (!count)
		return;
	loss_stats->output->stats->instructions += count;
	loss_stats->output->stats->gaps[GAP_TRACE_ON] += loss_stats->has_paused;
	loss_stats->has_run = true;
	loss_stats->has_paused = false;
	loss_stats->lost_for = GAP_TRACE_ON;
}

void loss_stats_count_site(struct loss_stats *loss_stats, const struct site *site);

void loss_stats_count_losses(struct loss_stats *loss_stats, const struct flow *flow);

/* `place` is where the gap is, for an error record. */
void loss_stats_count_gap(struct loss_stats *loss_stats, const struct mark *gap,
			  const struct sample *place);

#endif
