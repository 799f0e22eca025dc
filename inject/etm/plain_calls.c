#include "inject/etm/plain_calls.h"

#include "inject/etm/activations.h"

enum {
	RUNS_AHEAD = 8
};

/* What the loop needs of the tracker, as a local that the compiler can keep in registers. */
struct follower {
	struct call_stack *stack;
	struct calls *calls;
	const struct site *site;
	struct activation *leaf;
	const struct activation *last; /* that the stack and its activations have room for */
	uint64_t base, settled, time;
	uint64_t earliest, latest; /* times */
	bool is_dated, needs_time;
};

static bool applies(const struct tracker *tracker)
{
	const struct call_stack *stack = tracker->stack;

	return tracker->kept == KEPT_ALL && !tracker->calls->timeline && !stack->dropped &&
	       stack->low_water == stack->frames.count &&
	       stack->activations->list.count == stack->frames.count + 1;
}

static struct follower start(const struct tracker *tracker)
{
	struct activations *thread = tracker->stack->activations;

	return (struct follower){
		.stack = tracker->stack,
		.calls = tracker->calls,
		.site = tracker->site,
		.leaf = vec_last(&thread->list),
		.last = thread->list.items +
			min64(tracker->stack->frames.capacity, thread->list.capacity - 1),
		.base = tracker->base,
		.settled = tracker->settled,
		.time = thread->time,
		.earliest = tracker->subinterval->from.time,
		.latest = tracker->subinterval->to.time,
		.is_dated = tracker->plan->etm_is_dated,
		.needs_time = tracker->plan->etm_is_dated && tracker->needs_time,
	};
}

static void finish(struct tracker *tracker, const struct follower *follower,
		   const struct block_run *last)
{
	struct activations *thread = tracker->stack->activations;
	uint64_t length = follower->settled - tracker->settled;

	tracker->calls->instructions += length;
	thread->kept += length;
	thread->time = max64(follower->time, follower->is_dated ? 0 : tracker->calls->instructions);
	thread->list.count = (size_t)(follower->leaf - thread->list.items) + 1;
	thread->jumps = false;
	tracker->stack->low_water = tracker->stack->frames.count;
	tracker->at.instructions = tracker->settled = follower->settled;
	tracker->at.edges = last->end;
	tracker->next_timestamp = last->timestamp;
}

static inline void settle(struct follower *follower, const struct block_run *run)
{
	struct node *node = &follower->calls->tree.nodes.items[follower->leaf->node];
	uint64_t length = run->instructions - follower->settled, before = follower->time;

	if (follower->needs_time)
		follower->time = max64(
			before, min64(max64(run->time, follower->earliest), follower->latest));
	follower->settled = run->instructions;
	node->instructions += length;
	node->nanoseconds += follower->is_dated ? follower->time - before : length;
}

static inline bool take_call(struct follower *follower, const struct block_run *run)
{
	struct call_tree *tree = &follower->calls->tree;
	struct activation *caller = follower->leaf, *callee = caller + 1;

	if (caller == follower->last)
		return false;
	settle(follower, run);
	call_stack_push(follower->stack, FRAME_CALL, follower->site->mode,
			follower->base + run->after);
	callee->function =
		calls_function_at(follower->calls, follower->site, follower->base + run->target);
	callee->file = follower->site->file;
	callee->is_open = false;
	callee->node = callee->function.label
			       ? tree_child(tree, caller->node, callee->function.label)
			       : caller->node;
	tree->nodes.items[callee->node].calls += !callee->function.is_stub;
	follower->leaf = callee;
	return true;
}

static inline bool take_return(struct follower *follower, const struct block_run *run)
{
	uint64_t target = follower->base + run->target;

	if (!call_stack_expects(follower->stack, target) ||
	    !activation_has(follower->leaf - 1, follower->site, target))
		return false;
	settle(follower, run);
	call_stack_return(follower->stack);
	follower->leaf--;
	return true;
}

static inline bool take_run(struct follower *follower, const struct block_run *run)
{
	const struct placed_function *function = &follower->leaf->function;

	if (!block_run_lies_in(run, function->start - follower->base, function->size) ||
	    (follower->needs_time && !run->time))
		return false;
	if (run->kind == KIND_RETURN)
		return take_return(follower, run);
	return kind_is_call(run->kind) && take_call(follower, run);
}

size_t plain_calls_follow(struct tracker *tracker, size_t next, size_t end)
{
	const struct block_run *runs = tracker->index->runs.items;
	const size_t count = tracker->index->runs.count, first = next;
	struct follower follower;

	if (!applies(tracker))
		return next;
	follower = start(tracker);
	for (; next < count && runs[next].end <= end && take_run(&follower, &runs[next]); next++) {
		const struct block_run *later = &runs[min64(next + RUNS_AHEAD, count - 1)];

		__builtin_prefetch(calls_slot_of(follower.calls, follower.site,
						 follower.base + later->target));
	}
	if (next != first)
		finish(tracker, &follower, &runs[next - 1]);
	return next;
}
