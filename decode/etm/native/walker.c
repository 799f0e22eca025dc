#include "decode/etm/native/walker.h"

#include "decode/etm/native/inference.h"

static void move_to(struct walker *walker, uint64_t pc, enum pc_source source)
{
	walker->state->pc = pc;
	walker->state->source = source;
	walker->block = NO_BLOCK;
}

static bool pc_is_known(const struct walker *walker)
{
	return walker->state->source >= PC_TRACED && walker->regions.position->context.known;
}

/* Calls that we do not see change the trace unit's return stack, so ours is void as well. */
static void lose_returns(struct walker *walker)
{
	walker->state->return_count = 0;
	walker->state->has_lost_returns = walker->regions.config->return_stack;
}

static void lose_pc(struct walker *walker)
{
	move_to(walker, 0, PC_UNKNOWN);
	lose_returns(walker);
}

static void lose_code(struct walker *walker, enum gap_reason reason, uint64_t address)
{
	region_cache_add_code_gap(&walker->regions, reason, address);
	lose_pc(walker);
}

void walk_gap(struct walker *walker, enum gap_reason reason)
{
	flow_add_gap(walker->regions.flow, reason, walk_next_address(walker->state));
	lose_pc(walker);
	/* The trace unit starts with an empty return stack. */
	walker->state->has_lost_returns = false;
	region_cache_time_passes(&walker->regions);
}

void walk_lost_atom(struct walker *walker)
{
	lose_pc(walker);
}

static void push_return(struct walk_state *state, uint64_t address)
{
	state->return_top = (state->return_top + 1) % RETURN_STACK_SIZE;
	state->returns[state->return_top] = address;
	state->return_count += state->return_count < RETURN_STACK_SIZE;
}

/* An indirect branch whose target was left out went to the top of the return stack. */
static bool pop_return(struct walker *walker)
{
	struct walk_state *state = walker->state;

	if (state->source != PC_AWAITED || !state->return_count)
		return false;
	move_to(walker, state->returns[state->return_top], PC_TRACED);
	state->return_top = (state->return_top + RETURN_STACK_SIZE - 1) % RETURN_STACK_SIZE;
	state->return_count--;
	return true;
}

static bool locate_pc(struct walker *walker)
{
	struct cached_region *cached = region_cache_find(&walker->regions, walker->state->pc);

	if (!region_has_instruction_at(&cached->region, walker->state->pc))
		return false;
	if (!cached->span)
		cached->span = block_store_span(walker->regions.flow->store, &cached->region,
						walker->flavour);
	region_cache_mark(&walker->regions, cached);
	walker->cached = cached;
	return true;
}

bool walk_find_block(struct walker *walker)
{
	if (!walker->block && pc_is_known(walker) && locate_pc(walker))
		walker->block =
			block_find(walker->regions.flow->store, walker->cached->span,
				   (uint32_t)(walker->state->pc - walker->cached->region.start));
	return walker->block;
}

/*
 * Puts the walker where the flow's last edge leads. Returns whether its atom is still unused,
 * because the block ended before a waypoint.
 */
static bool follow_last_edge(struct walker *walker)
{
	struct flow *flow = walker->regions.flow;
	struct span *span = walker->cached->span;
	edge_id edge = flow->edges[flow->edge_count - 1];
	block_id link = block_link(flow->store, span, edge);
	const struct block *block = block_at(flow->store, edge);
	uint64_t start = walker->cached->region.start;

	if (link & LINK_UNKNOWN && edge_contradicts(flow->store, span, edge)) {
		flow_drop_edge(flow);
		lose_code(walker, GAP_CODE_MISMATCH, start + block->offset);
		return false;
	}
	if (walker->regions.config->return_stack && edge_calls(edge))
		push_return(walker->state, start + block_end(block));
	if (link == LINK_AWAITS_ADDRESS) {
		move_to(walker, start + block_last(block), PC_AWAITED);
	} else if (link & LINK_UNKNOWN) {
		move_to(walker, start + (uint64_t)edge_target(flow->store, span, edge),
			PC_FOLLOWED);
	} else {
		move_to(walker, start + block_at(flow->store, link)->offset, PC_FOLLOWED);
		walker->block = link;
	}
	return block->kind == KIND_PLAIN;
}

/* Gets ready to execute. False if we cannot know what ran. */
static bool enter_block(struct walker *walker)
{
	if (walker->state->source == PC_AWAITED && !pop_return(walker)) {
		/* With a return stack, the call may have come before the trace that we have seen.
		 */
		lose_code(walker,
			  walker->regions.config->return_stack ? GAP_UNTRACED_PATH
							       : GAP_CODE_MISMATCH,
			  walker->state->pc);
		return false;
	}
	if (!pc_is_known(walker)) {
		loss_lack_address(&walker->regions.position->loss);
		lose_pc(walker);
		return false;
	}
	if (!walk_find_block(walker))
		lose_code(walker, GAP_MISSING_CODE, walker->state->pc);
	return walker->block;
}

static bool is_fork(const struct walker *walker, block_id block)
{
	return block_at(walker->regions.flow->store, block)->flags & BLOCK_FORKS;
}

static void begin_gap(struct walker *walker, block_id fork, const struct verdict *verdict)
{
	struct flow *flow = walker->regions.flow;
	struct walk_state *state = walker->state;
	const struct block *block = block_at(flow->store, fork);

	if (!block_stands_in(flow->store, fork))
		flow_add_run(flow, (struct block){ .offset = block->offset }, verdict->instructions,
			     true);
	region_cache_add_undecided_gap(&walker->regions, verdict->passage);
	if (verdict->pops == ALL_RETURNS_LOST) {
		lose_returns(walker);
	} else {
		state->return_top = (state->return_top - verdict->pops) % RETURN_STACK_SIZE;
		state->return_count -= verdict->pops;
		if (verdict->pushed && walker->regions.config->return_stack)
			push_return(state, verdict->pushed);
	}
	move_to(walker, verdict->pc, verdict->atoms ? PC_UNDECIDED : PC_UNKNOWN);
	state->source_after_gap = verdict->source;
	state->atoms_in_gap = verdict->atoms;
}

/* For a walker at a fork. Returns whether it is now at the version that ran. */
static bool pass_fork(struct walker *walker, uint64_t pattern)
{
	struct lookahead ahead = lookahead_from(&walker->regions, pattern);
	block_id fork = walker->block;
	struct verdict verdict = infer_patch(walker, walker->cached, fork, &ahead);

	if (verdict.kind == VERDICT_REFUTED || !locate_pc(walker)) {
		lose_code(walker, GAP_CODE_MISMATCH, walker->state->pc);
		return false;
	}
	if (verdict.kind == VERDICT_UNDECIDED) {
		begin_gap(walker, fork, &verdict);
		return false;
	}
	walker->block = verdict.version;
	walker->inferred_sites++;
	return true;
}

static void pass_atom_in_gap(struct walk_state *state)
{
	if (!--state->atoms_in_gap)
		state->source = state->source_after_gap;
}

void walk_atoms(struct walker *walker, uint64_t pattern)
{
	struct flow *flow = walker->regions.flow;

	while (pattern > 1) {
		if (walker->state->source == PC_UNDECIDED) {
			pass_atom_in_gap(walker->state);
			pattern >>= 1;
		} else if (!enter_block(walker)) {
			return;
		} else if (!is_fork(walker, walker->block) || pass_fork(walker, pattern)) {
			flow_add_edge(flow, edge_from(walker->block, pattern & 1));
			pattern >>= !follow_last_edge(walker);
		}
	}
}

void walk_resume(struct walker *walker, uint64_t pattern)
{
	struct flow *flow = walker->regions.flow;
	edge_id edge = flow->edges[flow->edge_count - 1];
	bool has_atom_left = true;

	if (is_fork(walker, edge)) {
		flow_drop_edge(flow);
		move_to(walker, walker->cached->region.start + block_at(flow->store, edge)->offset,
			PC_FOLLOWED);
		walker->block = edge_block(edge);
	} else {
		has_atom_left = follow_last_edge(walker);
	}
	walk_atoms(walker, has_atom_left ? pattern << 1 | edge_executed(edge) : pattern);
}

/* The trace has given an address that the code does not lead to. */
static void miss_address(struct walker *walker)
{
	const uint64_t pc = walker->state->pc;
	const struct code_region *region = &region_cache_find(&walker->regions, pc)->region;
	const struct patch *patch = region_patch_at(region, pc);

	/* A module's calls of code that we cannot place lead to made-up addresses. */
	if (region->patches && !region->code) {
		lose_code(walker, GAP_MISSING_CODE, pc);
	} else if (patch && patch->form == PATCH_VENEER) {
		region_cache_add_undecided_gap(&walker->regions, PASSES_NOTHING);
		move_to(walker, 0, PC_UNKNOWN);
	} else {
		lose_code(walker, GAP_CODE_MISMATCH, pc);
	}
}

void walk_address(struct walker *walker, uint64_t address)
{
	const struct walk_state *state = walker->state;

	if (state->source == PC_UNDECIDED)
		return;
	if (walker->check_code && state->source == PC_FOLLOWED && state->pc != address)
		miss_address(walker);
	move_to(walker, address, PC_TRACED);
}

void walk_sync(struct walker *walker)
{
	/* The trace unit empties its return stack, but a return just before that has used it. */
	pop_return(walker);
	walker->state->return_count = 0;
	walker->state->has_lost_returns = false;
}

/* Executes the instructions from the program counter up to `end`, with no branch taken. */
static void run_straight(struct walker *walker, uint64_t end, uint8_t flags, bool check)
{
	struct walk_state *state = walker->state;

	while (pc_is_known(walker) && state->pc < end && enter_block(walker)) {
		const struct code_region *region = &walker->cached->region;
		uint32_t offset = (uint32_t)(state->pc - region->start);
		uint64_t wanted = (end - state->pc + 3) / 4, there = (region->size - offset) / 4;
		uint64_t count = wanted < there ? wanted : there;
		struct block like = { .offset = offset,
				      .flags = count < wanted ? BLOCK_CONTINUES : flags };

		if (check &&
		    !block_can_run(walker->regions.flow->store, walker->block, end - state->pc)) {
			miss_address(walker);
			return;
		}
		flow_add_run(walker->regions.flow, like, count, true);
		move_to(walker, state->pc + 4 * count, PC_FOLLOWED);
	}
}

void walk_source_address(struct walker *walker, uint64_t address)
{
	pop_return(walker);
	run_straight(walker, address, BLOCK_CONTINUES, false);
	if (walker->state->pc != address || !pc_is_known(walker))
		move_to(walker, address, PC_TRACED);
	walk_atoms(walker, 3);
}

void walk_exception(struct walker *walker, enum exception_type type, uint64_t return_address,
		    bool address_is_branch_target)
{
	if (address_is_branch_target)
		walk_address(walker, return_address);
	pop_return(walker);
	run_straight(walker, return_address, 0, walker->check_code);
	if (walker->check_code && pc_is_known(walker) && walker->state->pc != return_address)
		miss_address(walker);
	if (walker->regions.position->context.known)
		region_cache_add_exception(&walker->regions, type, return_address);
	move_to(walker, 0, PC_UNKNOWN);
}

uint64_t walk_next_address(const struct walk_state *state)
{
	return state->source >= PC_TRACED ? state->pc : 0;
}

bool walk_state_equal(const struct walk_state *a, const struct walk_state *b)
{
	if (a->source != b->source || a->pc != b->pc || a->return_count != b->return_count ||
	    a->has_lost_returns != b->has_lost_returns)
		return false;
	if (a->source == PC_UNDECIDED &&
	    (a->atoms_in_gap != b->atoms_in_gap || a->source_after_gap != b->source_after_gap))
		return false;
	for (unsigned i = 0; i < a->return_count; i++) {
		if (a->returns[(a->return_top - i) % RETURN_STACK_SIZE] !=
		    b->returns[(b->return_top - i) % RETURN_STACK_SIZE])
			return false;
	}
	return true;
}
