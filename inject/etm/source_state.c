#include "inject/etm/source_state.h"

enum {
	/* With this much held and no timestamp in sight, the last one has to do. */
	MAX_HELD_BYTES = 16 << 20
};

void shared_piece_release(struct shared_piece *piece)
{
	struct block_store *store = piece->work.flows[0].store;

	if (--piece->users)
		return;
	etm_work_free(&piece->work);
	block_store_release(store);
	for (size_t i = 0; i < ARRAY_SIZE(piece->indexes); i++)
		call_index_free(&piece->indexes[i]);
	buffer_free(&piece->trace);
	free(piece);
}

static struct flow copy_held(const struct source_state *source, struct block_store *store)
{
	struct flow copy = { .store = block_store_hold(store) };

	if (source_held_bytes(source))
		flow_append(&copy, &source->held, source->taken, flow_end(&source->held));
	return copy;
}

static void free_held(struct source_state *source)
{
	block_store_release(source->held.store);
	flow_free(&source->held);
	source->taken = (struct flow_point){ 0 };
}

struct source_state *source_copy(const struct source_state *source)
{
	struct source_state *copy = xzalloc(sizeof(*copy));

	copy->clock = source->clock;
	copy->copied_counters = *source->sampler.counters;
	sampler_copy(&copy->sampler, &source->sampler, &copy->copied_counters);
	if (source->held.store)
		copy->held = copy_held(source, source->held.store);
	return copy;
}

void source_free(struct source_state *source)
{
	etm_source_free(&source->decoder);
	loss_stats_free(&source->loss_stats);
	sampler_free(&source->sampler);
	free_held(source);
	mark_reader_close(&source->reader);
	for (size_t i = source->pieces.first; i < source->pieces.count; i++)
		shared_piece_release(source->pieces.items[i]);
	vec_free(&source->pieces);
	if (source->sideband)
		sideband_release(source->sideband, source->horizon);
	free(source);
}

void source_add(struct source_state *source, struct shared_piece *piece)
{
	piece->users++;
	*vec_add(&source->pieces) = piece;
	source->is_complete = piece->work.piece.last;
}

size_t source_held_bytes(const struct source_state *source)
{
	return (source->held.edge_count - source->taken.edges) * sizeof(edge_id) +
	       (source->held.mark_count - source->taken.marks) * sizeof(struct mark);
}

static void detach(struct source_state *source)
{
	if (source->sampler.flow)
		sampler_detach(&source->sampler);
}

/* Moves what has been read, up to `end`, to the held flow. */
static void hold(struct source_state *source, struct flow_point end)
{
	const struct flow *flow = &source->reader.flow;

	detach(source);
	/* Copying waits until the rest is the smaller part, or would keep an old store alive. */
	if (source->held.store != flow->store ||
	    (source->taken.edges + source->taken.marks >
	     (source->held.edge_count + source->held.mark_count) / 2)) {
		struct flow rest = copy_held(source, flow->store);

		free_held(source);
		source->held = rest;
	}
	flow_append(&source->held, flow, source->read, end);
	source->read = end;
}

static bool reaches_sample(const void *context, uint64_t ticks)
{
	const struct source_state *source = context;
	const struct clock *clock = &source->clock;
	uint64_t left = counter_left(&source->sampler.counters->instructions);

	if (source->sampler.plan->unit == UNIT_TICKS)
		return ticks - min64(ticks, clock->now.ticks) >= left;
	return max64(time_from_ticks(&clock->conversion, ticks), clock->now.time) -
		       clock->now.time >=
	       left;
}

/* The edge of the instruction that is `distance` after those read. */
static size_t edge_ahead(const struct mark_reader *reader, uint64_t distance)
{
	return mark_reader_find_instruction(reader,
					    reader->flow.instructions + min64(distance, BIT64(60)));
}

/* The first edge on which a sample may fall. */
static size_t next_sample(const struct source_state *source)
{
	const struct period_counter *counter = &source->sampler.counters->instructions;
	const struct mark_reader *reader = &source->reader;

	if (!counter->period)
		return reader->source->edge_count;
	if (source->clock.is_dated && source->sampler.plan->unit != UNIT_INSTRUCTIONS)
		return mark_reader_find_time(reader, reaches_sample, source);
	return edge_ahead(reader, counter_left(counter));
}

static bool is_of_other_thread(const void *tracker, const void *site)
{
	return ((const struct site *)site)->tid != ((const struct tracker *)tracker)->site->tid;
}

/* The sampler has taken all that was read. */
static size_t next_needed_edge(struct source_state *source, bool is_before_part)
{
	const struct sampler *sampler = &source->sampler;
	struct mark_reader *reader = &source->reader;
	size_t edge = is_before_part
			      ? edge_ahead(reader, sampler->part.first - 1 - sampler->position)
			      : next_sample(source);

	edge = min64(edge, mark_reader_find_gap(reader));
	/* The merge needs to know when a thread leaves a CPU. */
	return source->is_merged
		       ? mark_reader_find_site(reader, edge, is_of_other_thread, &sampler->tracker)
		       : edge;
}

static bool can_skip(const struct source_state *source)
{
	return source->read.edges == source->reader.flow.edge_count && !source_held_bytes(source) &&
	       (source->clock.is_running || !source->clock.is_dated) &&
	       (!source->is_merged || tracker_is_in_thread(&source->sampler.tracker));
}

/* Reads on to the end of an interval, if there is one. */
static void read_marks(struct source_state *source)
{
	const struct sampler *sampler = &source->sampler;
	struct mark_reader *reader = &source->reader;
	size_t edge = reader->flow.edge_count, first = reader->flow.mark_count;
	bool is_before_part = sampler->position + 1 < sampler->part.first;

	if (plan_needs_every_mark(sampler->plan) ||
	    (sampler->tracker.makes_samples && !is_before_part)) {
		edge = edge_ahead(reader, sampler->part.end - sampler->position);
	} else if (can_skip(source)) {
		edge = next_needed_edge(source, is_before_part);
		mark_reader_skip(reader, edge);
	}
	mark_reader_read(reader, edge);
	clock_separate_cycles(&source->clock, &reader->flow, first);
}

static void open_flow(struct source_state *source)
{
	const struct mark_needs needs = { source->clock.is_dated, source->clock.counts_cycles,
					  tracker_reach(&source->sampler.tracker) };

	mark_reader_open(&source->reader,
			 &(*queue_front(&source->pieces))->work.flows[source->flow_index], needs);
	source->read = (struct flow_point){ 0 };
	source->sampler.tracker.next_run = source->sampler.tracker.next_timestamp = 0;
}

static bool is_at_end(struct flow_point at, const struct flow *flow)
{
	return at.edges == flow->edge_count && at.marks == flow->mark_count;
}

static void close_flow(struct source_state *source)
{
	struct shared_piece *piece = *queue_front(&source->pieces);

	detach(source);
	if (!is_at_end(source->read, &source->reader.flow))
		hold(source, flow_end(&source->reader.flow));
	mark_reader_close(&source->reader);
	source->reader = (struct mark_reader){ 0 };
	if (++source->flow_index < ARRAY_SIZE(piece->work.flows))
		return;
	source->flow_index = 0;
	queue_pop(&source->pieces);
	shared_piece_release(piece);
}

static bool find_in_held(const struct source_state *source, struct stretch *interval)
{
	bool is_all = source->is_complete && queue_is_empty(&source->pieces);

	*interval = (struct stretch){ .begin = source->taken, .end = flow_end(&source->held) };
	return clock_find_end(&source->clock, &source->held, interval->begin, &interval->end) ||
	       source_held_bytes(source) >= (is_all ? 1 : MAX_HELD_BYTES);
}

/* In what has been read. It leaves `end` at the end of that if there is none. */
static bool find_in_flow(const struct source_state *source, struct stretch *interval)
{
	const struct flow *flow = &source->reader.flow;

	*interval = (struct stretch){ .begin = source->read, .end = flow_end(flow) };
	if (!clock_looks_ahead(&source->clock))
		return !is_at_end(source->read, flow);
	return clock_find_end(&source->clock, flow, interval->begin, &interval->end);
}

static const struct flow *find_interval(struct source_state *source, struct stretch *interval)
{
	while (!find_in_held(source, interval)) {
		if (queue_is_empty(&source->pieces))
			return NULL;
		if (!source->reader.source) {
			open_flow(source);
		} else if (find_in_flow(source, interval)) {
			if (!source_held_bytes(source))
				return &source->reader.flow;
			hold(source, interval->end);
		} else if (mark_reader_is_done(&source->reader)) {
			close_flow(source);
		} else {
			read_marks(source);
		}
	}
	return &source->held;
}

const struct flow *source_find_interval(struct source_state *source, struct stretch *interval)
{
	const struct flow *flow = find_interval(source, interval);

	if (flow)
		clock_date(&source->clock, flow, interval);
	return flow;
}

void source_take_interval(struct source_state *source, const struct flow *flow,
			  const struct stretch *interval)
{
	static const struct call_index no_index;
	bool is_held = flow == &source->held;

	if (!source->sampler.flow)
		sampler_attach(&source->sampler, flow, interval->begin);
	source->sampler.tracker.index =
		is_held ? &no_index : &(*queue_front(&source->pieces))->indexes[source->flow_index];
	sampler_take(&source->sampler, interval);
	clock_pass(&source->clock, flow, interval);
	*(is_held ? &source->taken : &source->read) = interval->end;
	/* The merge's other sources must find the stacks up to date. */
	if (is_held || source->is_merged)
		sampler_detach(&source->sampler);
}

void source_take(struct source_state *source, struct part part)
{
	const struct flow *flow;
	struct stretch interval;

	source->sampler.part = part;
	while (source->sampler.position < part.end &&
	       (flow = source_find_interval(source, &interval)))
		source_take_interval(source, flow, &interval);
}

/* The instructions that the sampler has yet to take, if it has no intervals left. */
static uint64_t instructions_left(const struct source_state *source)
{
	uint64_t count = source->held.instructions - source->taken.instructions;

	for (size_t i = source->pieces.first; i < source->pieces.count; i++) {
		const struct flow *flows = source->pieces.items[i]->work.flows;

		count += flows[0].instructions + flows[1].instructions;
	}
	return count;
}

void source_pass_over(struct source_state *source)
{
	const struct plan *plan = source->sampler.plan;

	/* Only the period counters outlast a source. */
	if (source->is_complete && plan->unit == UNIT_INSTRUCTIONS && !plan->periods[ETM_CYCLES])
		sampler_pass_to_end(&source->sampler, instructions_left(source));
	else
		source_take(source, EMPTY_PART);
}

bool source_is_independent(const struct source_state *source, const struct flow *flow,
			   const struct stretch *interval)
{
	const struct tracker *tracker = &source->sampler.tracker;

	if (!source->clock.is_running || !tracker_is_in_thread(tracker))
		return false;
	for (size_t i = interval->begin.marks; i < interval->end.marks; i++) {
		const struct mark *mark = &flow->marks[i];

		if (mark->type == MARK_GAP ||
		    (mark->site && is_of_other_thread(tracker, mark->site)))
			return false;
	}
	return true;
}
