/*
 * Decides whose trace is cut next. Usually that is each fragment as it comes. Call chains and own
 * samples need all CPUs in the order of time: then fragments wait, and the streams take turns.
 */
#ifndef INJECT_FEED_SCHEDULER_H
#define INJECT_FEED_SCHEDULER_H

#include "inject/feed/cutter.h"
#include "inject/plan.h"

/* How many rounds a CPU's trace may lag behind the rest of the recording and still be merged. */
enum {
	MERGE_PATIENCE = 8
};

struct scheduler {
	const struct plan *plan;
	struct cutting cutting;
	VEC(struct backlog *) backlogs; /* of the streams that have fragments */
	uint64_t limit;			/* trace after this time waits */
	uint64_t round_times[MERGE_PATIENCE], rounds;
};

void scheduler_init(struct scheduler *scheduler, const struct plan *plan, struct units *units,
		    struct tally *tally);
void scheduler_free(struct scheduler *scheduler);

/* Takes over the consignment. */
void scheduler_add(struct scheduler *scheduler, const struct consignment *consignment);

/* `time` is the latest so far. */
void scheduler_end_round(struct scheduler *scheduler, uint64_t time);

/* Gives 1 and a task, 0 if none is due, or -1. */
MUST_CHECK int scheduler_next(struct scheduler *scheduler, struct task **task);

/* No later task has older trace. */
uint64_t scheduler_floor(const struct scheduler *scheduler);

#endif
