/* How old anything can be that has not yet left the spool. */
#ifndef INJECT_FEED_FRONTIER_H
#define INJECT_FEED_FRONTIER_H

#include "inject/feed/streams.h"
#include "inject/feed/survey.h"

struct frontier {
	const struct survey *survey;
	const struct streams *streams;
	bool has_trace;
	bool follows_streams; /* samples have the trace's time, not their AUX record's */
	size_t cpu_count;

	uint64_t latest, latest_by_round[2]; /* now; at the last round and the one before */
	bool starts_are_announced;
	/* As for survey.stream_counts. */
	VEC(struct stream *) running[2];
	size_t started[2];
};

void frontier_free(struct frontier *frontier);

static inline void frontier_pass(struct frontier *frontier, uint64_t time)
{
	frontier->latest = max64(frontier->latest, time);
}

/* The stream may have trace from now on. */
void frontier_start(struct frontier *frontier, struct stream *stream);

/* At a FINISHED_ROUND: returns a time that nothing later comes before. */
uint64_t frontier_end_round(struct frontier *frontier);

#endif
