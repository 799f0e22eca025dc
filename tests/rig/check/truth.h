/*
 * Replays one thread of a run, by instruction or by branch:
 *
 *	struct truth truth = truth_of(run, 0);
 *
 *	while (truth_next_instruction(&truth))
 *		... truth.address, truth.stack[truth.depth - 1] ...
 *	truth_free(&truth);
 */
#ifndef TESTS_RIG_CHECK_TRUTH_H
#define TESTS_RIG_CHECK_TRUTH_H

#include "tests/rig/emulate/run.h"

struct truth_call;

struct truth {
	uint64_t address; /* of the current instruction */
	/*
	 * The return addresses while it executes, outermost first. A tail call or a PLT stub adds
	 * none. A signal adds two: where the thread was, and then the code that calls sigreturn.
	 */
	uint64_t *stack;
	size_t depth;

	const struct run *run;
	const struct run_thread *thread;
	uint64_t steps_begun;
	struct run_step step;
	struct truth_call *latest_calls; /* by block */
};

struct truth_branch {
	uint64_t from;
	uint64_t to;
	enum run_kind kind;
};

struct truth truth_of(const struct run *run, size_t thread);
void truth_free(struct truth *truth);

/* These return false at the thread's end. */
bool truth_next_instruction(struct truth *truth);
/*
 * Moves to the next taken branch or system call. A system call leads to where the thread goes on
 * in user space, or to 0 if it does not; a user-only trace has a gap there.
 */
bool truth_next_branch(struct truth *truth, struct truth_branch *branch);

#endif
