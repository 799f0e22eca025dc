#include "decode/etm/native/edge_loop.h"

#include "base/search.h"
#include "decode/etm/packet/address.h"

enum {
	LANES = 4,
	/* In the place of an atom's edge, beside the block that an address has named for it. */
	AFTER_ADDRESS = LINK_AWAITS_ADDRESS,
	MILESTONE_EDGES = 1024,
	RETURN_RING_SIZE = 2 * RETURN_STACK_SIZE,
};

/* The region in which the loop is, copied to where a store of an edge cannot change it. */
struct lookup {
	uint64_t base;
	struct block_index index;
	const char *blocks;
};

static inline struct lookup lookup_in(const struct walker *walker)
{
	return (struct lookup){ walker->cached->region.start, walker->cached->span->index,
				(const char *)walker->regions.flow->cache->blocks };
}

/* Moves to the region of `address`, if the walker has run in it before, from that atom on. */
static __attribute__((noinline)) block_id find_slowly(struct walker *walker, uint64_t address,
						      uint32_t atom)
{
	struct flow *flow = walker->regions.flow;
	struct cached_region *cached = region_cache_peek(&walker->regions, address);

	if (!cached || !cached->span || !region_has_instruction_at(&cached->region, address))
		return NO_BLOCK;
	if (cached != walker->cached)
		*vec_add(&flow->lazy.regions) =
			(struct region_change){ cached->region.start, cached->region.site, (uint32_t)flow->edge_count + atom, (uint32_t)(cached - walker->regions.slots) };
	walker->cached = cached;
	return block_find(flow->cache, cached->span, (uint32_t)(address - cached->region.start));
}

static inline block_id find(struct walker *walker, struct lookup *lookup, uint64_t address,
			    uint32_t atom)
{
	uint64_t offset = address - lookup->base;
	struct index_slot slot = lookup->index.slots[block_home(&lookup->index, (uint32_t)offset)];
	block_id block;

	if (__builtin_expect(slot.key == offset && slot.block, 1))
		return slot.block;
	block = find_slowly(walker, address, atom);
	*lookup = lookup_in(walker);
	return block;
}

static inline uint64_t take_address(struct fast_path *path, size_t index)
{
	uint64_t *address = &path->addresses[ADDRESS_HISTORY + index];

	return *address = plain_address(path->batch.bytes + path->batch.address_offsets[index],
					address - 1);
}

static inline uint32_t count_at(const char *blocks, edge_id edge)
{
	return ((const struct block *)(blocks + (edge & ~(edge_id)EDGE_EXECUTED)))->count;
}

static inline block_id link_at(const char *blocks, edge_id edge)
{
	return *(const block_id *)(blocks + edge);
}

/*
 * Without a return stack, what follows an address does not depend on what came before it. So the
 * batch is split at addresses into lanes, whose loads overlap.
 */

struct lane {
	uint32_t first, at, end; /* atoms */
	block_id link;		 /* of the edge before `at` */
	uint64_t instructions;
};

struct lanes {
	struct walker *walker;
	struct block_cache *cache;
	edge_id *edges; /* from the batch's first. Before `at`, each holds only what trace says */
	struct span *first_span;
	size_t first_change;
	struct lane items[LANES];
};

/* Puts each address's block beside the next atom. Returns how many addresses it got through. */
static size_t place_targets(struct fast_path *path, edge_id *edges)
{
	const uint32_t *positions = path->batch.atoms_before_address, end = path->batch.atom_count;
	struct lookup lookup = lookup_in(path->walker);
	size_t index = 0;

	/* It stops at two addresses in a row, and at the batch's end. */
	for (uint32_t atom = positions[0]; atom != end && atom != positions[index + 1];
	     atom = positions[++index]) {
		block_id block = find(path->walker, &lookup, take_address(path, index), atom);

		if (!block)
			break;
		edges[atom] |= block | AFTER_ADDRESS;
	}
	return index;
}

static void split(struct lanes *lanes, const uint32_t *positions, size_t count)
{
	uint32_t first = 0, all = positions[count];

	for (uint32_t i = 0; i < LANES; i++) {
		size_t index;

		PARTITION(index, count, positions[index] < all * (i + 1) / LANES);
		lanes->items[i] = (struct lane){ first, first, positions[index], LINK_AWAITS_ADDRESS, 0 };
		first = positions[index];
	}
}

static struct span *span_at(const struct lanes *lanes, uint32_t atom)
{
	const struct flow *flow = lanes->walker->regions.flow;

	for (size_t i = flow->lazy.regions.count; i-- > lanes->first_change;) {
		if (flow->lazy.regions.items[i].edge <= flow->edge_count + atom)
			return lanes->walker->regions.slots[flow->lazy.regions.items[i].slot].span;
	}
	return lanes->first_span;
}

/* The block of the atom after `at` - 1, for which the trace gave `traced`; or NO_BLOCK. */
static block_id block_after(const struct lanes *lanes, uint32_t at, block_id link, block_id traced)
{
	if (link == LINK_UNKNOWN)
		link = block_link(lanes->cache, span_at(lanes, at - 1), lanes->edges[at - 1]);
	if (link == LINK_AWAITS_ADDRESS)
		return traced;
	/* With branch broadcast, the targets of direct branches are traced too. */
	if (traced && span_at(lanes, at) != span_at(lanes, at - 1))
		return NO_BLOCK;
	return link_is_block(link) && (!traced || traced == link) ? link : NO_BLOCK;
}

static bool step_slowly(const struct lanes *lanes, struct lane *lane)
{
	edge_id *edge = &lanes->edges[lane->at];
	block_id block = block_after(lanes, lane->at, lane->link, edge_block(*edge));

	if (!block)
		return false;
	*edge = block | (*edge & EDGE_EXECUTED);
	lane->instructions += block_at(lanes->cache, block)->count;
	lane->link = link_at((const char *)lanes->cache->blocks, *edge);
	lane->at++;
	return true;
}

/*
 * An edge is the link before it, XOR what the trace says. Its low bits are then clear unless the
 * link is unknown, or an address came where none was awaited, or the other way round.
 */
static inline __attribute__((always_inline)) void step_quickly(const struct lanes *lanes,
							       struct lane *items, size_t count)
{
	const char *blocks = (const char *)lanes->cache->blocks;
	edge_id *edges[LANES], current[LANES];
	uint64_t instructions[LANES];
	size_t steps = SIZE_MAX;
	ptrdiff_t at;

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++)
		steps = min64(steps, items[i].end - items[i].at);
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		edges[i] = lanes->edges + items[i].at + steps;
		current[i] = items[i].link;
		instructions[i] = items[i].instructions;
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
			instructions[i] += count_at(blocks, current[i]);
			current[i] = link_at(blocks, current[i]);
		}
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		items[i].at += (uint32_t)((ptrdiff_t)steps + at);
		items[i].link = at ? current[i] ^ edges[i][at] : current[i];
		items[i].instructions = instructions[i];
	}
}

/* Until one of the lanes ends or is stuck. */
static inline __attribute__((always_inline)) void follow_together(const struct lanes *lanes,
								  struct lane *items, size_t count)
{
	for (;;) {
		step_quickly(lanes, items, count);
		for (struct lane *lane = items; lane < items + count; lane++) {
			if (lane->at == lane->end ||
			    ((lane->link ^ lanes->edges[lane->at]) & LINK_FLAGS &&
			     !step_slowly(lanes, lane)))
				return;
		}
	}
}

/* Returns how many atoms were followed, and gives their instructions to the flow. */
static uint32_t finish_lanes(struct lanes *lanes, uint32_t end)
{
	struct flow *flow = lanes->walker->regions.flow;

	for (struct lane *lane = lanes->items;; lane++) {
		if (lane->first < lane->end) {
			follow_together(lanes, lane, 1);
			flow_add_milestone(flow, flow->edge_count + lane->first);
			flow->instructions += lane->instructions;
			if (lane->at < lane->end || lane->at == end ||
			    !block_after(lanes, lane->at, lane->link, edge_block(lanes->edges[lane->at])))
				return lane->at;
		}
	}
}

/* Takes back the changes of region from the flow's end on, and puts the walker in the last one. */
static void drop_later_regions(struct walker *walker, struct cached_region *first, size_t first_change)
{
	struct flow *flow = walker->regions.flow;

	while (flow->lazy.regions.count > first_change &&
	       vec_last(&flow->lazy.regions)->edge >= flow->edge_count)
		flow->lazy.regions.count--;
	walker->cached = flow->lazy.regions.count > first_change
				 ? &walker->regions.slots[vec_last(&flow->lazy.regions)->slot]
				 : first;
}

void follow_in_lanes(struct fast_path *path)
{
	const struct batch *batch = &path->batch;
	struct walker *walker = path->walker;
	struct flow *flow = walker->regions.flow;
	struct cached_region *first_region = walker->cached;
	struct lanes lanes = { .walker = walker,
			       .cache = flow->cache,
			       .edges = flow->edges + flow->edge_count,
			       .first_span = first_region->span,
			       .first_change = flow->lazy.regions.count };
	size_t addresses;

	lanes.edges[0] |= walker->block | AFTER_ADDRESS;
	addresses = place_targets(path, lanes.edges);
	split(&lanes, batch->atoms_before_address, addresses);
	follow_together(&lanes, lanes.items, LANES);
	flow->edge_count += finish_lanes(&lanes, batch->atoms_before_address[addresses]);
	drop_later_regions(walker, first_region, lanes.first_change);
}

/* With a return stack, each return waits for the calls before it, so there is one lane. */

struct return_ring {
	uint64_t addresses[RETURN_RING_SIZE];
	/* Entries are numbered as they are pushed. Those up to `bottom` are gone. */
	int64_t top, bottom;
};

struct follower {
	struct fast_path *path;
	struct lookup lookup;
	struct return_ring returns;
	size_t address; /* the index of the next */
	uint32_t atom;	/* likewise */
};

/* The block that an address or a return leads to, after `edge`; or NO_BLOCK. */
static inline block_id take_target(struct fast_path *path, struct lookup *lookup, edge_id edge,
				   uint32_t atom, size_t *address, struct return_ring *returns,
				   int64_t *top)
{
	const uint32_t *positions = path->batch.atoms_before_address + *address;
	struct walker *walker = path->walker;
	block_id link = link_at(lookup->blocks, edge), block;

	if (__builtin_expect(link == LINK_UNKNOWN, 0)) {
		link = block_link(walker->regions.flow->cache, walker->cached->span, edge);
		*lookup = lookup_in(walker);
	}
	if (positions[0] == atom) {
		uint64_t target = take_address(path, (*address)++);

		if (positions[1] == atom)
			return NO_BLOCK;
		if (link == LINK_AWAITS_ADDRESS)
			return find(walker, lookup, target, atom);
		return link_is_block(link) &&
				       ((const struct block *)(lookup->blocks + link))->offset ==
					       target - lookup->base
			       ? link
			       : NO_BLOCK;
	}
	if (link != LINK_AWAITS_ADDRESS)
		return link_is_block(link) ? link : NO_BLOCK;
	if (returns->bottom < *top - RETURN_STACK_SIZE)
		returns->bottom = *top - RETURN_STACK_SIZE;
	if (*top == returns->bottom)
		return NO_BLOCK;
	block = find(walker, lookup, returns->addresses[(uint64_t)*top % RETURN_RING_SIZE], atom);
	--*top;
	return block;
}

void follow_with_return_stack(struct fast_path *path)
{
	struct batch *batch = &path->batch;
	struct walker *walker = path->walker;
	struct walk_state *state = walker->state;
	struct flow *flow = walker->regions.flow;
	edge_id *edges = flow->edges + flow->edge_count, edge = walker->block | edges[0];
	struct lookup lookup = lookup_in(walker);
	struct return_ring returns;
	int64_t top = state->return_count;
	size_t address = 0;
	uint32_t atom = 1;
	uint64_t instructions = flow->instructions;

	returns.bottom = 0;
	for (unsigned i = 0; i < state->return_count; i++)
		returns.addresses[top - i] = state->returns[(state->return_top - i) % RETURN_STACK_SIZE];
	for (size_t i = 0; i < batch->address_count; i++)
		edges[batch->atoms_before_address[i]] |= AFTER_ADDRESS;
	edges[0] = edge;
	for (uint32_t end = 1; atom == end && end < batch->atom_count;) {
		flow->instructions = instructions;
		flow_add_milestone(flow, flow->edge_count + atom - 1);
		end = (uint32_t)min64(end + MILESTONE_EDGES, batch->atom_count);
		for (; atom < end; atom++) {
			const struct block *block = (const void *)(lookup.blocks + (edge & ~(edge_id)EDGE_EXECUTED));
			edge_id next = link_at(lookup.blocks, edge) | edges[atom];
			uint32_t count = block->count;
			int64_t new_top = top + ((edge >> 2) & kind_is_call(block->kind));

			returns.addresses[(uint64_t)(top + 1) % RETURN_RING_SIZE] =
				lookup.base + block->offset + 4 * count;
			if (next & LINK_FLAGS) {
				next = take_target(path, &lookup, edge, atom, &address, &returns, &new_top);
				if (!next)
					break;
				next |= edges[atom] & EDGE_EXECUTED;
			}
			top = new_top;
			instructions += count;
			edges[atom] = edge = next;
		}
	}
	flow->instructions = instructions + count_at(lookup.blocks, edge);
	flow->edge_count += atom;
	state->return_count = (unsigned)min64((uint64_t)(top - returns.bottom), RETURN_STACK_SIZE);
	for (unsigned i = 0; i < state->return_count; i++)
		state->returns[(state->return_top - i) % RETURN_STACK_SIZE] =
			returns.addresses[(uint64_t)(top - i) % RETURN_RING_SIZE];
}
