/* How often each straight run of code, with the branch that ends it, was seen. */
#ifndef INJECT_OUTPUT_RANGE_COUNTS_H
#define INJECT_OUTPUT_RANGE_COUNTS_H

#include "inject/sideband/lookup.h"

/* For an address in another binary. */
#define OUTSIDE UINT64_MAX

enum {
	RANGE_RAN = 1 << 0,	     /* from `first` to `last` */
	RANGE_AFTER_RETURN = 1 << 1, /* a return led to `first` */
	RANGE_BRANCHES = 1 << 2,     /* from `last` to `target` */
	RANGE_MISPREDICTED = 1 << 3,
	RANGE_FROM_BRBE = 1 << 4,

	/* SPE's. Its branches have no range: the code tells what ran at their targets. */
	RANGE_SAMPLED = 1 << 5,	       /* there is a record of `last` */
	RANGE_SAMPLED_BRANCH = 1 << 6, /* and it says that this is a branch */
	RANGE_NOT_TAKEN = 1 << 7,      /* `target` is the next instruction */
	RANGE_MAY_RETURN = 1 << 8,
};

/* The addresses are those that objdump shows. One that the flags do not call for is 0. */
struct range {
	const struct code_file *file;
	uint64_t first, last, target;
	uint32_t flags, instructions;
};

struct range_count {
	struct range range;
	uint64_t count; /* 0 in a free slot */
};

/* A hash table. All zeros is an empty one. */
struct range_counts {
	struct range_count *slots;
	size_t count, capacity;
};

/* Makes room for so many more ranges. */
void range_counts_reserve(struct range_counts *counts, size_t more);

/* For a few at a time, none of whose counts is 0. */
void range_counts_add(struct range_counts *counts, const struct range_count *more, size_t count);

/* Counts it once, by the addresses at which it ran. Either site may be NULL, if it is unknown. */
void range_counts_add_between(struct range_counts *counts, struct range range,
			      const struct site *site, const struct site *target_site);

/* Empties `more`. */
void range_counts_merge(struct range_counts *counts, struct range_counts *more);

/* Leaves an empty one. */
void range_counts_free(struct range_counts *counts);

/* Warns if a sum has counts from more than one of ETM, SPE and BRBE. */
void note_if_mixed(int kinds_of_trace);

#endif
