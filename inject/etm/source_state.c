#include "inject/etm/source_state.h"

#include "decode/etm/flow/mark_reader.h"

enum {
	/* With this much held and no timestamp in sight, the last one has to do. */
	MAX_HELD_BYTES = 16 << 20
};

void source_free(struct source_state *run)
{
	etm_source_free(&run->decoder);
	sampler_free(&run->sampler);
	flow_free(&run->held);
	free(run);
}

static void hold_part(struct source_state *run, const struct flow *flow, struct flow_point begin,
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

void source_hold(struct source_state *run, struct flow *flow)
{
	flow_write_lazy_marks(flow);
	clock_separate_cycles(&run->clock, flow, 0);
	hold_part(run, flow, (struct flow_point){ 0 }, flow_end(flow));
}

static size_t held_bytes(const struct source_state *run)
{
	return (run->held.edge_count - run->taken.edges) * sizeof(edge_id) +
	       (run->held.mark_count - run->taken.marks) * sizeof(struct mark);
}

bool source_find_interval(const struct source_state *run, struct stretch *interval)
{
	*interval = (struct stretch){ .begin = run->taken, .end = flow_end(&run->held) };
	if (!clock_find_end(&run->clock, &run->held, interval->begin, &interval->end) &&
	    held_bytes(run) < (run->is_complete ? 1 : MAX_HELD_BYTES))
		return false;
	clock_date(&run->clock, &run->held, interval);
	return true;
}

void source_take_interval(struct source_state *run, const struct stretch *interval)
{
	sampler_attach(&run->sampler, &run->held, interval->begin);
	sampler_take(&run->sampler, interval);
	sampler_detach(&run->sampler);
	clock_pass(&run->clock, &run->held, interval);
	run->taken = interval->end;
}

static void take_held(struct source_state *run)
{
	struct stretch interval;

	while (source_find_interval(run, &interval))
		source_take_interval(run, &interval);
}

static void take_in_place(struct source_state *run, const struct flow *flow,
			  struct stretch *interval)
{
	clock_date(&run->clock, flow, interval);
	sampler_take(&run->sampler, interval);
	clock_pass(&run->clock, flow, interval);
	interval->begin = interval->end;
}

static bool reaches_sample(const void *context, uint64_t ticks)
{
	const struct source_state *run = context;
	const struct clock *clock = &run->clock;
	uint64_t left = counter_left(&run->lane->counters.instructions);

	if (run->sampler.output->plan->unit == UNIT_TICKS)
		return ticks - min64(ticks, clock->now.ticks) >= left;
	return max64(time_from_ticks(&clock->conversion, ticks), clock->now.time) -
		       clock->now.time >=
	       left;
}

/* The first edge on which a sample may fall. The sampler has taken all that was read. */
static size_t next_sample(const struct source_state *run, struct mark_reader *reader)
{
	const struct period_counter *counter = &run->lane->counters.instructions;
	size_t gap = mark_reader_find_gap(reader);

	if (!counter->period)
		return gap;
	if (run->clock.is_dated && run->sampler.output->plan->unit != UNIT_INSTRUCTIONS)
		return min64(gap, mark_reader_find_time(reader, reaches_sample, run));
	return min64(gap, mark_reader_find_instruction(reader, reader->flow.instructions +
								       counter_left(counter)));
}

/* Reads on to the end of a interval, if there is one. */
static void read_marks(struct source_state *run, struct mark_reader *reader, bool may_skip)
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

static void take_intervals(struct source_state *run, const struct flow *flow,
			   struct stretch *interval)
{
	if (!clock_looks_ahead(&run->clock)) {
		interval->end = flow_end(flow);
		take_in_place(run, flow, interval);
	}
	while (clock_find_end(&run->clock, flow, interval->begin, &interval->end))
		take_in_place(run, flow, interval);
}

void source_take(struct source_state *run, struct flow *source)
{
	struct mark_reader reader;
	const struct flow *flow = &reader.flow;
	struct stretch interval = { 0 };

	mark_reader_open(&reader, source,
			 (struct mark_needs){ run->clock.is_dated, run->clock.counts_cycles,
					      tracker_reach(&run->sampler.tracker) });
	if (held_bytes(run)) {
		read_marks(run, &reader, false);
		interval.end = flow_end(flow);
		clock_find_end(&run->clock, flow, interval.begin, &interval.end);
		hold_part(run, flow, interval.begin, interval.end);
		take_held(run);
		interval.begin = interval.end;
	}
	sampler_attach(&run->sampler, flow, interval.begin);
	take_intervals(run, flow, &interval);
	while (!mark_reader_is_done(&reader)) {
		read_marks(run, &reader, interval.begin.edges == flow->edge_count);
		take_intervals(run, flow, &interval);
	}
	sampler_detach(&run->sampler);
	if (clock_looks_ahead(&run->clock)) {
		hold_part(run, flow, interval.begin, flow_end(flow));
		take_held(run);
	}
	mark_reader_close(&reader);
}
