/* The part of the tracker that gives each instruction, and its time, to a function on the stack. */
#ifndef INJECT_ETM_CALL_TRACKER_H
#define INJECT_ETM_CALL_TRACKER_H

#include "inject/etm/tracker.h"

/* Works out `kept`. It is due whenever the subinterval or the site changes. `site` may be NULL. */
void call_tracker_judge(struct tracker *tracker, const struct site *site);

/* Gives the instructions that have run since the last call to the running function. */
void call_tracker_settle(struct tracker *tracker);

/* Both come after the stack's change, and before the tracker's. */
void call_tracker_leave(struct tracker *tracker, enum gap_reason reason, bool is_switch);
void call_tracker_arrive(struct tracker *tracker, const struct site *site, uint64_t address);

/* Runs the block's instructions, which may lie in several functions. */
void call_tracker_run(struct tracker *tracker, const struct block *block);

/* Follows the edges up to `end`, which is one too, and changes the stack. */
void call_tracker_burst(struct tracker *tracker, size_t end);

#endif
