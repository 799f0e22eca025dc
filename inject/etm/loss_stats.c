#include "inject/etm/loss_stats.h"

void loss_stats_free(struct loss_stats *loss_stats)
{
	table_free(&loss_stats->ambiguous_sites, NULL);
}

void loss_stats_count_site(struct loss_stats *loss_stats, const struct site *site)
{
	output_hit_file(loss_stats->output, site->file);
	if (!site->ambiguous || table_get(&loss_stats->ambiguous_sites, (uintptr_t)site))
		return;
	table_put(&loss_stats->ambiguous_sites, (uintptr_t)site, site->file);
	loss_stats->output->stats->ambiguous_mappings++;
}

void loss_stats_count_losses(struct loss_stats *loss_stats, const struct flow *flow)
{
	for (size_t i = 0; i < flow->losses.count; i++) {
		const struct loss *loss = &flow->losses.items[i];
		const struct site *site = loss->site;

		loss_stats->output->stats->passed_over[loss->cause] += loss->bytes;
		if (site && loss->cause == LOSS_MISSING_CODE)
			site->file->missing_bytes += loss->bytes;
	}
}

void loss_stats_count_gap(struct loss_stats *loss_stats, const struct mark *gap,
			  const struct sample *place)
{
	const struct site *site = gap->site;

	if (gap->detail == GAP_TRACE_ON) {
		loss_stats->has_paused = loss_stats->has_run;
		return;
	}
	if (gap->detail == loss_stats->lost_for && site == loss_stats->lost_at)
		return;
	loss_stats->lost_for = gap->detail;
	loss_stats->lost_at = site;
	if (site && gap->detail == GAP_MISSING_CODE)
		site->file->gaps++;
	if (site && gap->detail == GAP_CODE_MISMATCH)
		site->file->mismatches++;
	output_put_loss(loss_stats->output, gap->detail, place);
}
