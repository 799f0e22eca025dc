/*
 * The call tracker's fast path, for when all is kept and there is no timeline. Nearly every run of
 * blocks stays in one function, and ends in a call or in the return that the stack expects.
 */
#ifndef INJECT_ETM_PLAIN_CALLS_H
#define INJECT_ETM_PLAIN_CALLS_H

#include "inject/etm/tracker.h"

/*
 * Follows such runs of the index, from number `next` on and up to edge `end`, as the call tracker
 * would. Returns the first run that it has left.
 */
size_t plain_calls_follow(struct tracker *tracker, size_t next, size_t end);

#endif
