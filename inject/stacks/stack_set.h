/*
 * The stacks of all threads. A set can save how it was before a stretch of trace, so that another
 * thread can follow that stretch again on a copy.
 */
#ifndef INJECT_STACKS_STACK_SET_H
#define INJECT_STACKS_STACK_SET_H

#include "inject/stacks/scheduling.h"
#include "inject/stacks/stack.h"

/* A stack's key is its thread's ID, or the CPU's number with the first of these. */
#define KEY_BY_CPU BIT64(32)
#define KEY_OF_GUEST BIT64(33)

/* Zeros and the first two make an empty one. */
struct stack_set {
	const struct output *output;
	struct names *names;
	struct table by_thread;
	uint64_t epoch;	       /* it rises when trace is lost, as any thread may have run in that */
	uint64_t instructions; /* that the filters have kept; the clock, if the trace has none */
	uint64_t created;
	size_t kept; /* by the last search for stacks to free */

	/* A copy has none of these. */
	struct scheduling scheduling;
	VEC(struct lost_stretch *) losses; /* see losses.h */
	uint64_t turn_since, turn_until;   /* the times of the trace that has its turn */
	uint64_t loss_count;		   /* ever */
	uint64_t doubts; /* a stack that has another number may have changed in one of those */
	struct table processes; /* see switching.c */

	struct stack_set *start; /* gets each stack before that changes; or NULL */
	size_t saved_frames;	 /* in a start */
	struct buffer answers;	 /* in a start: to all that only the original can tell */
	bool is_copy;
	const uint8_t *next_answer;
};

struct stack_list {
	VEC(struct stack *) list;
};

void stack_set_free(struct stack_set *set);

/* From now on, and until `set->start` is cleared, `start` gets what a copy will need. */
void stack_set_save_to(struct stack_set *set, struct stack_set *start);

/* Call it before the stack changes. What its frames have yet to report is left to the copy. */
void stack_set_save(struct stack_set *set, struct stack *stack);

/* Of a start, which must outlive the copy. */
void stack_set_copy(struct stack_set *copy, const struct stack_set *start);

/* Lets a start serve as its own copy. */
void stack_set_use_up(struct stack_set *start);

static inline bool stack_set_is_copy(const struct stack_set *set)
{
	return set->is_copy;
}

/* The original notes an answer, and a copy is given it at the same point. */
void stack_set_answer(struct stack_set *set, void *answer, size_t size);

/* The same, but that it returns where the answer is. */
const void *stack_set_answer_in_place(struct stack_set *set, const void *answer, size_t size);

/* After a replay, reports what the original has not kept track of. */
void stack_set_hand_over(struct stack_set *set, struct batch *batch);

/* Learns from a record. */
void stack_set_add_record(struct stack_set *set, const struct entry *entry);

/* The stack in use at a site. It reports to `batch`, which may be NULL. */
struct stack *stack_set_at(struct stack_set *set, const struct site *site, uint32_t cpu,
			   struct batch *batch) NEVER_NULL;

/* The thread's name. */
uint32_t stack_set_thread_label(struct stack_set *set, uint32_t tid, uint64_t time);

/* At the end of --time, in trace that goes on: the threads that are paused have waited so long. */
void stack_set_wait_until(struct stack_set *set, uint64_t time, struct batch *batch);

/* Takes out the stacks of threads that had exited by the view, whose earlier trace is done with. */
void stack_set_take_exited(struct stack_set *set, struct sideband *sideband, struct viewpoint view,
			   struct stack_list *taken);
void stack_set_take_all(struct stack_set *set, struct stack_list *taken);

/* Ends their frames in `batch`, which may be NULL, and frees them. */
void stack_list_end(struct stack_list *stacks, struct batch *batch);

/* Makes `*held` that stack, in place of the one it was. Either may be NULL. */
static inline void stack_hold(struct stack **held, struct stack *stack)
{
	if (*held)
		(*held)->holders--;
	if (stack)
		stack->holders++;
	*held = stack;
}

#endif
