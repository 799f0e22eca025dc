#include "decode/etm/native/paths.h"

#include "base/bytes.h"

enum {
	MAX_BLOCKS_PER_ATOM = 4 * MAX_PATHS,

	USUAL_FUNCTION_BYTES = 2048,

	/* Of two paths that fit the trace, the cheaper is taken. */
	COST_UNLIKELY_PATCH = 1,
	COST_UNLIKELY_AND_UNKNOWN = 2,
	COST_ODD_TARGET = 3,
	COST_REFUTED = UINT8_MAX,
};

static const struct verdict lost_verdict = { .kind = VERDICT_UNDECIDED,
					     .source = PC_UNKNOWN,
					     .pops = ALL_RETURNS_LOST };

static const struct verdict refuted_verdict = { .kind = VERDICT_REFUTED };

static bool verdict_equal(const struct verdict *a, const struct verdict *b)
{
	return a->version == b->version && a->kind == b->kind && a->atoms == b->atoms &&
	       a->pc == b->pc && a->source == b->source && a->passage == b->passage &&
	       a->pops == b->pops && a->pushed == b->pushed;
}

/* A gap from the site up to where the path is. */
static struct verdict gap_up_to(const struct search *search, const struct path *path,
				enum pc_source source, uint64_t pc)
{
	const struct call *call = path->call ? &search->calls[path->call] : NULL;

	return (struct verdict){ .kind = VERDICT_UNDECIDED,
				 .source = (uint8_t)source,
				 .passage = path->call || path->pops > 1 ? PASSES_UNKNOWN
					    : path->pops		 ? PASSES_RETURN
									 : PASSES_NOTHING,
				 .pops = call && call->outer ? ALL_RETURNS_LOST : path->pops,
				 .pushed = call ? call->return_address : 0,
				 .atoms = search->atoms,
				 .pc = pc };
}

/* The narrowest gap that covers both endings. */
static struct verdict join_endings(struct verdict a, const struct verdict *b)
{
	if (a.source != b->source)
		return lost_verdict;
	a.pc = max64(a.pc, b->pc);
	a.passage = a.passage == b->passage ? a.passage : PASSES_UNKNOWN;
	a.pops = a.pops == b->pops && a.pushed == b->pushed ? a.pops : ALL_RETURNS_LOST;
	return a;
}

static void add_survivor(struct search *search, const struct path *path, unsigned cost,
			 const struct verdict *ending)
{
	struct survivor *survivor = &search->survivor;

	cost = (unsigned)min64(cost + path->cost, COST_REFUTED - 1);
	search->has_weighed |= survivor->cost != COST_REFUTED && cost != survivor->cost;
	if (cost < survivor->cost) {
		*survivor = (struct survivor){ path->verdict, (uint8_t)cost, *ending };
	} else if (cost == survivor->cost) {
		survivor->ending = join_endings(survivor->ending, ending);
		if (!verdict_equal(&survivor->verdict, &path->verdict))
			survivor->verdict = survivor->ending;
	}
}

/* It is also kept at the ending's address, in case the search goes on from there. */
static void end_path(struct search *search, struct path *path, unsigned cost,
		     const struct verdict *ending)
{
	add_survivor(search, path, cost, ending);
	path->cost = (uint8_t)min64(cost + path->cost, COST_REFUTED - 1);
	path->pc = search->ahead->address;
	path->block = NO_BLOCK;
	search->paths[search->path_count++] = *path;
}

/* The trace cannot refute a path that we cannot follow. */
static void lose_path(struct search *search, const struct path *path, unsigned cost)
{
	add_survivor(search, path, cost, &lost_verdict);
}

/* The region of `address`, if it has an instruction there. */
static const struct cached_region *find_code(struct search *search, uint64_t address)
{
	struct region_cache *regions = &search->walker->regions;
	const struct cached_region *cached = search->ahead->packets
						     ? region_cache_find(regions, address)
						     : region_cache_peek(regions, address);

	search->is_deferred |= !cached;
	return cached && region_has_instruction_at(&cached->region, address) ? cached : NULL;
}

static bool locate(struct search *search, struct path *path)
{
	if (path->pc - path->base > path->span->size - 4) {
		const struct cached_region *cached = find_code(search, path->pc);

		if (!cached)
			return false;
		/* The slot gets no span, which would say that the flow has been there. */
		path->span = cached->span ? cached->span
					  : block_store_span(search->store, &cached->region,
							     search->walker->flavour);
		path->base = cached->region.start;
	}
	path->block = block_find(search->store, path->span, (uint32_t)(path->pc - path->base));
	return true;
}

static uint64_t end_of(const struct search *search, const struct path *path)
{
	return path->base + block_end(block_at(search->store, path->block));
}

/* Whether the next atom leaves both in the same state. */
static bool have_met(const struct search *search, const struct path *a, const struct path *b)
{
	return end_of(search, a) == end_of(search, b) && a->call == b->call && a->pops == b->pops &&
	       a->span == b->span &&
	       block_opcode(search->store, a->span, a->block) ==
		       block_opcode(search->store, b->span, b->block);
}

/* Paths that have met share all that is to come, and the later part of this block. */
static void absorb(struct search *search, struct path *into, const struct path *path)
{
	const struct path *later = path->pc > into->pc ? path : into;
	uint64_t jumps = into->jumps;
	struct verdict verdict = into->verdict;

	if (path->cost != into->cost) {
		search->has_weighed = true;
		*into = path->cost < into->cost ? *path : *into;
		return;
	}
	/* With the same jumps they have run the same instructions, and differ only in their ISBs.
	 */
	if (jumps == path->jumps) {
		search->has_weighed = true;
	} else {
		jumps = table_hash(jumps, &path->jumps, sizeof(jumps));
		if (search->atoms && !verdict_equal(&verdict, &path->verdict))
			verdict = gap_up_to(search, later, PC_FOLLOWED, later->pc);
	}
	*into = *later;
	into->jumps = jumps;
	into->verdict = verdict;
}

static void arrive(struct search *search, const struct path *path)
{
	for (size_t i = 0; i < search->arrival_count; i++) {
		if (have_met(search, &search->arrivals[i], path)) {
			absorb(search, &search->arrivals[i], path);
			return;
		}
	}
	if (search->arrival_count < MAX_PATHS)
		search->arrivals[search->arrival_count++] = *path;
	else
		lose_path(search, path, 0);
}

static bool is_refuted(const struct search *search, const struct path *path)
{
	const struct block *block = block_at(search->store, path->block);

	return block->flags & BLOCK_BLOCKED ||
	       (!search->executed &&
		!block_may_fall_through(search->store, path->span, path->block));
}

static void enter(struct search *search, struct path path);

static void enter_block(struct search *search, struct path *path)
{
	if (block_at(search->store, path->block)->flags & BLOCK_CONTINUES) {
		path->pc = end_of(search, path);
		path->block = NO_BLOCK;
		enter(search, *path);
	} else if (!is_refuted(search, path)) {
		arrive(search, path);
	}
}

static struct verdict verdict_for(block_id version, enum patch_form form)
{
	if (form == PATCH_KNOWN)
		return (struct verdict){ .kind = VERDICT_DECIDED, .version = version };
	if (form != PATCH_VENEER)
		return lost_verdict;
	return (struct verdict){ .kind = VERDICT_UNDECIDED,
				 .source = PC_AWAITED,
				 .passage = PASSES_NOTHING,
				 .atoms = 1 };
}

static unsigned condition_bit(const struct walker *walker, uint8_t condition)
{
	return condition + (walker->regions.position->context.in_guest ? 256U : 0);
}

static bool is_ruled_out(const struct walker *walker, const struct version *version)
{
	struct capability_view *view = walker->capabilities;

	for (size_t i = 0; view && i < MAX_SITES_PER_FORK && version->conditions[i]; i++) {
		unsigned bit = condition_bit(walker, version->conditions[i]);

		if (conditions_have(&view->known, bit))
			continue;
		conditions_add(&view->doubted, bit);
		if (conditions_have(&view->known, bit ^ 1))
			return true;
		conditions_add(&view->doubted, bit ^ 1);
	}
	return false;
}

static void enter_version(struct search *search, struct path path)
{
	const struct version *version = block_version(search->store, path.block);

	if (version->form == PATCH_UNKNOWN) {
		lose_path(search, &path, version->is_unlikely ? COST_UNLIKELY_AND_UNKNOWN : 0);
		return;
	}
	if (version->is_unlikely && path.cost < COST_REFUTED - COST_UNLIKELY_PATCH)
		path.cost += COST_UNLIKELY_PATCH;
	enter_block(search, &path);
}

static void enter_versions(struct search *search, const struct path *fork, bool is_the_site)
{
	struct path path = *fork;

	while ((path.block = block_version(search->store, path.block)->next)) {
		const struct version *version = block_version(search->store, path.block);

		if (is_the_site)
			path.verdict = verdict_for(path.block, version->form);
		if (is_ruled_out(search->walker, version))
			continue;
		if (is_the_site)
			search->shared = (uint16_t)min64(
				search->shared, block_at(search->store, path.block)->count);
		enter_version(search, path);
	}
}

/* Takes the path up to the instructions that the next atom may be of. */
static void enter(struct search *search, struct path path)
{
	if (!search->budget || (!path.block && !locate(search, &path))) {
		lose_path(search, &path, 0);
		return;
	}
	search->budget--;
	if (block_at(search->store, path.block)->flags & BLOCK_FORKS)
		enter_versions(search, &path, false);
	else
		enter_block(search, &path);
}

static bool push_call(struct search *search, struct path *path, uint64_t return_address)
{
	size_t i = 1;

	while (i <= search->call_count && (search->calls[i].return_address != return_address ||
					   search->calls[i].outer != path->call))
		i++;
	if (i > MAX_CALLS)
		return false;
	search->call_count = max64(search->call_count, i);
	search->calls[i] = (struct call){ return_address, path->call };
	path->call = (uint8_t)i;
	return true;
}

/* For an indirect branch that no address follows. Returns whether the path goes on. */
static bool pop_return(struct search *search, struct path *path)
{
	const struct walk_state *state = search->walker->state;

	if (!search->walker->regions.config->return_stack)
		return false;
	path->block = NO_BLOCK;
	if (path->call) {
		path->pc = search->calls[path->call].return_address;
		path->call = search->calls[path->call].outer;
		return true;
	}
	/* An edge loop keeps the return stack to itself. */
	search->is_deferred |= !search->ahead->packets;
	if (path->pops < state->return_count) {
		path->pc = state->returns[(state->return_top - path->pops++) % RETURN_STACK_SIZE];
		return true;
	}
	if (state->has_lost_returns)
		lose_path(search, path, 0);
	return false;
}

/* Of the instruction before the ending's address. False if that cannot be told. */
static bool classify_caller(struct search *search, struct a64_instruction *instruction)
{
	const uint64_t address = search->ahead->address - 4;
	const struct cached_region *cached = find_code(search, address);
	uint32_t opcode;

	if (!cached || !region_opcode(&cached->region, address, &opcode))
		return false;
	*instruction = a64_classify(opcode, false);
	return true;
}

static bool may_be_return_address(struct search *search)
{
	struct a64_instruction caller;

	return !classify_caller(search, &caller) || kind_is_call(caller.kind);
}

/* Whether the address follows a call of the function that the site seems to be in. */
static bool is_own_return_address(struct search *search)
{
	struct a64_instruction caller;

	return classify_caller(search, &caller) && caller.kind == KIND_CALL &&
	       search->site - (search->ahead->address - 4 +
			       (uint64_t)(int64_t)caller.displacement) <
		       USUAL_FUNCTION_BYTES;
}

/*
 * A return to elsewhere than after its call is odd, but the scheduler and tracers make some. So is
 * a call to where a return would lead.
 */
static void end_indirectly(struct search *search, struct path *path, enum instruction_kind kind)
{
	const struct call *call = &search->calls[path->call];
	struct verdict ending = gap_up_to(search, path, PC_AWAITED, 0);
	bool is_odd = false;

	if (kind == KIND_RETURN && path->call) {
		is_odd = call->return_address != search->ahead->address;
		ending.passage = call->outer || path->pops ? PASSES_UNKNOWN : PASSES_NOTHING;
	} else if (kind == KIND_RETURN) {
		is_odd = !may_be_return_address(search);
		ending.passage = path->pops ? PASSES_UNKNOWN : PASSES_RETURN;
	} else if (kind == KIND_EXCEPTION_RETURN) {
		ending.passage = PASSES_UNKNOWN;
	} else if (kind == KIND_INDIRECT_CALL) {
		is_odd = is_own_return_address(search);
	}
	if (kind == KIND_RETURN && !search->walker->regions.config->return_stack)
		path->call = path->call ? call->outer : 0;
	end_path(search, path, is_odd ? COST_ODD_TARGET : 0, &ending);
}

static void add_jump(struct path *path, uint32_t from, uint32_t opcode)
{
	path->jumps =
		(path->jumps ^ path->jumps >> 29 ^ from ^ (uint64_t)opcode << 32) * GOLDEN_RATIO;
}

/* Takes the path over the atom that has just been counted. Returns whether it goes on. */
static bool leave_block(struct search *search, struct path *path, enum ending ending)
{
	const struct block block = *block_at(search->store, path->block);
	edge_id edge = edge_from(path->block, search->executed);
	block_id link = edge_link(search->store->links, edge);

	if (edge_is_taken(search->store, edge))
		add_jump(path, block_end(&block),
			 block.flags & BLOCK_PATCHED ? block_version(search->store, edge)->opcode
						     : 0);
	if (edge_calls(edge) && !push_call(search, path, path->base + block_end(&block))) {
		lose_path(search, path, 0);
		return false;
	}
	if (!search->executed || !kind_is_indirect(block.kind)) {
		if (link & LINK_UNKNOWN)
			link = block_link(search->store, path->span, edge);
		path->block = link_is_block(link) ? link : NO_BLOCK;
		path->pc = path->base +
			   (path->block ? block_at(search->store, link)->offset
					: (uint64_t)edge_target(search->store, path->span, edge));
		return true;
	}
	if (ending == ENDS_AT_ADDRESS)
		end_indirectly(search, path, block.kind);
	else if (ending == ENDS_UNSEEN)
		lose_path(search, path, 0);
	else
		return pop_return(search, path);
	return false;
}

/* The code ran straight to the ending's address. */
static void end_directly(struct search *search, struct path *path)
{
	const struct lookahead *ahead = search->ahead;
	struct verdict ending = gap_up_to(search, path, PC_FOLLOWED, path->pc);

	if (ahead->ending == ENDS_UNSEEN || (!path->block && !locate(search, path)) ||
	    block_stands_in(search->store, path->block))
		lose_path(search, path, 0);
	else if (ahead->ending == ENDS_AT_ADDRESS
			 ? path->pc == ahead->address
			 : path->pc <= ahead->address && block_can_run(search->store, path->block,
								       ahead->address - path->pc))
		end_path(search, path, 0, &ending);
}

/* Returns what follows the atom: ENDS_LATER if that is another. */
static enum ending take_atom(struct search *search)
{
	struct lookahead *ahead = search->ahead;

	ahead->atoms >>= 1;
	if (++search->atoms == MAX_ATOMS)
		return ahead->ending = ENDS_UNSEEN;
	if (ahead->atoms == 1 && ahead->ending == ENDS_LATER && ahead->packets)
		lookahead_read(ahead, &search->walker->regions);
	search->is_deferred |= ahead->atoms == 1 && ahead->ending == ENDS_LATER;
	return ahead->atoms > 1 ? ENDS_LATER : ahead->ending;
}

bool paths_leave_blocks(struct search *search)
{
	enum ending ending = take_atom(search);

	search->path_count = 0;
	for (size_t i = 0; i < search->arrival_count; i++) {
		struct path *path = &search->arrivals[i];

		if (!leave_block(search, path, ending))
			continue;
		if (ending == ENDS_LATER)
			search->paths[search->path_count++] = *path;
		else
			end_directly(search, path);
	}
	return ending != ENDS_LATER;
}

static void begin_atom(struct search *search)
{
	search->executed = search->ahead->atoms & 1;
	search->arrival_count = 0;
	search->budget = MAX_BLOCKS_PER_ATOM;
}

void paths_enter_blocks(struct search *search)
{
	begin_atom(search);
	for (size_t i = 0; i < search->path_count; i++)
		enter(search, search->paths[i]);
}

const struct verdict *paths_agree(const struct search *search, const struct path *paths,
				  size_t count)
{
	const struct verdict *verdict =
		search->survivor.cost != COST_REFUTED ? &search->survivor.verdict : NULL;

	for (size_t i = 0; i < count; i++) {
		if (verdict && !verdict_equal(verdict, &paths[i].verdict))
			return NULL;
		verdict = &paths[i].verdict;
	}
	return verdict ? verdict : &refuted_verdict;
}

bool paths_pass_address(struct search *search)
{
	struct lookahead *ahead = search->ahead;
	size_t count = 0;

	if (!ahead->packets || ahead->ending != ENDS_AT_ADDRESS ||
	    search->survivor.ending.source == PC_UNKNOWN)
		return false;
	ahead->ending = ENDS_LATER;
	lookahead_read(ahead, &search->walker->regions);
	if (ahead->atoms == 1)
		return false;
	for (size_t i = 0; i < search->path_count; i++) {
		if (search->paths[i].cost == search->survivor.cost)
			search->paths[count++] = search->paths[i];
	}
	search->path_count = count;
	search->survivor.cost = COST_REFUTED;
	paths_enter_blocks(search);
	return true;
}

void paths_begin(struct search *search, struct walker *walker, const struct cached_region *cached,
		 block_id fork, struct lookahead *ahead)
{
	search->walker = walker;
	search->store = walker->regions.flow->store;
	search->ahead = ahead;
	search->shared = BLOCK_MAX_COUNT;
	search->site = cached->region.start + block_at(search->store, fork)->offset;
	search->atoms = search->call_count = 0;
	search->is_deferred = search->has_weighed = false;
	search->survivor.cost = COST_REFUTED;
	begin_atom(search);
	enter_versions(search,
		       &(struct path){ .span = cached->span,
				       .base = cached->region.start,
				       .pc = search->site,
				       .block = fork },
		       true);
}

void learn_conditions(const struct walker *walker, const struct version *version)
{
	for (size_t i = 0; walker->capabilities && i < MAX_SITES_PER_FORK && version->conditions[i];
	     i++)
		conditions_add(&walker->capabilities->learnt,
			       condition_bit(walker, version->conditions[i]));
}
