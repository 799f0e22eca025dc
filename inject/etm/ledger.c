#include "inject/etm/ledger.h"

void ledger_free(struct ledger *ledger)
{
	table_free(&ledger->ambiguous_sites, NULL);
}

void ledger_count_site(struct ledger *ledger, const struct site *site)
{
	output_hit_file(ledger->output, site->file);
	if (!site->ambiguous || table_get(&ledger->ambiguous_sites, (uintptr_t)site))
		return;
	table_put(&ledger->ambiguous_sites, (uintptr_t)site, site->file);
	ledger->output->tally->ambiguous_mappings++;
}

void ledger_count_losses(struct ledger *ledger, const struct flow *flow)
{
	for (size_t i = 0; i < flow->losses.count; i++) {
		const struct loss *loss = &flow->losses.items[i];
		const struct site *site = loss->site;

		ledger->output->tally->passed_over[loss->cause] += loss->bytes;
		if (site && loss->cause == LOSS_MISSING_CODE)
			site->file->missing_bytes += loss->bytes;
	}
}

void ledger_count_gap(struct ledger *ledger, const struct mark *gap, const struct sample *place)
{
	const struct site *site = gap->site;

	if (gap->detail == GAP_TRACE_ON) {
		ledger->has_paused = ledger->has_run;
		return;
	}
	if (gap->detail == ledger->lost_for && site == ledger->lost_at)
		return;
	ledger->lost_for = gap->detail;
	ledger->lost_at = site;
	if (site && gap->detail == GAP_MISSING_CODE)
		site->file->gaps++;
	if (site && gap->detail == GAP_CODE_MISMATCH)
		site->file->mismatches++;
	output_put_loss(ledger->output, gap->detail, place);
}
