#include "inject/etm/run.h"

enum {
	/* With this much held and no timestamp in sight, the last one has to do. */
	MAX_HELD_BYTES = 16 << 20
};

void run_free(struct run *run)
{
	etm_source_free(&run->decoder);
	sampler_free(&run->sampler);
	flow_free(&run->held);
	free(run);
}

static void hold_part(struct run *run, const struct flow *flow, struct flow_point begin,
		      struct flow_point end)
{
	/* Dropping moves the rest, so it waits until that is the smaller part. */
	if (run->taken.edges >= run->held.edge_count / 2 &&
	    run->taken.marks >= run->held.mark_count / 2) {
		flow_drop_front(&run->held, run->taken);
		run->taken = (struct flow_point){ 0 };
	}
	flow_append(&run->held, flow, begin, end);
}

void run_hold(struct run *run, const struct flow *flow)
{
	hold_part(run, flow, (struct flow_point){ 0 }, flow_end(flow));
}

static size_t held_bytes(const struct run *run)
{
	return (run->held.edge_count - run->taken.edges) * sizeof(edge_id) +
	       (run->held.mark_count - run->taken.marks) * sizeof(struct mark);
}

bool run_find_step(const struct run *run, struct stretch *step)
{
	*step = (struct stretch){ .begin = run->taken, .end = flow_end(&run->held) };
	if (!clock_find_end(&run->clock, &run->held, step->begin, &step->end) &&
	    held_bytes(run) < (run->is_complete ? 1 : MAX_HELD_BYTES))
		return false;
	clock_date(&run->clock, &run->held, step);
	return true;
}

void run_take_step(struct run *run, const struct stretch *step)
{
	sampler_attach(&run->sampler, &run->held, step->begin);
	sampler_take(&run->sampler, step);
	sampler_detach(&run->sampler);
	clock_pass(&run->clock, &run->held, step);
	run->taken = step->end;
}

static void take_held(struct run *run)
{
	struct stretch step;

	while (run_find_step(run, &step))
		run_take_step(run, &step);
}

static void take_in_place(struct run *run, const struct flow *flow, struct stretch *step)
{
	clock_date(&run->clock, flow, step);
	sampler_take(&run->sampler, step);
	clock_pass(&run->clock, flow, step);
	step->begin = step->end;
}

void run_take(struct run *run, const struct flow *flow)
{
	struct stretch step = { .end = flow_end(flow) };

	if (held_bytes(run)) {
		clock_find_end(&run->clock, flow, step.begin, &step.end);
		hold_part(run, flow, step.begin, step.end);
		take_held(run);
		step.begin = step.end;
	}
	sampler_attach(&run->sampler, flow, step.begin);
	if (!clock_looks_ahead(&run->clock))
		take_in_place(run, flow, &step);
	while (clock_find_end(&run->clock, flow, step.begin, &step.end))
		take_in_place(run, flow, &step);
	sampler_detach(&run->sampler);
	if (!clock_looks_ahead(&run->clock))
		return;
	hold_part(run, flow, step.begin, flow_end(flow));
	take_held(run);
}
