/*
 * Frames that leave a thread, and come back to it or to another: those of goroutines and fibers,
 * and those that a forked child begins with.
 *
 * That takes all threads of a process, so only the set that is stitched decides. A copy is given
 * the same answers.
 */
#ifndef INJECT_STACKS_SWITCHING_H
#define INJECT_STACKS_SWITCHING_H

#include "inject/stacks/parked.h"

#define NO_OWN_FRAME SIZE_MAX

/*
 * Applies a branch before which SP was loaded. `own` says how many of the stack's frames it would
 * end if it led back to one of them. If it does, that is left to the caller, and this is false.
 */
bool switching_jump(struct stack *stack, uint64_t after, const struct target *target, size_t own);

/* Before a call that is made on another stack, by a function that never comes back. */
void switching_leave_for_good(struct stack *stack);

/* A task's first function returns. False if that does not lead to a parked stack. */
bool switching_resume_parked(struct stack *stack, const struct target *target);

/* These two are for a barrier that is left for the target, and the second comes after that. */
bool switching_has_fit(struct stack *stack, const struct target *target, enum fit fit);
void switching_narrow(struct stack *stack, const struct target *target, enum fit fit);

/* A return has shown the frames to be wrong. They may be those of a stack that still waits. */
void switching_doubt(struct stack *stack);

/* The thread is at its program's entry point. */
void switching_start_program(struct stack *stack);

/* Before a system call that may start a child, which then goes on at the target. */
void switching_may_fork(struct stack *stack, const struct target *target);

/* A thread that began during the recording runs its first user code. */
void switching_start_child(struct stack *stack, const struct target *target);

/* For the thread that stitches. */
void switching_free(struct stack *stack);

#endif
