/*
 * The tracker follows a flow from branch to branch: it keeps the branch history, and makes
 * the branch samples, the ranges and their counts. A branch takes effect only when its target is
 * seen, so until then the tracker still describes the last instruction.
 */
#ifndef INJECT_ETM_BRANCHES_H
#define INJECT_ETM_BRANCHES_H

#include "format/branch.h"
#include "inject/etm/clock.h"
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
	bool makes_branches, makes_ranges, counts_ranges;
	bool makes_samples;	   /* or else needs the time of every branch */
	struct sideband *sideband; /* these two are for a target that the trace does not reach */
	struct query fragment;

	const struct flow *flow;
	const struct part *part;
	const struct stretch *subinterval; /* that dates the samples */
	struct flow_point at;		   /* its `instructions` only for samples */
	uint64_t base;
	const struct site *region_site;

	enum tracker_state state;
	const struct site *site; /* of the last instruction, or NULL */
	uint64_t ip, time;	 /* likewise */
	uint64_t flags;		 /* of the branch under way */
	enum instruction_kind kind;
	uint64_t cycles; /* since the last branch */
	uint64_t range_first, range_length;
	bool range_follows_return;

	struct history history;
};

void tracker_init(struct tracker *tracker, const struct output *output, uint32_t cpu);
void tracker_free(struct tracker *tracker);

static inline bool tracker_is_needed(const struct tracker *tracker)
{
	return tracker->makes_samples || tracker->counts_ranges || tracker->history.depth;
}

/* Whether it has to see every edge of its part, though not the time of each. */
static inline bool tracker_never_skips(const struct tracker *tracker)
{
	return tracker->counts_ranges && !tracker->makes_samples && tracker->part->batch;
}

/* How many taken branches back it has to look from a sample. */
static inline size_t tracker_reach(const struct tracker *tracker)
{
	if (tracker_never_skips(tracker))
		return SIZE_MAX;
	/* The newest branch may lack its target, and the oldest will lack some of its cycles. */
	return tracker_is_needed(tracker) ? tracker->history.depth + 2 : 0;
}

/* Follows the flow over the marks and edges before `to`. */
void tracker_advance(struct tracker *tracker, struct flow_point to);

/* The same, and then into the block at `to`. */
void tracker_enter(struct tracker *tracker, struct flow_point to);

#endif
