/* The fast path's second pass follows a scan's atoms through the code, and writes the edges. */
#ifndef DECODE_ETM_NATIVE_EDGE_LOOP_H
#define DECODE_ETM_NATIVE_EDGE_LOOP_H

#include "decode/etm/native/lexer.h"
#include "decode/etm/native/walker.h"

/*
 * Finds the blocks that addresses and returns lead to, for the edge loops. It moves the walker
 * between the regions that it has run in before; a new region is the walker's own job.
 */
struct targets {
	struct walker *walker;
	struct cached_region *other; /* the last that it left: most jumps out lead back there */
};

/* The block, if it is in the home slot of the region's index. */
static inline block_id target_at_hand(const struct cached_region *cached, uint64_t address)
{
	const struct block_index *index = span_index(cached->span);
	uint64_t offset = address - cached->region.start;
	struct index_slot slot = index_slot(index, block_home(index->shift, (uint32_t)offset));

	return slot.key == offset ? slot.block : NO_BLOCK;
}

/* The block, which will be that of the scan's `atom`; or NO_BLOCK if its region is new. */
block_id targets_search(struct targets *targets, uint64_t address, uint32_t atom);

/* The same, quicker if it is likely to be at hand in the walker's region. */
static inline block_id targets_find(struct targets *targets, uint64_t address, uint32_t atom)
{
	block_id block = target_at_hand(targets->walker->cached, address);

	return block ? block : targets_search(targets, address, atom);
}

/*
 * Makes the edge of that atom, which is a fork's, that of the version that ran. False if that is
 * the walker's job. `address` is the number of the scan's addresses before the atom.
 */
bool decide_fork(struct walker *walker, const struct cached_region *cached, const struct scan *scan,
		 uint32_t atom, size_t address);

enum {
	/* In the place of an atom's edge, until that is known: an address came just before it. */
	AFTER_ADDRESS = LINK_AWAITS_ADDRESS
};

/*
 * Each starts at the walker's block, and makes edges of the first atoms that the variant has put
 * past the flow's end. It returns how many, at least one. It stops before whatever is out of the
 * ordinary, and leaves the last edge for the walker to follow.
 */
uint32_t follow_in_lanes(struct targets *targets, const struct scan *scan);
uint32_t follow_with_return_stack(struct targets *targets, const struct scan *scan);

#endif
