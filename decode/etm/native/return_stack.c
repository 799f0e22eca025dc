/* With a return stack, each return waits for the calls before it, so there is one lane. */
#include "decode/etm/native/edge_loop.h"

enum {
	MAX_STEPS = 1024 /* between two times that old calls are dropped */
};

/* A call, or else one of the walker's return addresses from before the scan. */
struct call {
	edge_id edge;  /* or the index of that address */
	uint32_t slot; /* of its region, or REGION_SLOTS */
};

struct follower {
	struct targets *targets;
	const struct scan *scan;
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
	       block_end(block_at(walker->regions.flow->store, call.edge));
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

/* The call remembers the block, for run_with_returns(). */
static block_id follow_return(struct follower *follower, struct call call)
{
	struct walker *walker = follower->targets->walker;
	const struct links *links = walker->regions.flow->store->links;
	block_id block =
		targets_find(follower->targets, return_address(walker, call), follower->atom);

	if (block && walker->cached == walker->regions.slots + call.slot &&
	    edge_link(links, edge_block(call.edge)) == LINK_UNKNOWN)
		edge_set_link(links, edge_block(call.edge), block | LINK_UNKNOWN);
	return block;
}

static block_id follow_address(struct follower *follower, block_id link)
{
	uint64_t address = scan_address(follower->scan, follower->address++);
	struct walker *walker = follower->targets->walker;

	if (follower->address > follower->scan->lone_addresses)
		return NO_BLOCK;
	if (link == LINK_AWAITS_ADDRESS)
		return targets_find(follower->targets, address, follower->atom);
	/* With branch broadcast, the targets of direct branches are traced too. */
	return link_is_block(link) && block_at(walker->regions.flow->store, link)->offset ==
					      address - walker->cached->region.start
		       ? link
		       : NO_BLOCK;
}

/* Follows the last edge, unless that is the walker's job. */
static bool step_with_returns(struct follower *follower)
{
	struct walker *walker = follower->targets->walker;
	struct flow *flow = walker->regions.flow;
	edge_id *next = &follower->edges[follower->atom], edge = next[-1];
	block_id link = edge_link(flow->store->links, edge);
	struct call *top = follower->top, *bottom;

	if (link & LINK_UNKNOWN && block_at(flow->store, edge)->flags & BLOCK_FORKS) {
		if (!decide_fork(walker, walker->cached, follower->scan, follower->atom - 1,
				 follower->address))
			return false;
		walker->inferred_sites++;
		edge = next[-1];
	}
	if (link & LINK_UNKNOWN)
		link = block_link(flow->store, walker->cached->span, edge);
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
	const struct walker *walker = follower->targets->walker;
	const struct links *links = walker->regions.flow->store->links;
	const uint32_t slot = (uint32_t)(walker->cached - walker->regions.slots);
	edge_id *next = follower->edges + follower->atom, *stop = follower->edges + end;
	struct call *top = follower->top, *bottom = follower->bottom;

	for (edge_id edge = next[-1]; next < stop; *next++ = edge) {
		uint32_t calls = edge_calls(edge);
		block_id link = edge_link(links, edge);

		*top = (struct call){ edge, slot };
		edge = link | *next;
		if (edge & LINK_FLAGS) {
			bottom = oldest_kept(bottom, top);
			if (link != LINK_AWAITS_ADDRESS || *next & AFTER_ADDRESS || calls ||
			    top == bottom || top[-1].slot != slot)
				break;
			link = edge_block(edge_link(links, edge_block(top[-1].edge)));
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

uint32_t follow_with_return_stack(struct targets *targets, const struct scan *scan)
{
	struct walker *walker = targets->walker;
	struct flow *flow = walker->regions.flow;
	struct follower follower; /* too large to clear */

	follower.targets = targets;
	follower.scan = scan;
	follower.edges = flow->edges + flow->edge_count;
	follower.atom = 1;
	follower.address = 0;
	load_returns(&follower, walker->state);
	follower.edges[0] |= walker->block;
	for (size_t i = 0; i < scan->address_count; i++)
		follower.edges[scan->atoms_before_address[i]] |= AFTER_ADDRESS;
	while (follower.atom < scan->atom_count &&
	       follow_up_to(&follower,
			    (uint32_t)min64(follower.atom + MAX_STEPS, scan->atom_count)))
		continue;
	store_returns(&follower, walker);
	return follower.atom;
}
