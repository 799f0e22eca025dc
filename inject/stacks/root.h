/*
 * For the formats of calls: the callers of the oldest function that the trace has shown, which only
 * later returns can prove. They have been running since that function was first seen.
 *
 * The frames have been changed when these are called, unless it says otherwise.
 */
#ifndef INJECT_STACKS_ROOT_H
#define INJECT_STACKS_ROOT_H

#include "inject/stacks/activation.h"

enum {
	MAX_DRAWN_CALLERS = 200 /* that a timeline leaves room for around a root */
};

/* For the floor, whose first activation has that index. */
void root_open(struct stack *stack, size_t first);

/* Reports all activations that have not been reported. They stay on the stack. */
void root_close_all(struct stack *stack);

/* After that, those from the floor on go on from now. */
void root_reopen(struct stack *stack);

/* Before a barrier is pushed. */
void root_hide(struct stack *stack, bool may_last);

/* These are for stack_return_to(), stack_prove_caller() and stack_restore_frames(). */
void root_prove_hidden(struct stack *stack);
void root_prove_caller(struct stack *stack, uint32_t label);
void root_restore(struct stack *stack, const struct saved_frame *frames, size_t count);

/* Counts a pause, which ends at its `until`, for the functions that have lasted through it. */
void root_add_pause(struct stack *stack, struct pause pause);

/* The copy is to report all that the stack has not. */
void root_leave_to_copy(struct stack *stack, struct stack *copy);

/* It has done its share, and another will go on from here. */
void root_hand_over(struct stack *copy, struct batch *batch);

/* Where a pending root gathers its reports. */
struct ledger *root_ledger(struct root *root) NEVER_NULL;

/* How much of the time between the two lies in the windows of --time. */
uint64_t time_in_windows(const struct output *output, uint64_t since, uint64_t until);

#endif
