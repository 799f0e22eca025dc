#include "inject/etm/loss_stats.h"

void loss_stats_free(struct loss_stats *loss_stats)
{
	table_free(&loss_stats->ambiguous_sites, NULL);
}

static void count_instructions(struct loss_stats *loss_stats, uint64_t count, struct stats *stats)
{
	if (!count)
		return;
	stats->instructions += count;
	stats->gaps[GAP_TRACE_ON] += loss_stats->has_paused;
	loss_stats->has_run = true;
	loss_stats->has_paused = false;
	loss_stats->lost_for = GAP_TRACE_ON;
}

static void count_site(struct loss_stats *loss_stats, const struct site *site, struct stats *stats)
{
	if (!site->ambiguous || table_get(&loss_stats->ambiguous_sites, (uintptr_t)site))
		return;
	table_put(&loss_stats->ambiguous_sites, (uintptr_t)site, site->file);
	stats->ambiguous_mappings++;
}

static void count_gap(struct loss_stats *loss_stats, struct mark *gap, struct stats *stats)
{
	const struct site *site = gap->site;

	if (gap->detail == GAP_TRACE_ON) {
		loss_stats->has_paused = loss_stats->has_run;
		return;
	}
	gap->is_repeat = gap->detail == loss_stats->lost_for && site == loss_stats->lost_at;
	if (gap->is_repeat)
		return;
	loss_stats->lost_for = gap->detail;
	loss_stats->lost_at = site;
	stats->gaps[gap->detail]++;
	if (site && gap->detail == GAP_MISSING_CODE)
		site->file->gaps++;
	if (site && gap->detail == GAP_CODE_MISMATCH)
		site->file->mismatches++;
}

static void count_bytes(const struct loss *loss, struct stats *stats)
{
	const struct site *site = loss->site;

	stats->passed_over[loss->cause] += loss->bytes;
	if (site && loss->cause == LOSS_MISSING_CODE)
		site->file->missing_bytes += loss->bytes;
}

void loss_stats_count(struct loss_stats *loss_stats, struct flow *flow, struct stats *stats)
{
	uint64_t counted = 0;

	for (size_t i = 0; i < flow->mark_count; i++) {
		struct mark *mark = &flow->marks[i];

		if (mark->type == MARK_REGION) {
			count_site(loss_stats, mark->site, stats);
		} else if (mark->type == MARK_GAP) {
			count_instructions(loss_stats, mark->instructions - counted, stats);
			counted = mark->instructions;
			count_gap(loss_stats, mark, stats);
		}
	}
	count_instructions(loss_stats, flow->instructions - counted, stats);
	for (size_t i = 0; i < flow->losses.count; i++)
		count_bytes(&flow->losses.items[i], stats);
}
