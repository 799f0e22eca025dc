#include "decode/etm/native/inference.h"

enum {
	DECISION_BITS = 10
};

/* Follows the paths until they agree, or else up to the ending. Returns whether it got there. */
static bool follow_paths(struct search *search, struct verdict *result)
{
	const struct verdict *verdict;
	bool has_ended = false;

	while (!(verdict = paths_agree(search, search->arrivals, search->arrival_count))) {
		has_ended = paths_leave_blocks(search);
		verdict = paths_agree(search, search->paths, has_ended ? 0 : search->path_count);
		if (verdict || search->is_deferred)
			break;
		paths_enter_blocks(search);
	}
	*result = search->is_deferred ? (struct verdict){ .kind = VERDICT_DEFERRED } : *verdict;
	return has_ended;
}

/*
 * Paths may come to one function from different calls, and then its return may tell them apart.
 * If not, a gap over all of the function is a smaller loss than that of the return stack.
 */
static struct verdict wait_for_return(struct search *search, struct verdict gap)
{
	struct verdict verdict = gap;
	bool has_ended = true;

	search->has_weighed = true;
	while (has_ended && verdict.kind == VERDICT_UNDECIDED && verdict.atoms == search->atoms &&
	       verdict.pops == ALL_RETURNS_LOST && paths_pass_address(search))
		has_ended = follow_paths(search, &verdict);
	if (verdict.kind != VERDICT_UNDECIDED)
		return verdict.kind == VERDICT_DECIDED ? verdict : gap;
	if (search->walker->regions.config->return_stack && verdict.pops != ALL_RETURNS_LOST)
		return verdict;
	return verdict.atoms && verdict.atoms < gap.atoms ? verdict : gap;
}

struct verdict infer_patch(struct walker *walker, const struct cached_region *cached, block_id fork,
			   struct lookahead *ahead)
{
	struct search search; /* too large to clear */
	struct verdict verdict;

	paths_begin(&search, walker, cached, fork, ahead);
	if (follow_paths(&search, &verdict) && verdict.kind == VERDICT_UNDECIDED)
		verdict = wait_for_return(&search, verdict);
	if (verdict.kind == VERDICT_DECIDED && !search.has_weighed)
		learn_conditions(walker, block_version(search.store, verdict.version));
	verdict.instructions = search.shared;
	return verdict;
}

/* A kernel takes the same few paths again and again. */
struct decision {
	uint64_t atoms, distance; /* from the region's start to the address ahead, or 0 */
	block_id fork, version;
};

block_id infer_version(struct walker *walker, const struct cached_region *cached, block_id fork,
		       struct lookahead ahead)
{
	const struct decision like = { ahead.atoms,
				       ahead.ending == ENDS_LATER
					       ? 0
					       : ~(ahead.address - cached->region.start),
				       fork, NO_BLOCK };
	uint64_t hash = (like.atoms + like.distance + ((uint64_t)fork << 20)) * GOLDEN_RATIO;
	struct decision *decision;
	struct verdict verdict;

	if (!walker->decisions)
		walker->decisions = xzalloc(sizeof(*decision) << DECISION_BITS);
	decision = &walker->decisions[hash >> (64 - DECISION_BITS)];
	if (decision->fork == fork && decision->atoms == like.atoms &&
	    decision->distance == like.distance)
		return decision->version;
	verdict = infer_patch(walker, cached, fork, &ahead);
	if (verdict.kind == VERDICT_DEFERRED)
		return NO_BLOCK;
	*decision = like;
	return decision->version = verdict.kind == VERDICT_DECIDED ? verdict.version : NO_BLOCK;
}
