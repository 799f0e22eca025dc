/* A branch stack that BRBE recorded. */
#ifndef INJECT_BRBE_STACK_H
#define INJECT_BRBE_STACK_H

#include "format/branch.h"
#include "inject/input/entry.h"
#include "inject/sideband/lookup.h"

enum {
	BRBE_MAX_ENTRIES = RECORD_MAX_SIZE / BRANCH_ENTRY_SIZE
};

struct brbe_stack {
	const struct entry *sample;
	bool is_a64; /* otherwise it may be from any architecture */
	size_t count;
	struct branch entries[BRBE_MAX_ENTRIES]; /* newest first */
	bool follows_removal[BRBE_MAX_ENTRIES];	 /* the next older entry was removed */
};

/* Entries of the 2022 prototype have no privilege, and none gives that of its source. */
static inline enum cpu_mode brbe_mode_at(uint64_t address)
{
	return address >> 63 ? MODE_KERNEL : MODE_USER;
}

/* The same, but a guest's if the sample is. */
enum cpu_mode brbe_mode_in(const struct brbe_stack *stack, uint64_t address);

/* How many instructions ran between an entry, of that type, and the older one; 0 if unknown. */
uint64_t brbe_run_length(const struct brbe_stack *stack, size_t index, enum branch_type type);

#endif
