/*
 * The functions on a thread's call stack: one for each frame, and the one that runs. They follow
 * the stack's changes, and tell the tree of stacks or the timeline.
 */
#ifndef INJECT_ETM_ACTIVATIONS_H
#define INJECT_ETM_ACTIVATIONS_H

#include "inject/etm/call_stack.h"
#include "inject/output/calls/calls.h"

struct activation {
	struct placed_function function; /* without a label until it has been seen to run */
	const struct code_file *file;
	uint32_t node;
	uint32_t cause; /* the label of the exception that began it, if one did */
	uint64_t since, cause_since;
	uint64_t kept_before, kept_before_cause; /* the thread's `kept` at those times */
	bool is_open;				 /* it is a slice in the making */
};

static inline bool activation_has(const struct activation *activation, const struct site *site,
				  uint64_t address)
{
	return address - activation->function.start < activation->function.size &&
	       activation->file == site->file;
}

struct activations {
	struct calls *calls;
	VEC(struct activation) list;
	bool is_whole; /* the thread was seen to start, so the outermost has no caller */
	bool jumps;    /* its last instruction was a jump */
	uint32_t name, process_name; /* as labels */
	struct track track;
	bool is_named; /* in the timeline */

	uint64_t time;	    /* of its last instruction */
	uint64_t kept;	    /* how many of those the filters have kept */
	uint32_t pause;	    /* the label of the gap that it is in, if any */
	uint32_t exception; /* likewise, for the next frame of an exception */
};

/* Of a stack, which frees them. */
struct activations *activations_of(struct call_stack *stack, struct calls *calls) NEVER_NULL;

struct arrival {
	const struct site *site;
	uint32_t cpu;
	uint64_t address;
	uint64_t time;	     /* for slices */
	uint64_t trace_time; /* for the thread's name */
	bool is_kept;	     /* by the filters, so that a call counts */
};

/* The thread goes on after a gap, an exception or another thread. */
void activations_resume(struct call_stack *stack, const struct arrival *arrival);

/* It goes on after a branch, or has run into another function. */
void activations_arrive(struct call_stack *stack, const struct arrival *arrival);

/* It is not seen for a while. `why` names a slice for that. */
void activations_pause(struct call_stack *stack, const char *why);

#endif
