#include "inject/etm/intervals.h"

enum {
	/* With this much held and no timestamp in sight, the last one has to do. */
	MAX_HELD_BYTES = 16 << 20,
	FLOWS_PER_PIECE = ARRAY_SIZE(((struct etm_work *)NULL)->flows),
};

void shared_piece_release(struct shared_piece *piece)
{
	struct block_store *store = piece->work.flows[0].store;

	if (--piece->users)
		return;
	etm_work_free(&piece->work);
	block_store_release(store);
	for (size_t i = 0; i < ARRAY_SIZE(piece->events); i++)
		stack_events_free(&piece->events[i]);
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

static void hold_piece(struct source_state *source, struct shared_piece *piece)
{
	piece->users++;
	*vec_add(&source->pieces) = piece;
}

/* Of the marks that have been read, it needs only those that have yet to be taken. */
static void copy_reader(struct source_state *copy, const struct source_state *source)
{
	const struct flow *read = &source->reader.flow;
	struct flow *flow = &copy->reader.flow;

	copy->reader = source->reader;
	copy->read = source->read;
	flow->marks = NULL;
	flow->mark_count = flow->mark_capacity = flow->marker = copy->read.marks = 0;
	for (size_t i = source->read.marks; i < read->mark_count; i++)
		flow_push_mark(flow, read->marks[i]);
	flow->marker = read->marker - min64(read->marker, source->read.marks);
}

struct source_state *source_copy(const struct source_state *source, struct stack_set *stacks)
{
	struct source_state *copy = xzalloc(sizeof(*copy));

	copy->id = source->id;
	copy->is_merged = source->is_merged;
	copy->clock = source->clock;
	copy->copied_counters = *source->sampler.counters;
	sampler_copy(&copy->sampler, &source->sampler, &copy->copied_counters, stacks);
	if (source->held.store)
		copy->held = copy_held(source, source->held.store);
	for (size_t i = source->pieces.first; i < source->pieces.count; i++)
		hold_piece(copy, source->pieces.items[i]);
	copy->flow_index = source->flow_index;
	copy->is_complete = source->is_complete;
	if (source->reader.source)
		copy_reader(copy, source);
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
	hold_piece(source, piece);
	source->is_complete = piece->work.piece.last;
	for (size_t i = 0; source->sampler.follower.set && i < ARRAY_SIZE(piece->events); i++)
		follower_add(&source->sampler.follower, &piece->events[i]);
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
	const struct counters *counters = source->sampler.counters;
	uint64_t left =
		counter_left(counters->time.period ? &counters->time : &counters->instructions);

	if (source->sampler.plan->unit == UNIT_TICKS)
		return ticks - min64(ticks, clock->now.ticks) >= left;
	return max64(time_from_ticks(&clock->conversion, ticks), clock->now.time) -
		       clock->now.time >=
	       left;
}

/* The edge of the instruction that is `distance` after those read. */
static size_t edge_ahead(struct mark_reader *reader, uint64_t distance)
{
	return mark_reader_find_instruction(reader,
					    reader->flow.instructions + min64(distance, BIT64(60)));
}

/* The first edge on which a sample may fall. */
static size_t next_sample(struct source_state *source)
{
	const struct period_counter *counter = &source->sampler.counters->instructions;
	struct mark_reader *reader = &source->reader;
	size_t edge;

	if (!counter->period)
		return reader->source->edge_count;
	if (source->clock.is_dated && source->sampler.plan->unit != UNIT_INSTRUCTIONS)
		return mark_reader_find_time(reader, reaches_sample, source);
	edge = edge_ahead(reader, counter_left(counter));
	return source->clock.is_dated && source->sampler.plan->time_period
		       ? min64(edge, mark_reader_find_time(reader, reaches_sample, source))
		       : edge;
}

static bool is_of_other_thread(const void *site, const void *other)
{
	return ((const struct site *)site)->tid != ((const struct site *)other)->tid;
}

/* Whether no other source's trace can affect what comes next up to `end`, or be affected by it. */
static bool is_independent(const struct source_state *source, const struct flow *flow,
			   struct flow_point begin, struct flow_point end)
{
	const struct sampler *sampler = &source->sampler;

	if (!source->is_merged)
		return true;
	if (plan_extends_samples(sampler->plan) || !source->clock.is_running ||
	    !sampler_is_in_thread(sampler) ||
	    follower_distance_to_switch(&sampler->follower) < end.instructions - begin.instructions)
		return false;
	for (size_t i = begin.marks; i < end.marks; i++) {
		const struct mark *mark = &flow->marks[i];

		if (mark->type == MARK_GAP ||
		    (mark->site && is_of_other_thread(sampler->site, mark->site)))
			return false;
	}
	return true;
}

/* The sampler has taken all that was read. */
static size_t next_needed_edge(struct source_state *source, bool is_before_part)
{
	const struct sampler *sampler = &source->sampler;
	struct mark_reader *reader = &source->reader;
	size_t edge = is_before_part
			      ? edge_ahead(reader, sampler->part.first - 1 - sampler->position)
			      : next_sample(source);
	uint64_t distance = follower_distance_to_switch(&sampler->follower);

	edge = min64(edge, mark_reader_find_gap(reader));
	/* The merge needs to know when a thread leaves a CPU, or its stack. */
	if (source->is_merged && distance != UINT64_MAX)
		edge = min64(edge, edge_ahead(reader, distance));
	return source->is_merged
		       ? mark_reader_find_site(reader, edge, is_of_other_thread, sampler->site)
		       : edge;
}

/* An interval that waits for its turn must be the same, whichever samples are made. */
static bool can_skip(const struct source_state *source)
{
	return source->read.edges == source->reader.flow.edge_count && !source_held_bytes(source) &&
	       (source->clock.is_running || !source->clock.is_dated) &&
	       is_independent(source, &source->reader.flow, source->read,
			      flow_end(&source->reader.flow));
}

/* Reads on to the end of an interval, if there is one. */
static void read_marks(struct source_state *source)
{
	const struct sampler *sampler = &source->sampler;
	struct mark_reader *reader = &source->reader;
	size_t edge = reader->flow.edge_count, first = reader->flow.mark_count;
	bool is_before_part = sampler->position + 1 < sampler->part.first;

	if (plan_needs_every_mark(sampler->plan) ||
	    (sampler_dates_branches(sampler) && !is_before_part)) {
		edge = edge_ahead(reader, sampler->part.end - sampler->position);
	} else if (can_skip(source)) {
		edge = next_needed_edge(source, is_before_part);
		mark_reader_skip(reader, edge);
	}
	mark_reader_read(reader, edge);
	clock_separate_cycles(&source->clock, &reader->flow, first);
}

static size_t flow_count(const struct source_state *source)
{
	return FLOWS_PER_PIECE * (source->pieces.count - source->pieces.first);
}

static const struct flow *flow_at(const struct source_state *source, size_t index)
{
	return &queue_front(&source->pieces)[index / FLOWS_PER_PIECE]
			->work.flows[index % FLOWS_PER_PIECE];
}

/* What is held has yet to be followed, by the events of its pieces. */
static void release_pieces(struct source_state *source)
{
	const struct follower *follower = &source->sampler.follower;

	while (source->flow_index >= FLOWS_PER_PIECE &&
	       follower->lists.count - follower->lists.first + FLOWS_PER_PIECE <=
		       flow_count(source)) {
		shared_piece_release(*queue_front(&source->pieces));
		queue_pop(&source->pieces);
		source->flow_index -= FLOWS_PER_PIECE;
	}
}

static void open_flow(struct source_state *source)
{
	const struct mark_needs needs = { source->clock.is_dated, source->clock.counts_cycles,
					  source->sampler.plan->unit != UNIT_INSTRUCTIONS,
					  sampler_reach(&source->sampler) };

	mark_reader_open(&source->reader, flow_at(source, source->flow_index), needs);
	source->read = (struct flow_point){ 0 };
}

static bool is_at_end(struct flow_point at, const struct flow *flow)
{
	return at.edges == flow->edge_count && at.marks == flow->mark_count;
}

static void close_flow(struct source_state *source)
{
	detach(source);
	if (!is_at_end(source->read, &source->reader.flow))
		hold(source, flow_end(&source->reader.flow));
	mark_reader_close(&source->reader);
	source->reader = (struct mark_reader){ 0 };
	source->flow_index++;
	release_pieces(source);
}

static bool find_in_held(const struct source_state *source, struct stretch *interval)
{
	bool is_all = source->is_complete && source->flow_index == flow_count(source);

	if (!source_held_bytes(source))
		return false;
	interval->begin = source->taken;
	interval->end = flow_end(&source->held);
	return clock_find_end(&source->clock, &source->held, source->taken.marks, &interval->end) ||
	       is_all || source_held_bytes(source) >= MAX_HELD_BYTES;
}

/* In what has been read. It leaves `end` at the end of that if there is none. */
static bool find_in_flow(const struct source_state *source, struct stretch *interval)
{
	const struct flow *flow = &source->reader.flow;

	interval->begin = source->read;
	interval->end = flow_end(flow);
	if (!clock_looks_ahead(&source->clock))
		return !is_at_end(source->read, flow);
	return clock_find_end(&source->clock, flow, source->read.marks, &interval->end);
}

static const struct flow *find_interval(struct source_state *source, struct stretch *interval)
{
	while (!find_in_held(source, interval)) {
		if (source->flow_index == flow_count(source))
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

static void take_interval(struct source_state *source, const struct flow *flow,
			  const struct stretch *interval)
{
	bool is_held = flow == &source->held;

	if (!source->sampler.flow)
		sampler_attach(&source->sampler, flow, interval->begin);
	sampler_take(&source->sampler, interval);
	clock_pass(&source->clock, flow, interval);
	*(is_held ? &source->taken : &source->read) = interval->end;
	/* The merge's other sources must find the stacks up to date. */
	if (is_held || source->is_merged)
		sampler_detach(&source->sampler);
	if (is_held)
		release_pieces(source);
}

/* Counts the source's last instructions, if only the period counters need to know of them. */
static bool pass_to_end(struct source_state *source, struct turn *turn)
{
	struct sampler *sampler = &source->sampler;
	uint64_t count = source->held.instructions - source->taken.instructions;

	if (sampler->part.batch || !source->is_complete || sampler->follower.set ||
	    sampler->plan->unit != UNIT_INSTRUCTIONS || sampler->plan->periods[ETM_CYCLES])
		return false;
	for (size_t i = source->flow_index; i < flow_count(source); i++) {
		count += flow_at(source, i)->instructions;
		turn->edges += flow_at(source, i)->edge_count;
	}
	sampler_pass_to_end(sampler, count);
	return true;
}

bool source_take_turn(struct source_state *source, struct part part, struct turn *turn)
{
	struct stretch *interval = &turn->next;
	const struct flow *flow;

	source->sampler.part = part;
	if (pass_to_end(source, turn))
		return false;
	follower_take_turn(&source->sampler.follower, part.batch);
	while (source->sampler.position < part.end && (flow = find_interval(source, interval))) {
		clock_date(&source->clock, flow, interval);
		if ((turn->intervals || !turn->is_due) &&
		    !is_independent(source, flow, interval->begin, interval->end))
			return true;
		take_interval(source, flow, interval);
		turn->intervals++;
		turn->edges += interval->end.edges - interval->begin.edges;
	}
	return false;
}
