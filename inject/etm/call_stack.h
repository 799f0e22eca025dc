/* Each thread's calls that have not returned, as far as the trace has shown them. */
#ifndef INJECT_ETM_CALL_STACK_H
#define INJECT_ETM_CALL_STACK_H

#include "decode/isa/instruction.h"
#include "inject/sideband/lookup.h"

enum frame_kind {
	FRAME_CALL,
	FRAME_EXCEPTION,
	FRAME_SIGNAL,
	FRAME_BARRIER, /* the frames below may be out of date */
};

struct frame {
	uint64_t address; /* where it resumes */
	uint8_t kind, mode;
};

/* A call that has returned once, and may do so again if it was one to setjmp. */
struct landing {
	uint64_t address;
	size_t depth;
};

struct call_stack {
	VEC(struct frame) frames;
	VEC(struct landing) landings; /* by depth */
	uint64_t paused_at;	      /* or 0 */
	uint64_t epoch, thread_born, space_born;

	/* If functions are followed too. The rest says what has changed since those last did. */
	struct activations *activations;
	void (*free_activations)(struct activations *activations);
	size_t low_water; /* the fewest frames that it has had */
	size_t dropped;	  /* from the bottom; SIZE_MAX if it has started anew */
	bool was_lost;	  /* that was for lost trace */

	unsigned holders; /* it is not freed while there are any */
	bool was_used;	  /* since the last search for stacks to free */
};

/* All zeros is an empty set. */
struct call_stacks {
	struct table by_thread;
	uint64_t epoch;
	size_t kept; /* by that search */
};

void call_stacks_free(struct call_stacks *stacks);

/* The stack in use at a site. */
struct call_stack *call_stacks_at(struct call_stacks *stacks, const struct site *site,
				  uint32_t cpu) NEVER_NULL;

/* Frees the stacks of threads that had exited by the view, whose earlier trace is all done with. */
void call_stacks_free_exited(struct call_stacks *stacks, struct sideband *sideband,
			     struct viewpoint view);

/* Makes `*held` that stack, in place of the one it was. Either may be NULL. */
static inline void call_stack_hold(struct call_stack **held, struct call_stack *stack)
{
	if (*held)
		(*held)->holders--;
	if (stack)
		stack->holders++;
	*held = stack;
}

/* Any thread may have run in trace that was lost. */
static inline void call_stacks_forget(struct call_stacks *stacks)
{
	stacks->epoch++;
}

void call_stack_push(struct call_stack *stack, enum frame_kind kind, enum cpu_mode mode,
		     uint64_t address);

/* Whether the newest frame is that of a call which returns to `target`. */
static inline bool call_stack_expects(const struct call_stack *stack, uint64_t target)
{
	return stack->frames.count && vec_last(&stack->frames)->kind == FRAME_CALL &&
	       vec_last(&stack->frames)->address == target;
}

/* Applies that return. */
void call_stack_return(struct call_stack *stack);

/* `mode` is that of the branch, and `site` that of its target; or NULL, if that is not known. */
void call_stack_leave(struct call_stack *stack, enum cpu_mode mode, enum instruction_kind kind,
		      const struct site *site, uint64_t target);

/* Applies a taken branch of any kind. */
static inline void call_stack_branch(struct call_stack *stack, const struct site *from,
				     enum instruction_kind kind, uint64_t return_address,
				     const struct site *to, uint64_t target)
{
	if (kind_is_call(kind))
		call_stack_push(stack, FRAME_CALL, from->mode, return_address);
	else if (kind_is_indirect(kind) && (target || kind == KIND_EXCEPTION_RETURN))
		call_stack_leave(stack, from->mode, kind, to, target);
}

/* `mode` is that of the handler. */
void call_stack_end_exception(struct call_stack *stack, enum cpu_mode mode, uint64_t target);

/* The thread is seen again, after a gap or another thread. */
void call_stack_resume(struct call_stack *stack, enum cpu_mode mode, uint64_t address);

/* How many frames lie below the exception that interrupted `address`; all, if there is none. */
size_t call_stack_depth_at(const struct call_stack *stack, uint64_t address);

struct chain_request {
	enum cpu_mode mode;
	uint64_t ip;
	size_t frames;	/* how many of the stack's frames lie below `ip` */
	size_t longest; /* in addresses */
};

/* Writes up to twice `longest` words, and returns their number. */
size_t call_stack_chain(const struct call_stack *stack, const struct chain_request *request,
			uint64_t *chain);

/* Whether that chain leaves out frames for lack of room. */
bool call_stack_is_cut(const struct call_stack *stack, const struct chain_request *request);

#endif
