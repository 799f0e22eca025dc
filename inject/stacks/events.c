#include "inject/stacks/events.h"

#include "base/search.h"

enum {
	BURST = 256,
	WORD_BITS = 64,
	TIMESTAMPS_AT_ONCE = 4,
};

/* Up to BURST edges of one region. The arrays tell of the run so far, after each edge. */
struct burst {
	const edge_id *edges;
	size_t count;
	uint32_t *totals; /* instructions; it starts with those before the first edge */
	uint64_t ends[BURST / WORD_BITS]; /* the edges that end a run, as the last one does */
	uint32_t lowest[BURST], highest[BURST];
};

/*
 * What an edge does is hard to predict. So this has no branch on it, nor a store whose address
 * depends on it, for which later loads would wait.
 */
static inline __attribute__((always_inline)) void scan(struct burst *burst,
						       const struct block *blocks, bool has_extents)
{
	const edge_id *edges = burst->edges;
	uint32_t *totals = burst->totals, total = totals[0], lowest = UINT32_MAX, highest = 0;

	for (size_t word = 0; word * WORD_BITS < burst->count; word++) {
		size_t end = min64((word + 1) * WORD_BITS, burst->count);
		uint64_t ends = 0, bit = 1;

		for (size_t i = word * WORD_BITS; i < end; i++, bit += bit) {
			const struct block *block = &blocks[block_number(edges[i])];
			uint32_t offset = block->offset, length = block->count;
			uint64_t if_last = -(uint64_t)(block->kind >= KIND_CALL);

			totals[i + 1] = total += length;
			ends |= bit & if_last;
			if (!has_extents)
				continue;
			burst->lowest[i] = lowest = offset < lowest ? offset : lowest;
			burst->highest[i] = highest =
				offset + 4 * length > highest ? offset + 4 * length : highest;
			lowest |= (uint32_t)if_last;
			highest &= ~(uint32_t)if_last;
		}
		burst->ends[word] = ends;
	}
	burst->ends[(burst->count - 1) / WORD_BITS] |= BIT64((burst->count - 1) % WORD_BITS);
}

static inline __attribute__((always_inline)) void list_burst(struct stack_events *events,
							     struct burst *burst, bool has_extents)
{
	const struct block *blocks = events->flow->store->blocks;
	size_t count = events->list.count, first = 0;
	struct stack_event *list = vec_reserve(&events->list, count + burst->count);
	struct event_extent *extents =
		has_extents ? vec_reserve(&events->extents, count + burst->count) : NULL;
	const uint64_t before = list[count - 1].end;
	const uint32_t place = events->region, edge = (uint32_t)events->edges;

	scan(burst, blocks, has_extents);
	for (size_t word = 0; word * WORD_BITS < burst->count; word++) {
		for (uint64_t ends = burst->ends[word]; ends; ends &= ends - 1, count++) {
			uint32_t i = (uint32_t)(word * WORD_BITS) + (uint32_t)__builtin_ctzll(ends);
			const struct block *last = &blocks[block_number(burst->edges[i])];
			bool is_taken =
				edge_executed(burst->edges[i]) && kind_is_branch(last->kind);

			list[count] = (struct stack_event){
				.end = before + (burst->totals[i + 1] - burst->totals[0]),
				.place = place,
				.first = blocks[block_number(burst->edges[first])].offset,
				.after = block_end(last),
				.kind = is_taken ? last->kind : KIND_PLAIN,
			};
			if (has_extents)
				extents[count] =
					(struct event_extent){ .end_edge = edge + i + 1,
							       .lowest = burst->lowest[i],
							       .highest = burst->highest[i] };
			first = i + 1;
		}
	}
	events->list.count = count;
	events->extents.count = has_extents ? count : 0;
}

/* `totals` gets the instructions before each edge, unless it is NULL. */
static void list_runs(struct stack_events *events, size_t end, uint32_t *totals)
{
	uint32_t unused[BURST + 1];
	struct burst burst;

	for (unused[0] = 0; events->edges < end; events->edges += burst.count) {
		burst.edges = events->flow->edges + events->edges;
		burst.count = min64(end - events->edges, BURST);
		burst.totals = totals ? totals + events->edges : unused;
		if (events->extents.count)
			list_burst(events, &burst, true);
		else
			list_burst(events, &burst, false);
	}
}

static uint32_t add_place(struct stack_events *events, const struct site *site, uint64_t address)
{
	struct named_file *file = site ? names_find_file(events->names, site->file) : NULL;

	*vec_add(&events->places) = (struct event_place){ site, address, file };
	if (site) {
		clues_prepare(file);
		/* Here no other thread need wait for that. */
		if (events->extents.count)
			named_file_read(file);
		events->earliest = max64(events->earliest, site->earliest);
		events->latest = min64(events->latest, site->latest);
	}
	return (uint32_t)events->places.count - 1;
}

/* A region has one place, so that a return to its call's region is easy to tell. */
static void enter_region(struct stack_events *events, const struct site *site, uint64_t base)
{
	uint64_t key = (uintptr_t)site + base * UINT64_C(0x9e3779b97f4a7c15);
	uintptr_t number = (uintptr_t)table_get(&events->regions, key);

	if (!number || events->places.items[number - 1].site != site) {
		number = add_place(events, site, base) + 1;
		table_put(&events->regions, key, (void *)number);
	}
	events->region = (uint32_t)number - 1;
}

static void list_mark(struct stack_events *events, const struct mark *mark)
{
	bool is_gap = mark->type == MARK_GAP;

	if (mark->type == MARK_REGION) {
		enter_region(events, mark->site, mark->value);
		return;
	}
	*vec_add(&events->list) = (struct stack_event){
		.end = mark->instructions,
		.place = add_place(events, is_gap ? NULL : mark->site, mark->value),
		.kind = is_gap ? EVENT_GAP : EVENT_EXCEPTION,
		.detail = mark->detail,
		.passage = mark->passage,
	};
	if (events->extents.count)
		*vec_add(&events->extents) = (struct event_extent){ .end_edge = mark->edge };
}

/* Of those at one edge, the lazy changes of region came first. */
static void list_changes(struct stack_events *events, size_t end, uint32_t *totals)
{
	const struct lazy_marks *lazy = &events->flow->lazy;

	for (; events->changes < lazy->regions.count; events->changes++) {
		const struct region_change *change = &lazy->regions.items[events->changes];

		if (change->edge > end)
			break;
		list_runs(events, change->edge, totals);
		enter_region(events, change->site, change->base);
	}
	list_runs(events, end, totals);
}

/* Lists the marks before edge `end`, and the runs before those. */
static void list_marks(struct stack_events *events, size_t end, uint32_t *totals)
{
	const struct flow *flow = events->flow;
	size_t next;

	PARTITION(next, flow->mark_count, flow->marks[next].edge < events->marked_edges);
	for (; next < flow->mark_count && flow->marks[next].edge < end; next++) {
		const struct mark *mark = &flow->marks[next];

		if (mark->type != MARK_REGION && mark->type != MARK_EXCEPTION &&
		    mark->type != MARK_GAP)
			continue;
		list_changes(events, mark->edge, totals);
		list_mark(events, mark);
	}
	events->marked_edges = end;
}

static struct target target_at(const struct event_place *place, uint32_t offset)
{
	return (struct target){ .address = place->address + offset,
				.site = place->site,
				.file = place->file };
}

/* `known` is a function that such a jump has stayed in, as an interpreter's does again and again.
 */
static void examine_jump(const struct stack_events *events, struct stack_event *run,
			 struct bounds *known)
{
	const struct event_place *place = &events->places.items[run->place];
	const struct target from = target_at(place, run->after - 4);
	const struct target to = target_at(&events->places.items[run[1].place], run[1].first);
	bool may_stay = run[1].place == run->place;
	size_t count;

	if (may_stay && !(bounds_have(*known, from.address) && bounds_have(*known, to.address)))
		*known = target_bounds(&to);
	if (may_stay && bounds_have(*known, from.address) && bounds_have(*known, to.address))
		run->kind = KIND_JUMP;
	else if (!target_landing_pads(&to, &count) &&
		 (target_is_start(&to) || !target_has_name(&to)))
		run->detail = RUN_CALLS_TAIL;
}

/* Those of one place, from `run` on. Returns the next. */
static struct stack_event *examine_region(struct stack_events *events, struct stack_event *run)
{
	const struct stack_event *const last = vec_last(&events->list);
	const uint32_t number = run->place;
	const struct event_place place = events->places.items[number];
	const struct clue_map map = clue_map_of(place.file, place.site, place.address - 4);
	struct bounds known = { 0 };

	for (; run <= last && run->place == number; run++) {
		enum branch_clue clue;

		if (run->kind < KIND_CALL || run->kind >= KIND_EXCEPTION_RETURN)
			continue;
		clue = clue_known(&map, run->after);
		if (clue == CLUE_NONE && run->kind != KIND_INDIRECT_JUMP)
			continue;
		if (!clue)
			clue = clue_find(place.file, place.site, place.address + run->after - 4,
					 run->kind);
		if (clue == CLUE_LOADS_SP) {
			run->detail = RUN_LOADS_SP;
			if (!kind_is_call(run->kind))
				*vec_add(&events->switches) = run->end;
		} else if (clue == CLUE_DISPATCHES) {
			run->kind = KIND_JUMP;
		} else if (run->kind == KIND_INDIRECT_JUMP && run < last &&
			   run[1].kind < KIND_COUNT) {
			examine_jump(events, run, &known);
		}
	}
	return run;
}

static void examine_runs(struct stack_events *events)
{
	struct stack_event *run = events->list.items + events->examined;

	while (run <= vec_last(&events->list))
		run = run->kind < KIND_COUNT ? examine_region(events, run) : run + 1;
	events->examined = events->list.count;
}

static void list_timestamps(struct stack_events *events, uint32_t *totals, struct time_conv clock)
{
	struct timestamp *list;
	uint64_t latest = 0;

	totals[events->flow->edge_count] = (uint32_t)events->flow->instructions;
	flow_list_timestamps(events->flow, totals, &events->timestamps);
	list = events->timestamps.list.items;
	for (size_t i = 0, count = events->timestamps.list.count; i < count; i++)
		latest = list[i].time = max64(latest, time_from_ticks(&clock, list[i].time));
}

static void date_events(struct stack_events *events)
{
	const struct timestamp *list = events->timestamps.list.items;
	size_t next = 0, count = events->timestamps.list.count;

	for (size_t i = 1; i < events->list.count; i++) {
		struct event_extent *extent = &events->extents.items[i];
		uint64_t end = events->list.items[i].end;

		/* It may stay short near the end, which only makes a search longer. */
		for (size_t passed = TIMESTAMPS_AT_ONCE;
		     passed == TIMESTAMPS_AT_ONCE && next + TIMESTAMPS_AT_ONCE <= count;
		     next += passed) {
			passed = 0;
#pragma GCC unroll 4
			for (size_t j = 0; j < TIMESTAMPS_AT_ONCE; j++)
				passed += list[next + j].instructions < end;
		}
		extent->timestamp = (uint32_t)next;
		if (next && next < count && list[next].instructions >= end)
			extent->time = time_between(&list[next - 1], &list[next], end);
	}
}

void stack_events_begin(struct stack_events *events, const struct flow *flow, struct names *names,
			const struct time_conv *clock)
{
	uint32_t *totals = NULL;

	stack_events_free(events);
	events->flow = flow;
	events->names = names;
	events->examined = 1;
	events->latest = FOREVER;
	vec_reserve(&events->list, flow->edge_count / 3 + 4); /* as growing means copying */
	*vec_add(&events->list) = (struct stack_event){ 0 };
	if (names->labels) {
		vec_reserve(&events->extents, events->list.capacity);
		*vec_add(&events->extents) = (struct event_extent){ 0 };
	}
	if (!flow->edge_count)
		return;
	if (clock && !flow->lazy.time_runs_back && flow->instructions <= UINT32_MAX) {
		totals = xrealloc(NULL, (flow->edge_count + 1) * sizeof(*totals));
		totals[0] = 0;
	}
	list_marks(events, flow->edge_count, totals);
	list_changes(events, flow->edge_count - 1, totals);
	examine_runs(events);
	if (totals) {
		list_timestamps(events, totals, *clock);
		date_events(events);
	}
	free(totals);
}

void stack_events_end(struct stack_events *events)
{
	list_marks(events, SIZE_MAX, NULL);
	list_changes(events, events->flow->edge_count, NULL);
	examine_runs(events);
	for (size_t i = 0; events->extents.count && i < events->places.count; i++) {
		struct event_place *place = &events->places.items[i];

		if (place->site)
			place->file = names_of_file(events->names, place->site->file);
	}
}

void stack_events_free(struct stack_events *events)
{
	vec_free(&events->list);
	vec_free(&events->places);
	vec_free(&events->switches);
	vec_free(&events->timestamps.list);
	vec_free(&events->extents);
	table_free(&events->regions, NULL);
	*events = (struct stack_events){ 0 };
}
