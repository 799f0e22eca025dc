/*
 * For the formats of calls: when a follower's instructions ran, whether the filters keep them, and
 * what they amount to. Counts are of the instructions of its first list.
 */
#ifndef INJECT_STACKS_COUNTING_H
#define INJECT_STACKS_COUNTING_H

#include "inject/stacks/activation.h"
#include "inject/stacks/follower.h"

uint64_t counting_search_time(struct follower *follower, uint64_t count);
bool counting_keeps(const struct follower *follower, uint64_t time);

/* The same for the filters other than --time. */
bool counting_keeps_thread(const struct follower *follower);

/* It is due whenever the subinterval or the site changes. */
enum kept counting_judge(const struct follower *follower);
void counting_settle_at_edge(struct follower *follower);

/* How much of the stack's time from `since` on counts, if a window starts or ends about then. */
uint64_t counting_time_at_edge(const struct follower *follower, struct stack *stack,
			       uint64_t since);

/* A gap may lie between those two, and then the clock knows better. */
static inline uint64_t within_subinterval(const struct follower *follower, uint64_t time)
{
	return min64(max64(time, follower->from.time), follower->to.time);
}

static inline uint64_t time_at(struct follower *follower, uint64_t count)
{
	uint64_t time = follower->known.instructions == count && follower->known.time
				? follower->known.time
				: counting_search_time(follower, count);

	return within_subinterval(follower, time);
}

static inline bool keeps_next(struct follower *follower)
{
	return follower->kept == KEPT_ALL ||
	       (follower->kept == KEPT_SOME &&
		counting_keeps(follower, time_at(follower, follower->at + 1)));
}

/* The thread has run `length` instructions, up to that time. Returns what they amount to. */
static inline struct amounts count_run(const struct follower *follower, struct stack *stack,
				       uint64_t length, uint64_t time, bool keeps)
{
	struct amounts amounts = { keeps ? length : 0, keeps ? length : 0 };
	uint64_t before = stack->now.time;

	follower->set->instructions += amounts.instructions;
	stack->now.time = max64(before, follower->is_dated ? time : follower->set->instructions);
	if (follower->is_dated && follower->kept == KEPT_SOME)
		amounts.nanoseconds = counting_time_at_edge(follower, stack, before);
	else if (follower->is_dated && keeps)
		amounts.nanoseconds = stack->now.time - before;
	amounts_add(&stack->now.kept, amounts);
	return amounts;
}

/* The filters treat the instructions up to `end` alike. */
static inline struct amounts count_up_to(struct follower *follower, uint64_t end)
{
	uint64_t length = end - follower->settled, time;

	follower->settled = end;
	if (follower->kept == KEPT_NONE_YET)
		return (struct amounts){ 0 };
	time = follower->has_times ? time_at(follower, end) : 0;
	return count_run(follower, follower->stack, length, time,
			 follower->kept == KEPT_ALL ||
				 (follower->kept == KEPT_SOME && counting_keeps(follower, time)));
}

static inline void settle_up_to(struct follower *follower, uint64_t end)
{
	struct amounts amounts = count_up_to(follower, end);

	if (follower->batch)
		amounts_add(&stack_running(follower->stack)->self, amounts);
}

/* Gives the instructions that have run since the last time to the running function. */
static inline void settle(struct follower *follower)
{
	if (!follower->has_calls || follower->settled == follower->at)
		return;
	if (follower->kept == KEPT_SOME)
		counting_settle_at_edge(follower);
	settle_up_to(follower, follower->at);
}

/* Whether a run of the region at `base` stays in the function. */
static inline bool activation_covers(const struct activation *call, uint64_t base,
				     const struct event_extent *extent)
{
	return activation_has(call, base + extent->lowest) &&
	       activation_has(call, base + extent->highest - 1);
}

#endif
