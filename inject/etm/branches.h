/*
 * The tracker follows a flow from branch to branch. It keeps the branch history, and makes the
 * branch samples. A branch takes effect only when its target is seen, so until then the tracker
 * still describes the last instruction.
 */
#ifndef INJECT_ETM_BRANCHES_H
#define INJECT_ETM_BRANCHES_H

#include "format/branch.h"
#include "inject/etm/clock.h"
#include "inject/etm/cursor.h"
#include "inject/etm/part.h"

enum {
	HISTORY_BURST = 128
};

/*
 * The latest branches, newest first so that a sample can point straight at them. It fills
 * downwards. Zeros and `depth` make an empty one.
 */
struct history {
	struct branch *start, *newest, *end;
	size_t depth;
};

static inline size_t history_count(const struct history *history)
{
	return history->start ? min64((size_t)(history->end - history->newest), history->depth) : 0;
}

/* Makes room for HISTORY_BURST entries below `newest`. */
static inline void history_make_room(struct history *history)
{
	size_t capacity = 2 * (history->depth + HISTORY_BURST);

	if (!history->start) {
		history->start = xrealloc(NULL, capacity * sizeof(*history->start));
		history->newest = history->end = history->start + capacity;
	} else if (history->newest - history->start < HISTORY_BURST) {
		history->newest = memmove(history->end - history->depth, history->newest,
					  history->depth * sizeof(*history->newest));
	}
}

static inline void history_add(struct history *history, struct branch branch)
{
	history_make_room(history);
	*--history->newest = branch;
}

static inline struct history history_copy(const struct history *history)
{
	struct history copy = { .depth = history->depth };
	size_t count = history_count(history);

	if (count) {
		history_make_room(&copy);
		copy.newest = memcpy(copy.end - count, history->newest, count * sizeof(*copy.end));
	}
	return copy;
}

static inline void history_clear(struct history *history)
{
	history->newest = history->end;
}

static inline void history_free(struct history *history)
{
	free(history->start);
}

enum tracker_state {
	TRACKER_IN_GAP,
	TRACKER_RUNNING,
	TRACKER_BRANCHING,
	TRACKER_TAKING_EXCEPTION,
};

struct tracker {
	const struct plan *plan;
	uint32_t cpu;
	bool makes_branches; /* as samples, so it needs the time of each */

	struct flow_cursor cursor;
	const struct part *part;
	const struct stretch *subinterval; /* that dates the samples */

	enum tracker_state state;
	const struct site *site; /* of the last instruction, or NULL */
	uint64_t ip, time;	 /* likewise */
	uint64_t flags;		 /* of the branch under way */
	uint64_t cycles;	 /* since the last branch */

	struct history history;
};

void tracker_init(struct tracker *tracker, const struct output *output, uint32_t cpu);
void tracker_free(struct tracker *tracker);

static inline bool tracker_is_needed(const struct tracker *tracker)
{
	return tracker->makes_branches || tracker->history.depth;
}

/* How many taken branches back it has to look from a sample. */
static inline size_t tracker_reach(const struct tracker *tracker)
{
	/* The newest branch may lack its target, and the oldest will lack some of its cycles. */
	return tracker_is_needed(tracker) ? tracker->history.depth + 2 : 0;
}

/* Follows the flow over the marks and edges before `to`. */
void tracker_advance(struct tracker *tracker, struct flow_point to);

/* The same, and then into the block at `to`. */
void tracker_enter(struct tracker *tracker, struct flow_point to);

#endif
