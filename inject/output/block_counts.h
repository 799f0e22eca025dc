/*
 * Counts ETM's ranges by the names of their blocks, which a flow's edges give without a look at the
 * blocks themselves. Each distinct range is turned into addresses only when the table is emptied.
 */
#ifndef INJECT_OUTPUT_BLOCK_COUNTS_H
#define INJECT_OUTPUT_BLOCK_COUNTS_H

#include "decode/etm/flow/blocks.h"
#include "inject/output/range_counts.h"

/* For one thread at a time. All zeros is an empty one. */
struct block_counts {
	struct block_store *store; /* that has the blocks; it is held */
	struct block_count *slots;
	size_t count, capacity;
	unsigned caution; /* shortens the bursts after a range that has no key */
	uint64_t added;	  /* no count is higher */
	VEC(struct counted_region) regions;
	struct table region_numbers;
};

/* Edges of one region, with no mark between them. The first starts a range. */
struct edge_run {
	struct block_store *store;
	const struct code_file *file;
	uint64_t base; /* of the blocks' offsets, as objdump shows it */
	const edge_id *edges;
	size_t count;
	bool follows_return;
};

/*
 * Counts ranges from the front of the run, and moves its start past them. It stops before a range
 * whose target is not in the run, or that has no key. When it is full it empties into `overflow`.
 */
void block_counts_add(struct block_counts *counts, struct edge_run *run,
		      struct range_counts *overflow);

/* Leaves it all zeros. `into` may be NULL. */
void block_counts_empty(struct block_counts *counts, struct range_counts *into);

#endif
