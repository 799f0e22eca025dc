/*
 * While one CPU's trace is lost, or was never recorded, others go on. A thread that they see again
 * may have run on that CPU meanwhile, and have come back to the same place with other frames.
 */
#ifndef INJECT_STACKS_LOSSES_H
#define INJECT_STACKS_LOSSES_H

#include "inject/input/fragment.h"
#include "inject/stacks/stack_set.h"

/* The trace of that CPU, or of the fragment's thread, is lost from the fragment's start `until`. */
void losses_add(struct stack_set *set, const struct fragment *fragment, uint32_t cpu,
		uint64_t until);

/*
 * Before a source takes its turn with trace from between those times: puts in doubt the stacks that
 * may have changed.
 */
void losses_pass(struct stack_set *set, uint64_t since, uint64_t until);

/* Before a thread goes on in that turn: does the same if it ran on a CPU that is not traced. */
void losses_check_thread(struct stack_set *set, uint32_t tid);
void losses_free(struct stack_set *set);

#endif
