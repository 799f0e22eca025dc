#include "inject/etm/merge.h"

static void release(struct source_state *run)
{
	if (!run || !run->is_complete || run->is_queued)
		return;
	if (run->lane->latest == run)
		flow_free(&run->held);
	else
		source_free(run);
}

static void set_latest(struct buffer_state *lane, struct source_state *run)
{
	struct source_state *previous = lane->latest;

	lane->latest = run;
	if (previous != run)
		release(previous);
}

static void free_lane(void *lane)
{
	set_latest(lane, NULL);
	free(lane);
}

void merge_free(struct merge *merge)
{
	while (merge->runs.list.count) {
		struct source_state *run = heap_pop(&merge->runs);

		run->is_queued = false;
		release(run);
	}
	while (merge->samples.list.count)
		free(heap_pop(&merge->samples));
	vec_free(&merge->runs.list);
	vec_free(&merge->samples.list);
	table_free(&merge->lanes, free_lane);
}

static uint64_t lane_key(bool per_thread, uint32_t id)
{
	return (uint64_t)per_thread << 32 | id;
}

struct buffer_state *merge_lane(struct merge *merge, bool per_thread, uint32_t id)
{
	const uint64_t *periods = merge->output->plan->periods;
	struct buffer_state *lane = table_get(&merge->lanes, lane_key(per_thread, id));

	if (lane)
		return lane;
	lane = table_get_or_add(&merge->lanes, lane_key(per_thread, id), sizeof(*lane));
	lane->counters.instructions = counter_with_period(periods[ETM_INSTRUCTIONS]);
	lane->counters.cycles = counter_with_period(periods[ETM_CYCLES]);
	return lane;
}

/* A wild timestamp must not hold its run back for ever. */
static uint64_t turn_of(const struct source_state *run, const struct stretch *interval)
{
	return min64(interval->to.time, run->until);
}

void merge_add_run(struct merge *merge, struct source_state *run)
{
	struct stretch interval;

	if (run->is_queued)
		return;
	run->is_queued = source_find_interval(run, &interval);
	if (run->is_queued)
		heap_push(&merge->runs, (struct heap_key){ turn_of(run, &interval), run->source },
			  run);
	else
		release(run);
}

void merge_add_sample(struct merge *merge, const struct entry *entry)
{
	heap_push(&merge->samples, (struct heap_key){ entry->origin.time, merge->sample_count++ },
		  recorded_sample_new(entry));
}

static void advance_run(struct merge *merge)
{
	const struct plan *plan = merge->output->plan;
	struct source_state *run = heap_pop(&merge->runs);
	struct stretch interval;

	if (source_find_interval(run, &interval)) {
		source_take_interval(run, &interval);
		if ((plan->adds_branch_stacks || plan->adds_call_chains) &&
		    (stretch_length(&interval) || run->clock.is_running))
			set_latest(run->lane, run);
	}
	run->is_queued = false;
	merge_add_run(merge, run);
}

static void advance_sample(struct merge *merge)
{
	struct recorded_sample *own = heap_pop(&merge->samples);
	const struct origin *origin = &own->entry.origin;
	struct buffer_state *lane = table_get(&merge->lanes, lane_key(true, origin->tid));
	struct source_state *run;

	if (!lane)
		lane = table_get(&merge->lanes, lane_key(false, origin->cpu));
	run = lane ? lane->latest : NULL;
	if (!run || origin->time < run->clock.now.time)
		recorded_sample_serve(own, merge->output, NULL);
	else if (run->clock.is_running)
		sampler_await(&run->sampler, own);
	else
		sampler_serve_in_gap(&run->sampler, own);
}

void merge_advance(struct merge *merge, uint64_t watermark)
{
	for (;;) {
		if (heap_has_due(&merge->samples, min64(watermark, heap_earliest(&merge->runs))))
			advance_sample(merge);
		else if (heap_has_due(&merge->runs, watermark))
			advance_run(merge);
		else
			return;
	}
}

uint64_t merge_watermark(const struct merge *merge)
{
	uint64_t watermark = heap_earliest(&merge->samples);

	for (size_t i = 0; i < merge->runs.list.count; i++)
		watermark = min64(watermark, source_watermark(merge->runs.list.items[i].value));
	return watermark;
}
