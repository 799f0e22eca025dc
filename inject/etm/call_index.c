#include "inject/etm/call_index.h"

enum {
	BURST = 256,
	TIMESTAMPS_AT_ONCE = 4
};

/* What an edge does is hard to predict, so this has no branch on it. Returns how many runs end. */
static size_t find_ends(const struct flow *flow, size_t first, size_t end, uint32_t *totals,
			struct block_run *open, uint32_t ends[3][BURST])
{
	const struct block *blocks = flow->store->blocks;
	const edge_id *edges = flow->edges;
	uint32_t total = totals[first], lowest = open->lowest, highest = open->highest;
	size_t count = 0;

	for (size_t i = first; i < end; i++) {
		const struct block *block = &blocks[block_number(edges[i])];
		uint32_t is_last = block->kind >= KIND_CALL, offset = block->offset,
			 length = block->count;

		totals[i + 1] = total += length;
		ends[0][count] = (uint32_t)i + 1;
		ends[1][count] = lowest = offset < lowest ? offset : lowest;
		ends[2][count] = highest =
			offset + 4 * length > highest ? offset + 4 * length : highest;
		count += is_last;
		lowest |= -is_last;
		highest &= is_last - 1;
	}
	*open = (struct block_run){ .lowest = lowest, .highest = highest };
	return count;
}

/* The last edge has no target yet, so it is in no run. */
static void list_runs(struct call_index *index, const struct flow *flow, uint32_t *totals)
{
	struct block_run open = { .lowest = UINT32_MAX };
	uint32_t ends[3][BURST];

	totals[0] = 0;
	vec_reserve(&index->runs, flow->edge_count / 4); /* as growing means copying */
	for (size_t first = 0; first + 1 < flow->edge_count; first += BURST) {
		size_t count = find_ends(flow, first, min64(first + BURST, flow->edge_count - 1),
					 totals, &open, ends);
		struct block_run *runs = vec_reserve(&index->runs, index->runs.count + count);

		for (size_t i = 0; i < count; i++) {
			edge_id last = flow->edges[ends[0][i] - 1];
			const struct block *block = block_at(flow->store, last);

			runs[index->runs.count + i] = (struct block_run){
				.end = ends[0][i],
				.instructions = totals[ends[0][i]],
				.lowest = ends[1][i],
				.highest = ends[2][i],
				.after = block_end(block),
				.target = block_at(flow->store, flow->edges[ends[0][i]])->offset,
				.kind = edge_executed(last) ? block->kind : KIND_PLAIN,
			};
		}
		index->runs.count += count;
	}
	totals[flow->edge_count] = (uint32_t)flow->instructions;
}

static void convert_timestamps(struct timestamps *timestamps, struct time_conv clock)
{
	struct timestamp *list = timestamps->list.items;
	uint64_t latest = 0;

	for (size_t i = 0, count = timestamps->list.count; i < count; i++)
		latest = list[i].time = max64(latest, time_from_ticks(&clock, list[i].time));
}

static void date_runs(struct call_index *index)
{
	const struct timestamp *list = index->timestamps.list.items;
	size_t next = 0, count = index->timestamps.list.count;

	for (size_t i = 0; i < index->runs.count; i++) {
		struct block_run *run = &index->runs.items[i];

		/* It may stay short near the end, which only makes a search longer. */
		for (size_t passed = TIMESTAMPS_AT_ONCE;
		     passed == TIMESTAMPS_AT_ONCE && next + TIMESTAMPS_AT_ONCE <= count;
		     next += passed) {
			passed = 0;
#pragma GCC unroll 4
			for (size_t j = 0; j < TIMESTAMPS_AT_ONCE; j++)
				passed += list[next + j].instructions < run->instructions;
		}
		run->timestamp = (uint32_t)next;
		if (next && next < count && list[next].instructions >= run->instructions)
			run->time = timestamps_interpolate(&list[next], run->instructions);
	}
}

void call_index_make(struct call_index *index, const struct flow *flow,
		     const struct time_conv *clock)
{
	uint32_t *totals;

	index->runs.count = index->timestamps.list.count = 0;
	if (flow->instructions > UINT32_MAX)
		return;
	totals = xrealloc(NULL, (flow->edge_count + 1) * sizeof(*totals));
	list_runs(index, flow, totals);
	if (clock && !flow->lazy.time_runs_back) {
		flow_list_timestamps(flow, totals, &index->timestamps);
		convert_timestamps(&index->timestamps, *clock);
		date_runs(index);
	}
	free(totals);
}

void call_index_free(struct call_index *index)
{
	vec_free(&index->runs);
	vec_free(&index->timestamps.list);
}
