/*
 * For the formats of calls: which functions run in a stack's frames. The consumer is told when one
 * ends. A stack for call chains has none, and then all of this does nothing.
 */
#ifndef INJECT_STACKS_ACTIVATION_H
#define INJECT_STACKS_ACTIVATION_H

#include "inject/stacks/stack.h"

/* Flags of an activation. */
enum {
	GIVES_WAY = 1 << 0,  /* a stub or trampoline: what it leads to takes its place */
	BINDS = 1 << 1,	     /* and that is the dynamic linker, which gives way too */
	IS_FLAT = 1 << 2,    /* of a frame's first: each tail call takes the place of the last */
	DISPATCHED = 1 << 3, /* an indirect tail call led to it */
	AWAITS_CALL = 1 << 4 /* it has no function yet, and a call leads to that */
};

static inline struct activation *stack_running(const struct stack *stack)
{
	return vec_last(&stack->activations);
}

/* How many activations belong to the frames below that depth. */
static inline size_t activations_below(const struct stack *stack, size_t depth)
{
	size_t count = stack->activations.count;

	while (count && stack->activations.items[count - 1].depth >= depth)
		count--;
	return count;
}

static inline bool activation_has(const struct activation *call, uint64_t address)
{
	return address - call->start < call->size;
}

/* Whether the filters have kept anything of it, so that a timeline has it. */
static inline bool activation_shows(const struct stack *stack, const struct activation *call)
{
	return stack->now.kept.instructions != call->before.instructions ||
	       call->since < stack->now.waited_until;
}

/* Begins those of new frames. They have no function yet. */
void activations_begin(struct stack *stack);

/* Adds one for that label, as of the frame at `depth`, or as a tail call in it. */
struct activation *activations_add(struct stack *stack, size_t depth, uint32_t label) NEVER_NULL;

/* Tells the consumer that it ends at the stack's time. It stays on the stack. */
void activation_report(struct stack *stack, struct activation *call);

/* It is taken to have begun at that point, and to have done nothing itself. */
void activation_restart(struct activation *call, const struct progress *start);

/* These leave `count`. Only the first reports the others. */
void activations_end(struct stack *stack, size_t count);
void activations_drop(struct stack *stack, size_t count);

/* That many frames are about to be forgotten, and all activations have been reported. */
void activations_drop_oldest(struct stack *stack, size_t frames);

/* The top frame's function has left by a return that leads to no caller, as a trampoline does. */
void activations_give_way(struct stack *stack);

/* Hands on what they have done themselves so far. Without a batch, that is dropped. */
void activations_report_self(struct stack *stack, struct batch *batch);

/* The thread goes on after a branch or a pause, or has run into another function. */
void stack_arrive(struct stack *stack, const struct target *target, bool is_kept);

/* What runs from now on does so under these names. */
void stack_rename(struct stack *stack, uint32_t name, uint32_t process_name, struct track track);

/* Sets `is_outermost` of the newest activation. A bucket has only the outermost of each label. */
static inline void activation_find_recursion(struct stack *stack, struct activation *call)
{
	const struct activation *calls = stack->activations.items;
	uint32_t *bucket = &stack->buckets[call->label % LABEL_BUCKETS], older = *bucket;

	while (older > stack->root.first && calls[older - 1].label != call->label)
		older = calls[older - 1].older;
	call->is_outermost = older <= stack->root.first;
	if (!call->is_outermost)
		return;
	call->older = *bucket;
	*bucket = (uint32_t)(call - calls) + 1;
}

static inline void activation_forget(struct stack *stack, const struct activation *call)
{
	if (call->is_outermost)
		stack->buckets[call->label % LABEL_BUCKETS] = call->older;
}

static inline void activation_place(struct activation *call, const struct site *site,
				    struct placed_function function)
{
	call->start = function.start;
	call->size = function.size;
	call->file = site->file;
}

/* Gives the newest activation its function. */
static inline void activation_enter(struct stack *stack, struct activation *call,
				    const struct site *site, struct placed_function function,
				    bool is_counted)
{
	activation_place(call, site, function);
	call->label = function.label;
	call->calls = is_counted && function.role == FUNCTION_PLAIN;
	call->flags = function.role >= FUNCTION_STUB ? GIVES_WAY : 0;
	if (stack->finds_recursion)
		activation_find_recursion(stack, call);
}

/* A call over one instruction, within a function, only primes the CPU's prediction of returns. */
static inline bool is_true_call(uint64_t return_address, uint64_t target,
				struct placed_function function)
{
	return target != return_address + 4 || target == function.start;
}

/* As a new one, in the place after the newest. */
static inline void activation_begin(struct stack *stack, struct activation *call, size_t depth)
{
	call->since = stack->now.time;
	call->before = stack->now.kept;
	call->self = (struct amounts){ 0 };
	call->depth = (uint32_t)depth;
	call->node = 0;
	call->tails = call->flags = call->cause = 0;
	call->is_outermost = false;
	stack->activations.count++;
}

/*
 * Nearly all branches that a stack sees are these two. They are for a stack that has a batch, whose
 * frames all have activations, the newest being `top`. Each returns the newest afterwards.
 */

static inline bool stack_can_call(const struct stack *stack, struct placed_function function)
{
	return stack->frames.count <= stack->room && stack->frames.count < stack->frames.capacity &&
	       stack->activations.count < stack->activations.capacity &&
	       function.role != FUNCTION_GLUE;
}

/* As stack_push() and stack_arrive(), if that is kept. */
static inline struct activation *stack_call(struct stack *stack, struct activation *top,
					    const struct site *site, uint64_t return_address,
					    uint64_t target, struct placed_function function)
{
	activation_begin(stack, top + 1, stack->frames.count);
	stack->frames.items[stack->frames.count++] = (struct frame){ .address = return_address,
								     .kind = FRAME_CALL,
								     .mode = (uint8_t)site->mode };
	activation_enter(stack, top + 1, site, function,
			 is_true_call(return_address, target, function));
	return top + 1;
}

static inline bool stack_can_return(const struct stack *stack, const struct activation *top,
				    const struct site *site, uint64_t target)
{
	const struct frame *frame = stack_top(stack);
	const struct activation *caller = top - top->tails - 1;

	return frame->kind == FRAME_CALL && frame->address == target && target &&
	       activation_has(caller, target) && caller->file == site->file;
}

/* As a return to where the top frame's call leads back, but that it adds no landing. */
static inline struct activation *stack_return(struct stack *stack, struct activation *top)
{
	for (bool is_tail = true; is_tail; top--) {
		is_tail = top->tails;
		stack->batch->output->consumer->add_call(stack->batch, stack, top);
		activation_forget(stack, top);
		stack->activations.count--;
	}
	stack->frames.count--;
	return top;
}

#endif
