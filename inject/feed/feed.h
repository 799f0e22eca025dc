/*
 * Turns a recording into a series of tasks: batches of records, and pieces of trace. The series
 * depends on the recording alone, not on how its bytes arrive or on who takes the tasks.
 */
#ifndef INJECT_FEED_FEED_H
#define INJECT_FEED_FEED_H

#include "inject/feed/assembler.h"
#include "inject/feed/scheduler.h"

struct feed {
	struct assembler assembler;
	struct scheduler scheduler;
	struct task *records; /* being collected */
	struct task *piece;   /* that comes after them */
	uint64_t round_weight;
	uint64_t record_bytes;
	bool ended;
};

void feed_init(struct feed *feed, struct intake *intake, const struct plan *plan,
	       const struct survey *survey, struct tally *tally);
void feed_free(struct feed *feed);

/* Gives 1 and a task to free, or -1; 0 at the end, or if it would have to wait and may not. */
MUST_CHECK int feed_next(struct feed *feed, bool may_wait, struct task **task);

/* Roughly how much of the input has been handed on. */
static inline uint64_t feed_progress(const struct feed *feed)
{
	return feed->record_bytes + feed->scheduler.cutting.bytes_read;
}

#endif
