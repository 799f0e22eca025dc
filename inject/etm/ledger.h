/* Counts what one source's trace shows and what it loses. */
#ifndef INJECT_ETM_LEDGER_H
#define INJECT_ETM_LEDGER_H

#include "decode/etm/flow/flow.h"
#include "inject/output/output.h"
#include "inject/timeline/resolver.h"

/* Zeros and `output` make a new one. */
struct ledger {
	struct output *output;
	bool has_run, has_paused;
	/* The last loss, if nothing has run since. */
	enum gap_reason lost_for;
	const struct site *lost_at;
	struct table ambiguous_sites;
};

void ledger_free(struct ledger *ledger);

static inline void ledger_count_instructions(struct ledger *ledger, uint64_t count)
{
	if (!count)
		return;
	ledger->output->tally->instructions += count;
	ledger->output->tally->gaps[GAP_TRACE_ON] += ledger->has_paused;
	ledger->has_run = true;
	ledger->has_paused = false;
	ledger->lost_for = GAP_TRACE_ON;
}

void ledger_count_site(struct ledger *ledger, const struct site *site);

void ledger_count_losses(struct ledger *ledger, const struct flow *flow);

/* `place` is where the gap is, for an error record. */
void ledger_count_gap(struct ledger *ledger, const struct mark *gap, const struct sample *place);

#endif
