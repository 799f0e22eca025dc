/*
 * Applies one source's events to the stacks of its threads. A branch takes effect only when its
 * target is seen, so until then the stack is still that of the last instruction.
 *
 * Where nobody is to be told of a call, it steps over the call and all up to its return. So a
 * follower without a batch is quick, and ends in the same state as one that reports every call.
 *
 * A position is the number of instructions that have run in the source.
 */
#ifndef INJECT_STACKS_FOLLOWER_H
#define INJECT_STACKS_FOLLOWER_H

#include "base/queue.h"
#include "inject/stacks/events.h"
#include "inject/stacks/stack_set.h"

/* A follower's `kind` after a return whose target lies in an undecided gap. */
enum {
	EVENT_UNSEEN_RETURN = EVENT_GAP + 1
};

/* What the filters keep. */
enum kept {
	KEPT_ALL,
	KEPT_SOME,
	KEPT_NONE,
	KEPT_NONE_YET
};

struct follower {
	struct stack_set *set; /* NULL if no stacks are wanted */
	const struct plan *plan;
	bool has_calls, has_times; /* for a format of calls; and it needs their times */
	bool is_dated;
	uint32_t cpu;
	struct sideband *sideband; /* these two are for a target that the trace does not reach */
	struct query fragment;
	struct batch *batch; /* or NULL */
	struct function_cache *cache;

	QUEUE(const struct stack_events *) lists;
	uint64_t origin; /* the position at which the first list starts */
	/* In that list: the event under way, and the instructions that have run or been counted. */
	size_t next;
	uint64_t at, settled;
	struct flow_point block; /* in that event, and not after `at` */
	struct timestamp known;	 /* the time of the last event's end, if the list has that */
	size_t next_timestamp;
	size_t linked_until; /* the returns before that event are within a linked call
			      */
	uint64_t steps;	     /* events that it has not stepped over, as a measure of its work */

	/* Of the last instruction, exception or gap. */
	uint8_t kind, detail;
	uint8_t exception; /* as a label */
	uint64_t return_address;
	const struct site *site; /* or NULL */
	struct stack *stack;

	struct timestamp from, to; /* of the subinterval, with positions */
	enum kept kept;		   /* of the subinterval, at this site */
};

void follower_init(struct follower *follower, struct stack_set *set, uint32_t cpu);

/* The copy uses `set`, which has saved the follower's stack or is a copy of one that has. */
void follower_copy(struct follower *copy, const struct follower *follower, struct stack_set *set);
void follower_free(struct follower *follower);

/* The list must last until it has left the follower's queue. */
void follower_add(struct follower *follower, const struct stack_events *events);

/* Before it goes on, if other sources may have used the set. It reports to `batch`, or to none. */
void follower_take_turn(struct follower *follower, struct batch *batch);

/* For calls: the instructions up to `to` have times between these two. */
void follower_date(struct follower *follower, struct timestamp from, struct timestamp to);

/* Follows the instructions up to that position. */
void follower_run(struct follower *follower, uint64_t position);

/* Follows the exception or gap that comes next, which is at its position. */
void follower_take_mark(struct follower *follower);

/*
 * How many instructions can run before one that may be on a stack which another thread has parked;
 * UINT64_MAX if its lists have none.
 */
uint64_t follower_distance_to_switch(const struct follower *follower);

static inline uint64_t follower_position(const struct follower *follower)
{
	return follower->origin + follower->at;
}

static inline bool follower_is_in_gap(const struct follower *follower)
{
	return follower->kind == EVENT_GAP;
}

#endif
