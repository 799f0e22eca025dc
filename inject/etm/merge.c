#include "inject/etm/merge.h"

static void release(struct run *run)
{
	if (!run || !run->is_complete || run->is_queued)
		return;
	if (run->lane->latest == run)
		flow_free(&run->held);
	else
		run_free(run);
}

static void set_latest(struct lane *lane, struct run *run)
{
	struct run *previous = lane->latest;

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
		struct run *run = heap_pop(&merge->runs);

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

struct lane *merge_lane(struct merge *merge, bool per_thread, uint32_t id)
{
	const uint64_t *periods = merge->output->plan->periods;
	struct lane *lane = table_get(&merge->lanes, lane_key(per_thread, id));

	if (lane)
		return lane;
	lane = table_get_or_add(&merge->lanes, lane_key(per_thread, id), sizeof(*lane));
	lane->meters.instructions = meter_with_period(periods[ETM_INSTRUCTIONS]);
	lane->meters.cycles = meter_with_period(periods[ETM_CYCLES]);
	return lane;
}

/* A wild timestamp must not hold its run back for ever. */
static uint64_t turn_of(const struct run *run, const struct stretch *step)
{
	return min64(step->to.time, run->until);
}

void merge_add_run(struct merge *merge, struct run *run)
{
	struct stretch step;

	if (run->is_queued)
		return;
	run->is_queued = run_find_step(run, &step);
	if (run->is_queued)
		heap_push(&merge->runs, (struct moment){ turn_of(run, &step), run->source }, run);
	else
		release(run);
}

void merge_add_sample(struct merge *merge, const struct entry *entry)
{
	heap_push(&merge->samples, (struct moment){ entry->origin.time, merge->sample_count++ },
		  own_sample_new(entry));
}

static void advance_run(struct merge *merge)
{
	const struct plan *plan = merge->output->plan;
	struct run *run = heap_pop(&merge->runs);
	struct stretch step;

	if (run_find_step(run, &step)) {
		run_take_step(run, &step);
		if ((plan->own_stacks || plan->own_chains) &&
		    (stretch_length(&step) || run->clock.is_running))
			set_latest(run->lane, run);
	}
	run->is_queued = false;
	merge_add_run(merge, run);
}

static void advance_sample(struct merge *merge)
{
	struct own_sample *own = heap_pop(&merge->samples);
	const struct origin *origin = &own->entry.origin;
	struct lane *lane = table_get(&merge->lanes, lane_key(true, origin->tid));
	struct run *run;

	if (!lane)
		lane = table_get(&merge->lanes, lane_key(false, origin->cpu));
	run = lane ? lane->latest : NULL;
	if (!run || origin->time < run->clock.now.time)
		own_sample_serve(own, merge->output, NULL);
	else if (run->clock.is_running)
		sampler_await(&run->sampler, own);
	else
		sampler_serve_in_gap(&run->sampler, own);
}

void merge_advance(struct merge *merge, uint64_t floor)
{
	for (;;) {
		if (heap_has_due(&merge->samples, min64(floor, heap_earliest(&merge->runs))))
			advance_sample(merge);
		else if (heap_has_due(&merge->runs, floor))
			advance_run(merge);
		else
			return;
	}
}

uint64_t merge_floor(const struct merge *merge)
{
	uint64_t floor = heap_earliest(&merge->samples);

	for (size_t i = 0; i < merge->runs.list.count; i++)
		floor = min64(floor, run_floor(merge->runs.list.items[i].value));
	return floor;
}
