#include "decode/etm/flow/flow.h"

#include <stdlib.h>
#include <string.h>

#include "decode/etm/packet/packet.h"

void flow_clear(struct flow *flow)
{
	flow->edge_count = flow->mark_count = flow->marker = flow->losses.count = 0;
	flow->first_lost_timestamp = 0;
	flow->instructions = 0;
	flow->lazy.regions.count = flow->lazy.timings.count = flow->lazy.milestones.count = 0;
	flow->lazy.timestamp = 0;
	flow->lazy.time_runs_back = false;
}

void flow_free(struct flow *flow)
{
	free(flow->edges);
	free(flow->marks);
	vec_free(&flow->losses);
	vec_free(&flow->lazy.regions);
	vec_free(&flow->lazy.timings);
	vec_free(&flow->lazy.milestones);
	*flow = (struct flow){ .store = flow->store };
}

void flow_reserve(struct flow *flow, size_t count)
{
	if (flow->edge_count + count > flow->edge_capacity)
		flow->edges = vec_grow(flow->edges, &flow->edge_capacity, flow->edge_count + count,
				       sizeof(*flow->edges));
}

void flow_expect(struct flow *flow, size_t bytes)
{
	enum {
		FEW_MARKS = 8
	};
	size_t edges = bytes * (flow->store->edges_per_byte + 2);

	flow_reserve(flow, edges);
	flow->marks = vec_grow(flow->marks, &flow->mark_capacity, bytes / 512 + FEW_MARKS,
			       sizeof(*flow->marks));
	vec_reserve(&flow->lazy.regions, bytes / 32);
	vec_reserve(&flow->lazy.timings, bytes / 40);
	vec_reserve(&flow->lazy.milestones, edges / 256);
}

void flow_add_edge(struct flow *flow, edge_id edge)
{
	flow_reserve(flow, 1);
	flow->edges[flow->edge_count++] = edge;
	flow->instructions += edge_instructions(flow->store, edge);
}

void flow_drop_edge(struct flow *flow)
{
	flow->instructions -= block_at(flow->store, flow->edges[--flow->edge_count])->count;
}

void flow_void_marker(struct flow *flow)
{
	if (!flow->marker)
		return;
	memmove(flow->marks + flow->marker - 1, flow->marks + flow->marker,
		(flow->mark_count - flow->marker) * sizeof(*flow->marks));
	flow->mark_count--;
	flow->marker = 0;
}

static void fill_marker(struct flow *flow, const struct mark *timestamp)
{
	struct mark *marker = &flow->marks[flow->marker - 1];

	marker->type = MARK_TIMESTAMP;
	marker->value = timestamp->value;
	marker->cycles = timestamp->cycles;
	marker->detail = true;
	flow->marker = 0;
}

void flow_place_mark(struct flow *flow, const struct mark *mark)
{
	bool moves_marker = flow->marker && mark->type == MARK_CYCLES;

	if (flow->marker && mark->type == MARK_TIMESTAMP && !mark->detail) {
		fill_marker(flow, mark);
		return;
	}
	if (mark->type != MARK_REGION && mark->type != MARK_EXCEPTION)
		flow_void_marker(flow);
	flow_push_mark(flow, *mark);
	if (moves_marker)
		flow_push_mark(flow, (struct mark){ .type = MARK_TIMESTAMP_MARKER,
						    .edge = mark->edge,
						    .instructions = mark->instructions });
	if (moves_marker || mark->type == MARK_TIMESTAMP_MARKER)
		flow->marker = flow->mark_count;
}

void flow_seek(const struct flow *flow, struct flow_point *at, uint64_t count)
{
	uint64_t before = at->instructions;
	size_t edge = at->edges;

	for (; edge + GROUP_EDGES <= flow->edge_count && count - before > GROUP_EDGES;
	     edge += GROUP_EDGES) {
		uint64_t after = before + group_instructions(flow->store, flow->edges + edge);

		if (after >= count)
			break;
		before = after;
	}
	for (; before + edge_instructions(flow->store, flow->edges[edge]) < count; edge++)
		before += edge_instructions(flow->store, flow->edges[edge]);
	at->edges = edge;
	at->instructions = before;
}

void flow_add_run(struct flow *flow, struct block like, uint64_t count, bool executed)
{
	for (; count > BLOCK_MAX_COUNT; count -= BLOCK_MAX_COUNT) {
		struct block part = { .offset = like.offset,
				      .count = BLOCK_MAX_COUNT,
				      .kind = KIND_PLAIN,
				      .flags = (like.flags & BLOCK_NARROW) | BLOCK_CONTINUES };

		flow_add_edge(flow, block_literal(flow->store, part));
		like.offset = block_end(&part);
	}
	like.count = (uint16_t)count;
	if (count)
		flow_add_edge(flow, edge_from(block_literal(flow->store, like), executed));
}

static edge_id copy_edge(struct block_store *to, const struct block_store *from, edge_id edge)
{
	return to == from
		       ? edge
		       : edge_from(block_literal(to, *block_at(from, edge)), edge_executed(edge));
}

void flow_append(struct flow *to, const struct flow *from, struct flow_point begin,
		 struct flow_point end)
{
	to->marks = vec_grow(to->marks, &to->mark_capacity,
			     to->mark_count + end.marks - begin.marks, sizeof(*to->marks));
	for (size_t i = begin.marks; i < end.marks; i++) {
		struct mark mark = from->marks[i];

		mark.edge += (uint32_t)(to->edge_count - begin.edges);
		mark.instructions += to->instructions - begin.instructions;
		flow_place_mark(to, &mark);
	}
	flow_reserve(to, end.edges - begin.edges);
	for (size_t i = begin.edges; i < end.edges; i++)
		to->edges[to->edge_count++] = copy_edge(to->store, from->store, from->edges[i]);
	to->instructions += end.instructions - begin.instructions;
}

void flow_add_timestamp(struct flow *flow, uint64_t timestamp, uint32_t cycles)
{
	flow->lazy.time_runs_back |= timestamp < flow->lazy.timestamp;
	flow->lazy.timestamp = timestamp;
	flow_add_mark(flow, (struct mark){
				    .type = MARK_TIMESTAMP, .value = timestamp, .cycles = cycles });
}

void flow_add_gap(struct flow *flow, enum gap_reason reason, uint64_t next_address)
{
	flow_add_mark(flow, (struct mark){ .type = MARK_GAP,
					   .detail = (uint8_t)reason,
					   .value = next_address });
}

void flow_add_loss(struct flow *flow, struct loss loss)
{
	struct loss *last = flow->losses.count ? vec_last(&flow->losses) : NULL;

	if (last && last->cause == loss.cause && last->site == loss.site)
		last->bytes += loss.bytes;
	else
		*vec_add(&flow->losses) = loss;
}

void loss_count_skipped(struct loss_state *state, struct flow *flow, enum loss_cause cause,
			const uint8_t *bytes, size_t size)
{
	size_t end = size;

	while (end && (!bytes[end - 1] || bytes[end - 1] == HEADER_IGNORE))
		end--;
	if (end) {
		flow_add_loss(flow, (struct loss){ cause, NULL, state->filler + end });
		state->filler = 0;
	}
	state->filler += size - end;
}

bool loss_state_equal(const struct loss_state *a, const struct loss_state *b)
{
	return a->cause == b->cause && a->site == b->site && a->filler == b->filler;
}
