/* A branch stack that BRBE recorded. */
#ifndef INJECT_BRBE_STACK_H
#define INJECT_BRBE_STACK_H

#include "format/branch.h"
#include "inject/input/entry.h"
#include "inject/sideband/lookup.h"

enum {
	BRBE_MAX_ENTRIES = RECORD_MAX_SIZE / BRANCH_ENTRY_SIZE
};

/* What the code tells of an entry. */
struct brbe_step {
	const struct site *from, *to; /* NULL for an address that the user may not see */
	enum branch_type type;
	uint32_t length; /* of the run that leads to it from the older entry; 0 if unknown */
};

struct brbe_stack {
	const struct entry *sample;
	bool is_a64; /* otherwise it may be from any architecture */
	size_t count;
	struct branch entries[BRBE_MAX_ENTRIES];  /* newest first */
	bool follows_removal[BRBE_MAX_ENTRIES];	  /* the next older entry was removed */
	struct brbe_step steps[BRBE_MAX_ENTRIES]; /* set by brbe_follow() */
};

/* Entries of the 2022 prototype have no privilege, and none gives that of its source. */
static inline enum cpu_mode brbe_mode_at(uint64_t address)
{
	return address >> 63 ? MODE_KERNEL : MODE_USER;
}

/* The same, but a guest's if the sample is. */
enum cpu_mode brbe_mode_in(const struct brbe_stack *stack, uint64_t address);

/* Sets the steps. Returns how many runs were left out because the code rules them out. */
size_t brbe_follow(struct brbe_stack *stack, struct sideband *sideband, bool checks_code);

#endif
