/* Pairs the calls of a list of events with their returns, so that a follower can step over them. */
#ifndef INJECT_STACKS_LINKS_H
#define INJECT_STACKS_LINKS_H

#include "inject/stacks/events.h"

/* Sets `resumes` and `repeats`, without which a follower only takes longer. */
void stack_events_link(struct stack_events *events);

#endif
