#include "inject/stacks/links.h"

enum {
	RECENT_LANDINGS = 64
};

/* Whether the run's branch, or what follows it, may do to the stack what no call or return does. */
static bool is_surprise(const struct stack_events *events, const struct stack_event *run)
{
	return run->kind >= KIND_EXCEPTION_RETURN || run[1].kind >= EVENT_EXCEPTION ||
	       run->detail == RUN_LOADS_SP ||
	       (run->kind == KIND_INDIRECT_JUMP && run->detail != RUN_CALLS_TAIL) ||
	       !sites_share_stack(events->places.items[run->place].site,
				  events->places.items[run[1].place].site);
}

/* After a surprise, only the whole stack can tell what has become of the calls that were open. */
static void pair_calls(struct stack_events *events)
{
	const uint32_t unusual = 1 << KIND_INDIRECT_JUMP | ~0U << KIND_EXCEPTION_RETURN;
	const uint32_t count = (uint32_t)events->list.count;
	struct stack_event *list = events->list.items;
	struct open_call {
		uint64_t target;
		uint32_t run;
	} *open = xrealloc(NULL, (count + 1) * sizeof(*open));
	uint32_t *calls = xcalloc(count, sizeof(*calls)); /* that return to each run */
	size_t depth = 0, height = 0;

	open[0] = (struct open_call){ 0 };
	for (uint32_t i = 1; i + 1 < count; i++) {
		struct stack_event *run = &list[i];
		uint64_t returns = (run->kind >= KIND_LINK_JUMP) & (depth > 0);
		uint64_t target = (uint64_t)run[1].place << 32 | run[1].first;

		if ((((unusual >> run->kind & 1) | run->detail | (run[1].place != run->place)) &&
		     is_surprise(events, run)) ||
		    ((open[depth].target ^ target) & -returns)) {
			depth = 0;
			continue;
		}
		/* Calls and returns come at random, so this too has no branch. */
		calls[i + 1] = open[depth].run & (uint32_t)-returns;
		open[depth + 1] = (struct open_call){ (uint64_t)run->place << 32 | run->after, i };
		depth += kind_is_call(run->kind) - returns;
		height = max64(height, depth);
	}
	for (uint32_t i = 1; i < count; i++)
		list[calls[i]].resumes = i;
	events->height = height;
	free(open);
	free(calls);
}

static void widen(struct event_extent *extent, const struct event_extent *more)
{
	extent->lowest = (uint32_t)min64(extent->lowest, more->lowest);
	extent->highest = (uint32_t)max64(extent->highest, more->highest);
}

/* A loop may make thousands of calls from a frame that outlasts the flow, but from few places. */
static void find_repeats(struct stack_events *events)
{
	struct stack_event *list = events->list.items;
	struct {
		uint32_t after, level;
	} landings[RECENT_LANDINGS] = { 0 };
	uint32_t level = 1, first = 0,
		 place = 0; /* of the frame, and the call that others repeat */
	struct event_extent hull = { 0 };

	for (uint32_t i = 1; i < events->list.count;
	     i = list[i].resumes ? list[i].resumes : i + 1) {
		const struct stack_event *run = &list[i];
		size_t slot = run->after / 4 % RECENT_LANDINGS;

		if (run->place != place || (run->kind >= KIND_CALL && !run->resumes))
			level++;
		place = run->place;
		if (events->extents.count)
			widen(&hull, &events->extents.items[i]);
		if (!run->resumes)
			continue;
		if (landings[slot].level != level || landings[slot].after != run->after) {
			landings[slot].level = level;
			landings[slot].after = run->after;
			hull.lowest = UINT32_MAX;
			hull.highest = 0;
			first = i;
			continue;
		}
		list[first].repeats = run->resumes;
		if (events->extents.count)
			widen(&events->extents.items[first], &hull);
	}
}

void stack_events_link(struct stack_events *events)
{
	pair_calls(events);
	find_repeats(events);
}
