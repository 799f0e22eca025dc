/* How a follower gets from one event to the next, other than by a plain call or return. */
#ifndef INJECT_STACKS_CROSSING_H
#define INJECT_STACKS_CROSSING_H

#include "inject/stacks/follower.h"

/* Execution has reached `address`, so the last branch, exception or gap takes effect. */
void follower_arrive(struct follower *follower, const struct event_place *place, uint64_t address);

/* For calls: it has reached `address` within a run, and may have left its function. */
void follower_enter(struct follower *follower, const struct event_place *place, uint64_t address);

/* Takes the next event of the list, which is an exception or a gap. */
void follower_cross_mark(struct follower *follower, const struct stack_events *events);

#endif
