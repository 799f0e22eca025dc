/*
 * While one CPU's trace is lost, others go on. A thread that they see again may have run on that
 * CPU meanwhile, and have come back to the same place with other frames.
 */
#ifndef INJECT_STACKS_LOSSES_H
#define INJECT_STACKS_LOSSES_H

#include "inject/input/fragment.h"
#include "inject/stacks/stack_set.h"

/* The trace of that CPU, or of the fragment's thread, is lost from the fragment's start `until`. */
void losses_add(struct stack_set *set, const struct fragment *fragment, uint32_t cpu,
		uint64_t until);

/* Before a source takes its turn at that time: puts in doubt the stacks that may have changed. */
void losses_pass(struct stack_set *set, uint64_t time);
void losses_free(struct stack_set *set);

#endif
