/*
 * Finds the blocks that addresses and returns lead to, for the edge loops. It moves the walker
 * between the regions that it has run in before; a new region is the walker's own job.
 */
#ifndef DECODE_ETM_NATIVE_TARGETS_H
#define DECODE_ETM_NATIVE_TARGETS_H

#include "decode/etm/native/walker.h"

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

/* The block, which will be that of the batch's `atom`; or NO_BLOCK if its region is new. */
block_id targets_search(struct targets *targets, uint64_t address, uint32_t atom);

/* The same, quicker if it is likely to be at hand in the walker's region. */
static inline block_id targets_find(struct targets *targets, uint64_t address, uint32_t atom)
{
	block_id block = target_at_hand(targets->walker->cached, address);

	return block ? block : targets_search(targets, address, atom);
}

#endif
