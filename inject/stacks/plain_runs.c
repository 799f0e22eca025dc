#include "inject/stacks/plain_runs.h"

#include "inject/stacks/counting.h"

enum {
	RUNS_AHEAD = 8
};

/* The consumer has no use for calls that are shorter than this. */
static uint64_t shortest_call(const struct follower *follower, const struct stack_events *events)
{
	const struct output *output = follower->set->output;

	if (!output->consumer->shortest_call || !follower->is_dated ||
	    stack_depth(follower->stack) + events->height > follower->stack->room)
		return 0;
	return output->consumer->shortest_call(output);
}

/* When the linked call returns; FOREVER if the list does not say. */
static inline uint64_t time_of_return(const struct follower *follower,
				      const struct stack_events *events,
				      const struct stack_event *call)
{
	uint64_t time = events->extents.items[call->resumes - 1].time;

	return time ? within_subinterval(follower, time) : FOREVER;
}

size_t report_plain_runs(struct follower *follower, const struct stack_events *events, uint64_t end)
{
	const struct stack_event *const list = events->list.items;
	const struct event_extent *const extents = events->extents.items;
	const struct event_place place = events->places.items[list[follower->next].place];
	const bool needs_times = follower->has_times && follower->is_dated;
	const uint64_t shortest = shortest_call(follower, events);
	struct stack *stack = follower->stack;
	struct activation *top = stack_running(stack);
	uint64_t settled = follower->settled;
	size_t next = follower->next;

	if (top->depth != stack_depth(stack))
		return next;
	for (; list[next].end < end && list[next + 1].place == list[next].place; next++) {
		const struct stack_event *run = &list[next];
		const uint64_t target = place.address + run[1].first;
		const uint64_t time =
			needs_times ? within_subinterval(follower, extents[next].time) : 0;
		const bool is_call = kind_is_call(run->kind);
		const bool is_linked = run->resumes && list[run->resumes - 1].end < end;
		struct placed_function function = { 0 };
		bool is_brief;

		if (!activation_covers(top, place.address, &extents[next]) || run->detail ||
		    (needs_times && !extents[next].time))
			break;
		is_brief = shortest && is_linked &&
			   time_of_return(follower, events, run) - time < shortest;
		if (is_call && !is_brief)
			function = function_at(follower->cache, place.file, place.site, target);
		if (is_call ? !stack_can_call(stack, function)
			    : run->kind != KIND_RETURN ||
				      !stack_can_return(stack, top, place.site, target))
			break;
		if (next + RUNS_AHEAD < events->list.count) {
			__builtin_prefetch(function_slot(follower->cache, place.site,
							 place.address + run[RUNS_AHEAD].first));
			__builtin_prefetch(events->flow->edges +
					   extents[next + RUNS_AHEAD].end_edge);
		}
		amounts_add(&top->self, count_run(follower, stack, run->end - settled, time, true));
		settled = run->end;
		if (is_call && !is_brief) {
			top = stack_call(stack, top, place.site, place.address + run->after, target,
					 function);
			follower->linked_until =
				max64(follower->linked_until, is_linked ? run->resumes : 0);
			continue;
		}
		if (is_brief) {
			next = run->resumes - 1;
			count_run(follower, stack, list[next].end - settled,
				  time_of_return(follower, events, run), true);
			settled = list[next].end;
		} else {
			top = stack_return(stack, top);
		}
		/* No surprise comes before a linked call has returned, so its landings are of no
		 * use. */
		if (next + 1 >= follower->linked_until)
			stack_add_landing(stack, place.address + list[next + 1].first);
	}
	follower->settled = settled;
	return next;
}
