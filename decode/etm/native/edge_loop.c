#include "decode/etm/native/edge_loop.h"

#include "base/search.h"

enum {
	LANES = 6,
	/* In the place of an atom's edge, beside the block that an address has named for it. */
	AFTER_ADDRESS = LINK_AWAITS_ADDRESS,
	PREFETCH_DISTANCE = 24,
	MAX_STEPS = 1024,
};

static inline uint64_t address_at(const struct fast_path *path, size_t index)
{
	return path->batch.addresses[ADDRESS_HISTORY + index];
}

/* Only if it is in the home slot of that region's index. */
static inline block_id find_quickly(struct block_index index, uint64_t offset)
{
	const struct index_slot *slot = &index.slots[block_home(&index, (uint32_t)offset)];

	return __builtin_expect(slot->key == offset, 1) ? slot->block : NO_BLOCK;
}

/* From that atom on. */
static inline void change_region(struct fast_path *path, struct cached_region *cached,
				 uint32_t atom)
{
	struct walker *walker = path->walker;
	struct flow *flow = walker->regions.flow;

	*vec_add(&flow->lazy.regions) =
		(struct region_change){ cached->region.start, cached->region.site,
					(uint32_t)flow->edge_count + atom,
					(uint32_t)(cached - walker->regions.slots) };
	path->other_region = walker->cached;
	walker->cached = cached;
}

static __attribute__((noinline)) block_id find_slowly(struct fast_path *path, uint64_t address,
						      uint32_t atom)
{
	struct walker *walker = path->walker;
	struct cached_region *cached = region_cache_peek(&walker->regions, address);

	if (!cached || !cached->span || !region_has_instruction_at(&cached->region, address))
		return NO_BLOCK;
	if (cached != walker->cached)
		change_region(path, cached, atom);
	return block_find(walker->regions.flow->cache, cached->span,
			  (uint32_t)(address - cached->region.start));
}

/* For an address that is not at hand in the walker's region. NO_BLOCK if its region is new. */
static inline block_id find_elsewhere(struct fast_path *path, uint64_t address, uint32_t atom)
{
	struct cached_region *other = path->other_region;
	block_id block = find_quickly(other->span->index, address - other->region.start);

	if (!block)
		return find_slowly(path, address, atom);
	change_region(path, other, atom);
	return block;
}

static inline block_id find(struct fast_path *path, uint64_t address, uint32_t atom)
{
	const struct cached_region *cached = path->walker->cached;
	block_id block = find_quickly(cached->span->index, address - cached->region.start);

	return block ? block : find_elsewhere(path, address, atom);
}

/*
 * Without a return stack, what follows an address does not depend on what came before it. So the
 * batch is split at addresses into lanes, whose loads overlap.
 */

struct lane {
	uint32_t first, at, end; /* atoms */
	block_id link;		 /* of the edge before `at` */
};

struct lanes {
	struct walker *walker;
	struct block_cache *cache;
	edge_id *edges; /* from the batch's first. Before `at`, each holds only what trace says */
	struct span *first_span;
	size_t first_change;
	struct lane items[LANES];
};

/* From address `index` on, while they lie in the walker's region and their blocks are at hand. */
static inline size_t place_quickly(const struct fast_path *path, edge_id *edges, size_t index)
{
	const struct block_index blocks = path->walker->cached->span->index;
	const uint64_t base = path->walker->cached->region.start;

	for (size_t count = path->batch.lone_addresses; index < count; index++) {
		uint64_t offset = address_at(path, index) - base;
		size_t home = block_home(&blocks, (uint32_t)offset);

		if (__builtin_expect(blocks.slots[home].key != offset, 0))
			break;
		edges[path->batch.atoms_before_address[index]] +=
			blocks.slots[home].block + AFTER_ADDRESS;
		__builtin_prefetch(&blocks.slots[block_home(
			&blocks, (uint32_t)(address_at(path, index + PREFETCH_DISTANCE) - base))]);
	}
	return index;
}

/*
 * Puts each address's block beside the next atom. Returns how many addresses it got through: it
 * stops at one that no atom follows, and at one in a new region.
 */
static __attribute__((noinline)) size_t place_targets(struct fast_path *path, edge_id *edges)
{
	size_t index = 0;

	for (; (index = place_quickly(path, edges, index)) < path->batch.lone_addresses; index++) {
		uint32_t atom = path->batch.atoms_before_address[index];
		block_id block = find_elsewhere(path, address_at(path, index), atom);

		if (!block)
			break;
		edges[atom] += block + AFTER_ADDRESS;
	}
	return index;
}

static void split(struct lanes *lanes, const uint32_t *positions, size_t count)
{
	uint32_t first = 0, all = positions[count];

	for (uint32_t i = 0; i < LANES; i++) {
		size_t index;

		PARTITION(index, count, positions[index] < all * (i + 1) / LANES);
		lanes->items[i] =
			(struct lane){ first, first, positions[index], LINK_AWAITS_ADDRESS };
		first = positions[index];
	}
}

static struct span *span_at(const struct lanes *lanes, uint32_t atom)
{
	const struct flow *flow = lanes->walker->regions.flow;
	const struct region_change *changes = flow->lazy.regions.items;
	const size_t first = lanes->first_change;
	size_t index;

	PARTITION(index, flow->lazy.regions.count - first,
		  changes[first + index].edge <= flow->edge_count + atom);
	return index ? lanes->walker->regions.slots[changes[first + index - 1].slot].span
		     : lanes->first_span;
}

/* The block of the atom after `at` - 1, for which the trace gave `traced`; or NO_BLOCK. */
static block_id block_after(const struct lanes *lanes, uint32_t at, block_id link, block_id traced)
{
	if (link & LINK_UNKNOWN)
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
	lane->link = *edge_link(lanes->cache->links, *edge);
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
	const struct links *links = lanes->cache->links;
	edge_id *edges[LANES], current[LANES];
	size_t steps = SIZE_MAX;
	ptrdiff_t at;

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++)
		steps = min64(steps, items[i].end - items[i].at);
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		edges[i] = lanes->edges + items[i].at + steps;
		current[i] = items[i].link;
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
			current[i] = *edge_link(links, current[i]);
		}
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		items[i].at += (uint32_t)((ptrdiff_t)steps + at);
		items[i].link = at ? current[i] ^ edges[i][at] : current[i];
	}
}

static __attribute__((noinline)) void step_in_all(const struct lanes *lanes, struct lane *items)
{
	step_quickly(lanes, items, LANES);
}

/* Until one of the lanes ends or is stuck. */
static inline __attribute__((always_inline)) void follow_together(const struct lanes *lanes,
								  struct lane *items, size_t count)
{
	for (;;) {
		if (count == 1)
			step_quickly(lanes, items, 1);
		else
			step_in_all(lanes, items);
		for (struct lane *lane = items; lane < items + count; lane++) {
			if (lane->at == lane->end ||
			    ((lane->link ^ lanes->edges[lane->at]) & LINK_FLAGS &&
			     !step_slowly(lanes, lane)))
				return;
		}
	}
}

/* Returns how many atoms were followed. */
static uint32_t finish_lanes(struct lanes *lanes, uint32_t end)
{
	for (struct lane *lane = lanes->items;; lane++) {
		if (lane->first < lane->end) {
			follow_together(lanes, lane, 1);
			if (lane->at < lane->end || lane->at == end ||
			    !block_after(lanes, lane->at, lane->link,
					 edge_block(lanes->edges[lane->at])))
				return lane->at;
		}
	}
}

/* Takes back the changes of region from `atom` on, and puts the walker in the last one. */
static void drop_later_regions(struct walker *walker, struct cached_region *first,
			       size_t first_change, uint32_t atom)
{
	struct flow *flow = walker->regions.flow;

	while (flow->lazy.regions.count > first_change &&
	       vec_last(&flow->lazy.regions)->edge >= flow->edge_count + atom)
		flow->lazy.regions.count--;
	walker->cached = flow->lazy.regions.count > first_change
				 ? &walker->regions.slots[vec_last(&flow->lazy.regions)->slot]
				 : first;
}

uint32_t follow_in_lanes(struct fast_path *path)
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
	uint32_t atoms;

	lanes.edges[0] |= walker->block | AFTER_ADDRESS;
	addresses = place_targets(path, lanes.edges);
	split(&lanes, batch->atoms_before_address, addresses);
	follow_together(&lanes, lanes.items, LANES);
	atoms = finish_lanes(&lanes, batch->atoms_before_address[addresses]);
	drop_later_regions(walker, first_region, lanes.first_change, atoms);
	return atoms;
}

/* With a return stack, each return waits for the calls before it, so there is one lane. */

/* A call, or else one of the walker's return addresses from before the batch. */
struct call {
	edge_id edge;  /* or the index of that address */
	uint32_t slot; /* of its region, or REGION_SLOTS */
};

struct follower {
	struct fast_path *path;
	edge_id *edges;		   /* as for the lanes, but with no blocks beside AFTER_ADDRESS */
	uint32_t atom;		   /* the next */
	size_t address;		   /* likewise */
	struct call *top, *bottom; /* the calls lie from `bottom` up to `top` */
	struct call calls[RETURN_STACK_SIZE + MAX_STEPS + 1];
};

static uint64_t return_address(const struct walker *walker, struct call call)
{
	if (call.slot == REGION_SLOTS)
		return walker->state->returns[call.edge];
	return walker->regions.slots[call.slot].region.start +
	       block_end(block_at(walker->regions.flow->cache, call.edge));
}

static void load_returns(struct follower *follower, const struct walk_state *state)
{
	follower->top = follower->bottom = follower->calls;
	for (unsigned age = state->return_count; age--;)
		*follower->top++ = (struct call){ (state->return_top - age) % RETURN_STACK_SIZE,
						  REGION_SLOTS };
}

static void store_returns(const struct follower *follower, struct walker *walker)
{
	struct walk_state *state = walker->state;
	size_t count = min64((size_t)(follower->top - follower->bottom), RETURN_STACK_SIZE);
	uint64_t returns[RETURN_STACK_SIZE] = { 0 };

	for (size_t i = 0; i < count; i++)
		returns[i] = return_address(walker, (follower->top - count)[i]);
	memcpy(state->returns, returns, sizeof(returns));
	state->return_count = (unsigned)count;
	state->return_top = (state->return_count - 1) % RETURN_STACK_SIZE;
}

/* The trace unit's stack is short, and drops its oldest entries. */
static inline struct call *oldest_kept(struct call *bottom, struct call *top)
{
	return top - bottom > RETURN_STACK_SIZE ? top - RETURN_STACK_SIZE : bottom;
}

static block_id follow_return(struct follower *follower, struct call call)
{
	struct walker *walker = follower->path->walker;
	block_id block = find(follower->path, return_address(walker, call), follower->atom), *link;

	if (block && walker->cached == walker->regions.slots + call.slot) {
		link = edge_link(walker->regions.flow->cache->links, edge_block(call.edge));
		*link |= *link == LINK_UNKNOWN ? block : 0;
	}
	return block;
}

static block_id follow_address(struct follower *follower, block_id link)
{
	uint64_t address = address_at(follower->path, follower->address++);
	struct walker *walker = follower->path->walker;

	if (follower->address > follower->path->batch.lone_addresses)
		return NO_BLOCK;
	if (link == LINK_AWAITS_ADDRESS)
		return find(follower->path, address, follower->atom);
	/* With branch broadcast, the targets of direct branches are traced too. */
	return link_is_block(link) && block_at(walker->regions.flow->cache, link)->offset ==
					      address - walker->cached->region.start
		       ? link
		       : NO_BLOCK;
}

/* Follows the last edge, unless that is the walker's job. */
static bool step_with_returns(struct follower *follower)
{
	struct walker *walker = follower->path->walker;
	struct flow *flow = walker->regions.flow;
	edge_id *next = &follower->edges[follower->atom], edge = next[-1];
	block_id link = *edge_link(flow->cache->links, edge);
	struct call *top = follower->top, *bottom;

	if (link & LINK_UNKNOWN)
		link = block_link(flow->cache, walker->cached->span, edge);
	*top = (struct call){ edge, (uint32_t)(walker->cached - walker->regions.slots) };
	top += edge_calls(edge);
	bottom = oldest_kept(follower->bottom, top);
	if (*next & AFTER_ADDRESS)
		link = follow_address(follower, link);
	else if (link == LINK_AWAITS_ADDRESS && top > bottom)
		link = follow_return(follower, *--top);
	if (!link || !link_is_block(link))
		return false;
	*next = link | (*next & EDGE_EXECUTED);
	follower->top = top;
	follower->bottom = bottom;
	follower->atom++;
	return true;
}

/* As step_with_returns(), up to `end`, while all is linked and stays in the region. */
static __attribute__((noinline)) void run_with_returns(struct follower *follower, uint32_t end)
{
	const struct walker *walker = follower->path->walker;
	const struct links *links = walker->regions.flow->cache->links;
	const uint32_t slot = (uint32_t)(walker->cached - walker->regions.slots);
	edge_id *next = follower->edges + follower->atom, *stop = follower->edges + end;
	struct call *top = follower->top, *bottom = follower->bottom;

	for (edge_id edge = next[-1]; next < stop; *next++ = edge) {
		uint32_t calls = edge_calls(edge);
		block_id link = *edge_link(links, edge);

		*top = (struct call){ edge, slot };
		edge = link | *next;
		if (edge & LINK_FLAGS) {
			bottom = oldest_kept(bottom, top);
			if (link != LINK_AWAITS_ADDRESS || *next & AFTER_ADDRESS || calls ||
			    top == bottom || top[-1].slot != slot)
				break;
			link = edge_block(*edge_link(links, edge_block(top[-1].edge)));
			if (!link)
				break;
			edge = link | *next;
			top--;
		}
		top += calls;
	}
	follower->atom = (uint32_t)(next - follower->edges);
	follower->top = top;
	follower->bottom = bottom;
}

/* Returns whether it got to `end`, which is at most MAX_STEPS away. */
static bool follow_up_to(struct follower *follower, uint32_t end)
{
	struct call *bottom = oldest_kept(follower->bottom, follower->top);
	size_t count = (size_t)(follower->top - bottom);

	follower->bottom = memmove(follower->calls, bottom, count * sizeof(*bottom));
	follower->top = follower->calls + count;
	do {
		run_with_returns(follower, end);
	} while (follower->atom < end && step_with_returns(follower));
	return follower->atom == end;
}

uint32_t follow_with_return_stack(struct fast_path *path)
{
	const struct batch *batch = &path->batch;
	struct walker *walker = path->walker;
	struct flow *flow = walker->regions.flow;
	struct follower follower; /* too large to clear */

	follower.path = path;
	follower.edges = flow->edges + flow->edge_count;
	follower.atom = 1;
	follower.address = 0;
	load_returns(&follower, walker->state);
	follower.edges[0] |= walker->block;
	for (size_t i = 0; i < batch->address_count; i++)
		follower.edges[batch->atoms_before_address[i]] |= AFTER_ADDRESS;
	while (follower.atom < batch->atom_count &&
	       follow_up_to(&follower,
			    (uint32_t)min64(follower.atom + MAX_STEPS, batch->atom_count)))
		continue;
	store_returns(&follower, walker);
	return follower.atom;
}
