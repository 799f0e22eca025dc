/*
 * Without a return stack, what follows an address does not depend on what came before it. So the
 * scan is split at addresses into lanes, whose loads overlap.
 */
#include "base/search.h"
#include "decode/etm/native/edge_loop.h"

enum {
	LANES = 6,		/* more do not fit the registers of x86-64 */
	PREFETCH_DISTANCE = 24, /* in addresses, and less than SCAN_SLACK */
};

struct lane {
	uint32_t first, at, end; /* atoms; one that is not the last ends where an address leads */
	block_id link;		 /* of the edge before `at` */
	size_t change;	/* the first of the flow's changes of region that it has not passed */
	size_t address; /* likewise, of the scan's addresses */
	uint32_t inferred_sites;
};

struct lanes {
	struct walker *walker;
	const struct scan *scan;
	struct block_store *store;
	edge_id *edges; /* from the scan's first. Before `at`, each holds only what trace says */
	struct cached_region *first_region;
	size_t first_change;
	struct lane items[LANES];
};

/* From address `index` on, while they lie in the walker's region and their blocks are at hand. */
static inline size_t place_quickly(const struct targets *targets, const struct scan *scan,
				   edge_id *edges, size_t index)
{
	const struct block_index *blocks = span_index(targets->walker->cached->span);
	const uint64_t base = targets->walker->cached->region.start;
	const uint32_t shift = blocks->shift;

	for (size_t count = scan->lone_addresses; index < count; index++) {
		uint64_t offset = scan_address(scan, index) - base;
		struct index_slot slot = index_slot(blocks, block_home(shift, (uint32_t)offset));

		if (__builtin_expect(slot.key != offset, 0))
			break;
		edges[scan->atoms_before_address[index]] += slot.block + AFTER_ADDRESS;
		offset = scan_address(scan, index + PREFETCH_DISTANCE) - base;
		__builtin_prefetch(&blocks->slots[block_home(shift, (uint32_t)offset)]);
	}
	return index;
}

/*
 * Puts each address's block beside the next atom. Returns how many addresses it got through: it
 * stops at one that no atom follows, and at one in a new region.
 */
static __attribute__((noinline)) size_t place_targets(struct targets *targets,
						      const struct scan *scan, edge_id *edges)
{
	size_t index = 0;

	for (; (index = place_quickly(targets, scan, edges, index)) < scan->lone_addresses;
	     index++) {
		uint32_t atom = scan->atoms_before_address[index];
		block_id block = targets_search(targets, scan_address(scan, index), atom);

		if (!block)
			break;
		edges[atom] += block + AFTER_ADDRESS;
	}
	return index;
}

static void split(struct lanes *lanes, const uint32_t *positions, size_t count)
{
	uint32_t first = 0, all = positions[count];
	size_t address = 0;

	for (uint32_t i = 0; i < LANES; i++) {
		size_t index;

		PARTITION(index, count, positions[index] < all * (i + 1) / LANES);
		lanes->items[i] = (struct lane){
			first,	 first, positions[index], LINK_AWAITS_ADDRESS, lanes->first_change,
			address, 0
		};
		first = positions[index];
		address = index;
	}
}

static struct cached_region *region_before(const struct lanes *lanes, size_t change)
{
	struct region_cache *regions = &lanes->walker->regions;

	return change > lanes->first_change
		       ? &regions->slots[regions->flow->lazy.regions.items[change - 1].slot]
		       : lanes->first_region;
}

/* A lane never asks for an earlier atom than before. */
static struct cached_region *region_at(const struct lanes *lanes, struct lane *lane, uint32_t atom)
{
	const struct flow *flow = lanes->walker->regions.flow;
	size_t change = lane->change;

	while (change < flow->lazy.regions.count &&
	       flow->lazy.regions.items[change].edge <= flow->edge_count + atom)
		change++;
	return region_before(lanes, lane->change = change);
}

/* Links the lane's last edge. If that is of a fork, it becomes that of the version that ran. */
static block_id link_last_edge(const struct lanes *lanes, struct lane *lane,
			       const struct cached_region *cached)
{
	edge_id *edge = &lanes->edges[lane->at - 1];

	if (block_at(lanes->store, *edge)->flags & BLOCK_FORKS) {
		while (lanes->scan->atoms_before_address[lane->address] < lane->at)
			lane->address++;
		if (!decide_fork(lanes->walker, cached, lanes->scan, lane->at - 1, lane->address))
			return LINK_UNKNOWN;
		lane->inferred_sites++;
	}
	return block_link(lanes->store, cached->span, *edge);
}

/* The block of the lane's next atom, or NO_BLOCK. */
static block_id next_block(const struct lanes *lanes, struct lane *lane)
{
	block_id link = lane->link, traced = edge_block(lanes->edges[lane->at]);
	const struct cached_region *cached;

	if (link == LINK_AWAITS_ADDRESS)
		return traced;
	cached = region_at(lanes, lane, lane->at - 1);
	if (link & LINK_UNKNOWN)
		link = link_last_edge(lanes, lane, cached);
	if (link == LINK_AWAITS_ADDRESS)
		return traced;
	if (!link_is_block(link))
		return NO_BLOCK;
	/* With branch broadcast, the targets of direct branches are traced too. */
	if (traced &&
	    (region_at(lanes, lane, lane->at) != cached ||
	     block_at(lanes->store, traced)->offset != block_at(lanes->store, link)->offset))
		return NO_BLOCK;
	return link;
}

/* Takes the steps that step_quickly() cannot. Returns whether the lane can go on. */
static bool step_slowly(const struct lanes *lanes, struct lane *lane)
{
	for (; lane->at < lane->end; lane->at++) {
		edge_id *edge = &lanes->edges[lane->at];
		block_id block;

		if (!((lane->link ^ *edge) & LINK_FLAGS))
			return true;
		block = next_block(lanes, lane);
		if (!block)
			return false;
		*edge = block | (*edge & EDGE_EXECUTED);
		lane->link = edge_link(lanes->store->links, *edge);
	}
	return false;
}

/*
 * An edge is the link before it, XOR what the trace says. Its low bits are then clear unless the
 * link is unknown, or an address came where none was awaited, or the other way round.
 */
static inline __attribute__((always_inline)) void step_quickly(const struct lanes *lanes,
							       struct lane **items, size_t count)
{
	const struct links *links = lanes->store->links;
	edge_id *edges[LANES], current[LANES];
	size_t steps = SIZE_MAX;
	ptrdiff_t at;

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++)
		steps = min64(steps, items[i]->end - items[i]->at);
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		edges[i] = lanes->edges + items[i]->at + steps;
		current[i] = items[i]->link;
	}
	for (at = -(ptrdiff_t)steps; at; at++) {
		edge_id all = 0;

#pragma GCC unroll 8
		for (size_t i = 0; i < count; i++)
			all |= current[i] ^= edges[i][at];
		if (__builtin_expect(all & LINK_FLAGS, 0))
			break;
#pragma GCC unroll 8
		for (size_t i = 0; i < count; i++) {
			edges[i][at] = current[i];
			current[i] = edge_link(links, current[i]);
		}
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		items[i]->at += (uint32_t)((ptrdiff_t)steps + at);
		items[i]->link = at ? current[i] ^ edges[i][at] : current[i];
	}
}

/* The loop is compiled for each number of lanes. */
static __attribute__((noinline)) void step_together(const struct lanes *lanes, struct lane **items,
						    size_t count)
{
#pragma GCC unroll 8
	for (size_t known = LANES; known; known--) {
		if (count == known)
			step_quickly(lanes, items, known);
	}
}

/* Until each lane has ended or is stuck. */
static void follow_lanes(struct lanes *lanes)
{
	struct lane *running[LANES];
	size_t count = LANES;

	for (size_t i = 0; i < LANES; i++)
		running[i] = &lanes->items[i];
	while (count) {
		step_together(lanes, running, count);
		for (size_t i = count; i--;) {
			if (!step_slowly(lanes, running[i]))
				running[i] = running[--count];
		}
	}
}

/* Returns how many atoms were followed, with no break between the lanes. */
static uint32_t join_lanes(struct lanes *lanes, uint32_t end)
{
	for (struct lane *lane = lanes->items;; lane++) {
		bool is_last =
			lane->first < lane->end &&
			(lane->at < lane->end || lane->at == end || !next_block(lanes, lane));

		lanes->walker->inferred_sites += lane->inferred_sites;
		if (is_last)
			return lane->at;
	}
}

/* Takes back the changes of region from `atom` on, and puts the walker in the last one. */
static void drop_later_regions(const struct lanes *lanes, uint32_t atom)
{
	struct flow *flow = lanes->walker->regions.flow;

	while (flow->lazy.regions.count > lanes->first_change &&
	       vec_last(&flow->lazy.regions)->edge >= flow->edge_count + atom)
		flow->lazy.regions.count--;
	lanes->walker->cached = region_before(lanes, flow->lazy.regions.count);
}

uint32_t follow_in_lanes(struct targets *targets, const struct scan *scan)
{
	struct walker *walker = targets->walker;
	struct flow *flow = walker->regions.flow;
	struct lanes lanes = { .walker = walker,
			       .scan = scan,
			       .store = flow->store,
			       .edges = flow->edges + flow->edge_count,
			       .first_region = walker->cached,
			       .first_change = flow->lazy.regions.count };
	size_t addresses;
	uint32_t atoms;

	lanes.edges[0] |= walker->block | AFTER_ADDRESS;
	addresses = place_targets(targets, scan, lanes.edges);
	split(&lanes, scan->atoms_before_address, addresses);
	follow_lanes(&lanes);
	atoms = join_lanes(&lanes, scan->atoms_before_address[addresses]);
	drop_later_regions(&lanes, atoms);
	return atoms;
}
