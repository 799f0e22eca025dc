/*
 * The stacks of all threads. A set can save how it was before a stretch of trace, so that another
 * thread can follow that stretch again on a copy.
 */
#ifndef INJECT_STACKS_STACK_SET_H
#define INJECT_STACKS_STACK_SET_H

#include "inject/stacks/stack.h"

/* Zeros and `output` make an empty one. */
struct stack_set {
	const struct output *output;
	struct table by_thread;
	uint64_t epoch;	       /* it rises when trace is lost, as any thread may have run in that */
	uint64_t instructions; /* that the filters have kept; the clock, if the trace has none */
	uint64_t created;
	size_t kept; /* by the last search for stacks to free */

	struct stack_set *start;     /* gets each stack before that changes; or NULL */
	size_t saved_frames;	     /* in a start */
	VEC(uint32_t) thread_labels; /* in a start: all that were asked for since */
	const uint32_t *next_label;  /* in a copy: among those */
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

/* After a replay, reports what the original has not kept track of. */
void stack_set_report_self(struct stack_set *set, struct batch *batch);

/* The stack in use at a site. It reports to `batch`, which may be NULL. */
struct stack *stack_set_at(struct stack_set *set, const struct site *site, uint32_t cpu,
			   struct batch *batch) NEVER_NULL;

/* The thread's name. A copy gives the answers that its original gave. */
uint32_t stack_set_thread_label(struct stack_set *set, uint32_t tid, uint64_t time);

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
