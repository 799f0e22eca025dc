#include "inject/stacks/follower.h"

#include "base/search.h"
#include "inject/stacks/counting.h"
#include "inject/stacks/crossing.h"
#include "inject/stacks/plain_runs.h"

void follower_init(struct follower *follower, struct stack_set *set, uint32_t cpu)
{
	const struct output *output = set->output;

	*follower = (struct follower){
		.set = set,
		.plan = output->plan,
		.has_calls = output->needs.calls,
		.has_times = output->needs.call_times,
		.is_dated = output->plan->etm_is_dated,
		.cpu = cpu,
		.next = 1,
		.kind = EVENT_GAP,
	};
}

void follower_copy(struct follower *copy, const struct follower *follower, struct stack_set *set)
{
	*copy = *follower;
	copy->set = set;
	copy->stack = NULL;
	memset(&copy->lists, 0, sizeof(copy->lists));
	for (size_t i = follower->lists.first; i < follower->lists.count; i++)
		follower_add(copy, follower->lists.items[i]);
	if (follower->stack)
		stack_hold(&copy->stack, table_get(&set->by_thread, follower->stack->key));
}

void follower_free(struct follower *follower)
{
	stack_hold(&follower->stack, NULL);
	vec_free(&follower->lists);
}

void follower_add(struct follower *follower, const struct stack_events *events)
{
	*vec_add(&follower->lists) = events;
}

/* For a run that leaves its function: by a tail call, for a cold part, or by running on. */
static void run_by_blocks(struct follower *follower, const struct stack_events *events,
			  const struct stack_event *run, uint64_t end)
{
	const struct event_place *place = &events->places.items[run->place];
	const struct flow *flow = events->flow;
	const uint32_t first_edge = events->extents.items[follower->next - 1].end_edge;
	struct flow_point *at = &follower->block;

	if (at->edges < first_edge)
		*at = (struct flow_point){ .edges = first_edge, .instructions = run[-1].end };
	while (follower->at < end) {
		const struct block *block = block_at(flow->store, flow->edges[at->edges]);
		const struct activation *top = stack_running(follower->stack);
		uint64_t done = follower->at - at->instructions,
			 last = at->instructions + block->count;
		unsigned shift = block_instruction_size(block) / 2;
		uint64_t address = place->address + block->offset + (done << shift);

		if (done < block->count && !activation_has(top, address)) {
			settle(follower);
			follower->stack->way =
				!done && at->edges > first_edge &&
						edge_is_taken(flow->store,
							      flow->edges[at->edges - 1])
					? BY_JUMP
					: BY_RUNNING_ON;
			follower_enter(follower, place, address);
			top = stack_running(follower->stack);
		}
		if (done < block->count)
			follower->at +=
				min64(((top->size - (address - top->start) - 1) >> shift) + 1,
				      min64(last, end) - follower->at);
		if (follower->at >= last)
			*at = (struct flow_point){ .edges = at->edges + 1, .instructions = last };
	}
}

static inline bool reports_calls(const struct follower *follower)
{
	return follower->has_calls && follower->batch && follower->kept == KEPT_ALL;
}

/* Whether the calls of the list that return before the subinterval's end are of no concern. */
static inline bool can_step_over(const struct follower *follower, const struct stack_events *events)
{
	const struct filter *filter;

	if (reports_calls(follower) ||
	    stack_depth(follower->stack) + events->height > follower->stack->room)
		return false;
	filter = follower->set->output->filter;
	if (!follower->has_calls || !filter || !filter->times.list.count)
		return true;
	/* The windows must treat all that lies within alike, at whichever site. */
	return follower->kept != KEPT_SOME && follower->from.time >= events->earliest &&
	       follower->to.time <= events->latest;
}

/* Puts it at the end of the run before `next`. */
static inline void move_to(struct follower *follower, const struct stack_events *events,
			   size_t next)
{
	follower->next = next;
	follower->at = events->list.items[next - 1].end;
	if (!follower->has_times)
		return;
	follower->known = (struct timestamp){ follower->at, events->extents.items[next - 1].time };
	follower->next_timestamp =
		max64(follower->next_timestamp, events->extents.items[next - 1].timestamp);
}

/* The call has been reached. This goes on to where it returns, or to where its repeats do. */
static inline void step_over(struct follower *follower, const struct stack_events *events,
			     size_t next)
{
	settle(follower);
	move_to(follower, events, next);
	follower->kind = KIND_PLAIN;
	if (follower->has_calls)
		count_up_to(follower, follower->at);
	stack_add_landing(follower->stack, follower->return_address);
}

/* The run has been arrived at. This goes up to `end`, and over its call if that can be done. */
static inline void follow_run(struct follower *follower, const struct stack_events *events,
			      uint64_t end)
{
	const struct stack_event *run = &events->list.items[follower->next];
	const struct event_place *place = &events->places.items[run->place];
	const struct stack_event *list = events->list.items;
	bool stays = !follower->has_calls ||
		     activation_covers(stack_running(follower->stack), place->address,
				       &events->extents.items[follower->next]);

	if (!stays)
		run_by_blocks(follower, events, run, min64(run->end, end));
	if (run->end > end) {
		follower->at = end;
		follower->kind = KIND_PLAIN;
		follower->detail = 0;
		return;
	}
	move_to(follower, events, follower->next + 1);
	follower->kind = run->kind;
	follower->detail = run->detail;
	follower->return_address = place->address + run->after;
	if (!run->resumes || !can_step_over(follower, events))
		return;
	if (run->repeats && stays && list[run->repeats - 1].end < end)
		step_over(follower, events, run->repeats);
	else if (list[run->resumes - 1].end < end)
		step_over(follower, events, run->resumes);
}

static inline void arrive(struct follower *follower, const struct event_place *place,
			  uint64_t address)
{
	if (follower->kind >= KIND_CALL || place->site != follower->site ||
	    (follower->has_calls && !activation_has(stack_running(follower->stack), address)))
		follower_arrive(follower, place, address);
}

static void follow_list(struct follower *follower, const struct stack_events *events, uint64_t end)
{
	while (follower->at < end) {
		const struct stack_event *event = &events->list.items[follower->next];
		const struct event_place *place = &events->places.items[event->place];
		size_t next;

		follower->steps++;
		if (event->kind >= EVENT_EXCEPTION) {
			follower_cross_mark(follower, events);
			continue;
		}
		if (follower->at == event[-1].end)
			arrive(follower, place, place->address + event->first);
		next = reports_calls(follower) ? report_plain_runs(follower, events, end)
					       : follower->next;
		if (next != follower->next)
			move_to(follower, events, next);
		follow_run(follower, events, end);
	}
	settle(follower);
}

static void drop_spent_lists(struct follower *follower)
{
	while (!queue_is_empty(&follower->lists) &&
	       follower->next == (*queue_front(&follower->lists))->list.count) {
		queue_pop(&follower->lists);
		follower->origin += follower->at;
		follower->at = follower->settled = follower->next_timestamp =
			follower->linked_until = 0;
		follower->block = (struct flow_point){ 0 };
		follower->known.time = 0;
		follower->next = 1;
	}
}

void follower_take_mark(struct follower *follower)
{
	drop_spent_lists(follower);
	follower_cross_mark(follower, *queue_front(&follower->lists));
	drop_spent_lists(follower);
}

void follower_run(struct follower *follower, uint64_t position)
{
	while (follower_position(follower) < position) {
		const struct stack_events *events;

		drop_spent_lists(follower);
		events = *queue_front(&follower->lists);
		if (follower->at < vec_last(&events->list)->end)
			follow_list(
				follower, events,
				min64(position - follower->origin, vec_last(&events->list)->end));
		else
			follower_cross_mark(follower, events);
	}
	drop_spent_lists(follower);
}

uint64_t follower_distance_to_switch(const struct follower *follower)
{
	uint64_t at = follower->at, passed = 0;

	if (follower->kind < KIND_COUNT && !kind_is_call(follower->kind) &&
	    follower->detail == RUN_LOADS_SP)
		return 0;
	for (size_t i = follower->lists.first; i < follower->lists.count; i++, at = 0) {
		const struct stack_events *events = follower->lists.items[i];
		size_t next;

		PARTITION(next, events->switches.count, events->switches.items[next] <= at);
		if (next < events->switches.count)
			return passed + events->switches.items[next] - at;
		passed += vec_last(&events->list)->end - at;
	}
	return UINT64_MAX;
}

void follower_take_turn(struct follower *follower, struct batch *batch)
{
	struct stack *stack = follower->stack;

	follower->batch = batch;
	if (follower->has_calls && batch && !batch->worker->functions)
		batch->worker->functions = xzalloc(sizeof(*batch->worker->functions));
	if (follower->has_calls)
		follower->cache = batch ? batch->worker->functions : &follower->set->names->cache;
	if (!stack || follower_is_in_gap(follower))
		return;
	stack->set = follower->set;
	stack->batch = batch;
	stack->was_used = true;
	/* Trace that another CPU lost while the thread ran here was not of this thread. */
	stack->epoch = follower->set->epoch;
	stack->doubts = follower->set->doubts;
	/* Coarse times may have let another CPU use the stack meanwhile. */
	if (!stack->root.is_open || !stack->activations.count)
		activations_begin(stack);
}
