#include "inject/etm/run.h"

#include "decode/etm/flow/mark_reader.h"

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

void run_hold(struct run *run, struct flow *flow)
{
	flow_write_lazy_marks(flow);
	clock_separate_cycles(&run->clock, flow, 0);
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

static bool reaches_sample(const void *context, uint64_t ticks)
{
	const struct run *run = context;
	const struct clock *clock = &run->clock;
	uint64_t left = meter_left(&run->lane->meters.instructions);

	if (run->sampler.output->plan->unit == UNIT_TICKS)
		return ticks - min64(ticks, clock->now.ticks) >= left;
	return max64(time_from_ticks(&clock->conversion, ticks), clock->now.time) -
		       clock->now.time >=
	       left;
}

/* The first edge on which a sample may fall. The sampler has taken all that was read. */
static size_t next_sample(const struct run *run, struct mark_reader *reader)
{
	const struct meter *meter = &run->lane->meters.instructions;
	size_t gap = mark_reader_find_gap(reader);

	if (!meter->period)
		return gap;
	if (run->clock.is_dated && run->sampler.output->plan->unit != UNIT_INSTRUCTIONS)
		return min64(gap, mark_reader_find_time(reader, reaches_sample, run));
	return min64(gap, mark_reader_find_instruction(reader, reader->flow.instructions +
								       meter_left(meter)));
}

/* Reads on to the end of a step, if there is one. */
static void read_marks(struct run *run, struct mark_reader *reader, bool may_skip)
{
	size_t edge = reader->flow.edge_count, first = reader->flow.mark_count;

	if (plan_needs_every_mark(run->sampler.output->plan)) {
		edge = reader->source->edge_count;
	} else if (may_skip && (run->clock.is_running || !run->clock.is_dated)) {
		edge = next_sample(run, reader);
		mark_reader_skip(reader, edge);
	}
	mark_reader_read(reader, edge);
	clock_separate_cycles(&run->clock, &reader->flow, first);
}

static void take_steps(struct run *run, const struct flow *flow, struct stretch *step)
{
	if (!clock_looks_ahead(&run->clock)) {
		step->end = flow_end(flow);
		take_in_place(run, flow, step);
	}
	while (clock_find_end(&run->clock, flow, step->begin, &step->end))
		take_in_place(run, flow, step);
}

void run_take(struct run *run, struct flow *source)
{
	struct mark_reader reader;
	const struct flow *flow = &reader.flow;
	struct stretch step = { 0 };

	mark_reader_open(&reader, source,
			 (struct mark_needs){ run->clock.is_dated, run->clock.counts_cycles,
					      tracker_reach(&run->sampler.tracker) });
	if (held_bytes(run)) {
		read_marks(run, &reader, false);
		step.end = flow_end(flow);
		clock_find_end(&run->clock, flow, step.begin, &step.end);
		hold_part(run, flow, step.begin, step.end);
		take_held(run);
		step.begin = step.end;
	}
	sampler_attach(&run->sampler, flow, step.begin);
	take_steps(run, flow, &step);
	while (!mark_reader_is_done(&reader)) {
		read_marks(run, &reader, step.begin.edges == flow->edge_count);
		take_steps(run, flow, &step);
	}
	sampler_detach(&run->sampler);
	if (clock_looks_ahead(&run->clock)) {
		hold_part(run, flow, step.begin, flow_end(flow));
		take_held(run);
	}
	mark_reader_close(&reader);
}
