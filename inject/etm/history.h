/* The latest branches, kept newest first so that a sample can point straight at them. */
#ifndef INJECT_ETM_HISTORY_H
#define INJECT_ETM_HISTORY_H

#include "base/alloc.h"
#include "format/branch.h"

enum {
	HISTORY_BURST = 128
};

/* It fills downwards. Zeros and `depth` make an empty one. */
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

#endif
