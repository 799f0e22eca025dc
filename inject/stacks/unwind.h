/* The rules by which returns, jumps, exceptions and gaps move a stack's frames. */
#ifndef INJECT_STACKS_UNWIND_H
#define INJECT_STACKS_UNWIND_H

#include "inject/stacks/stack.h"

/* An indirect branch that is no call. */
struct departure {
	enum cpu_mode mode;
	enum instruction_kind kind;
	uint64_t after; /* the address that follows it */
	bool loads_sp;
	bool is_tail_call; /* a jump that is known to lead to where a function starts */
};

void stack_leave(struct stack *stack, const struct departure *branch, const struct target *target);

/* The top frame has returned, and `target` is soon after where that led. */
void stack_leave_unseen(struct stack *stack, const struct target *target);

/* `mode` is that of the handler. */
void stack_end_exception(struct stack *stack, enum cpu_mode mode, const struct target *target);

/* When a thread is seen again. Only the formats of calls need it. */
struct waking {
	uint64_t time;
	bool is_kept;	  /* by the filters other than --time */
	uint64_t out, in; /* as in a pause, if they differ */
};

/* The thread goes on where it was, or at another level. */
void stack_wake(struct stack *stack, const struct waking *waking);

/* The thread goes on after a gap, or after another thread. */
void stack_resume(struct stack *stack, const struct target *target, const struct waking *waking);

/* The frames above this depth are those that a branch can lead back to. */
size_t stack_search_limit(const struct stack *stack);

#endif
