/*
 * What a follower that reports every call does for nearly all runs, with its state in registers. It
 * is only a short cut: the follower's own steps come to the same, in a third more time.
 */
#ifndef INJECT_STACKS_PLAIN_RUNS_H
#define INJECT_STACKS_PLAIN_RUNS_H

#include "inject/stacks/follower.h"

/*
 * The next run has been arrived at. This takes those before `end` that stay in their function and
 * region, and end in a call or in the return that the stack expects. It returns the index of the
 * first that it has not taken, and has arrived at that.
 */
size_t report_plain_runs(struct follower *follower, const struct stack_events *events,
			 uint64_t end);

#endif
