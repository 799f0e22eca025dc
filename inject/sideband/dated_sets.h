/*
 * Sets of dated items, which may be added in any order of time. Adding and searching cost the
 * logarithm of a set's size.
 */
#ifndef INJECT_SIDEBAND_DATED_SETS_H
#define INJECT_SIDEBAND_DATED_SETS_H

#include "base/alloc.h"
#include "inject/moment.h"

struct dated {
	struct moment moment;
	uint64_t label;
};

/* Holds the items, and any number of sets of them. All zeros is an empty one. */
struct dated_sets {
	VEC(struct dated) items; /* by sequence number */
	VEC(struct dated_node) nodes;
};

/* 0 is an empty one. */
typedef uint32_t dated_set;

/* The moments between two, both left out, of the records before the horizon. */
struct window {
	struct moment after, before;
	uint64_t horizon;
};

static inline struct window window_past(struct viewpoint view)
{
	return (struct window){ { 0, 0 }, { view.time, UINT64_MAX }, view.horizon };
}

static inline struct window window_future(struct viewpoint view)
{
	return (struct window){ { view.time, UINT64_MAX }, { FOREVER, UINT64_MAX }, view.horizon };
}

static inline bool window_holds(const struct window *window, struct moment moment)
{
	return moment.sequence < window->horizon && moment_before(window->after, moment) &&
	       moment_before(moment, window->before);
}

/* Of two items with the same moment, the one that was added first is the earlier. */
static inline bool dated_before(const struct dated *a, const struct dated *b)
{
	return moment_before(a->moment, b->moment) ||
	       (!moment_before(b->moment, a->moment) && a < b);
}

void dated_sets_free(struct dated_sets *sets);

/* Returns the item's index. It moves the items. */
uint32_t dated_sets_add(struct dated_sets *sets, struct dated item);

void dated_sets_insert(struct dated_sets *sets, dated_set *set, uint32_t item);
dated_set dated_sets_copy(struct dated_sets *sets, dated_set set);

struct dated_search {
	struct window window;
	bool wants_first;	  /* else the last */
	const uint64_t *left_out; /* a label to pass over, or NULL */
};

/* NULL if the set has no such item. */
const struct dated *dated_sets_find(const struct dated_sets *sets, dated_set set,
				    const struct dated_search *search);

static inline const struct dated *dated_sets_first(const struct dated_sets *sets, dated_set set,
						   struct window window)
{
	return dated_sets_find(sets, set, &(struct dated_search){ window, true, NULL });
}

static inline const struct dated *dated_sets_last(const struct dated_sets *sets, dated_set set,
						  struct window window)
{
	return dated_sets_find(sets, set, &(struct dated_search){ window, false, NULL });
}

#endif
