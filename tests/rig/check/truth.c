#include "tests/rig/check/truth.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tests/rig/a64_asm.h"

struct truth_call {
	uint64_t when; /* in steps; 0 if never */
	size_t depth;  /* before the call */
};

struct truth truth_of(const struct run *run, size_t thread)
{
	if (thread >= run->thread_count)
		rig_fail("the run has no thread %zu", thread);
	return (struct truth){
		.run = run,
		.thread = &run->threads[thread],
		.latest_calls = rig_alloc(run->block_count * sizeof(struct truth_call)),
	};
}

void truth_free(struct truth *truth)
{
	free(truth->stack);
	free(truth->latest_calls);
}

static void push(struct truth *truth, uint64_t address)
{
	*RIG_APPEND(truth->stack, truth->depth) = address;
}

/* A longjmp returns once more from the latest call that had this return address. */
static size_t depth_after_longjmp(const struct truth *truth, uint64_t target)
{
	struct truth_call latest = { 0 };

	for (size_t i = 0; i < truth->run->block_count; i++)
		if (run_block_end(&truth->run->blocks[i]) == target &&
		    truth->latest_calls[i].when > latest.when)
			latest = truth->latest_calls[i];
	if (!latest.when || latest.depth > truth->depth)
		rig_fail("a return to %#" PRIx64 " matches no call", target);
	return latest.depth;
}

static void return_to(struct truth *truth, uint64_t target)
{
	if (truth->depth && truth->stack[truth->depth - 1] == target)
		truth->depth--;
	else
		truth->depth = depth_after_longjmp(truth, target);
}

/* Returns 0 if no handler of the run ever returned. */
static uint64_t signal_restorer(const struct run *run)
{
	for (size_t i = 0; i < run->block_count; i++)
		if (run->blocks[i].syscall == RUN_SYSCALL_SIGRETURN)
			return run->blocks[i].address;
	return 0;
}

static void leave_block(struct truth *truth)
{
	const struct run_block *block = truth->step.block;
	uint64_t end = run_block_end(block);
	bool is_longjmp = block->last_opcode == ASM_BR(30);

	if (block->kind == RUN_CALL || block->kind == RUN_INDIRECT_CALL) {
		truth->latest_calls[block - truth->run->blocks] =
			(struct truth_call){ truth->steps_begun, truth->depth };
		push(truth, end);
	} else if (block->kind == RUN_RETURN || is_longjmp ||
		   block->syscall == RUN_SYSCALL_SIGRETURN) {
		return_to(truth, truth->step.next);
	} else if (block->kind == RUN_SYSCALL && truth->step.next != end) {
		push(truth, end);
		push(truth, signal_restorer(truth->run));
	}
}

static bool enter_next_block(struct truth *truth)
{
	if (truth->steps_begun == truth->thread->step_count)
		return false;
	if (truth->steps_begun)
		leave_block(truth);
	truth->step = run_step_at(truth->run, truth->thread, truth->steps_begun++);
	truth->address = truth->step.block->address;
	return true;
}

bool truth_next_instruction(struct truth *truth)
{
	if (!truth->steps_begun || truth->address + 4 == run_block_end(truth->step.block))
		return enter_next_block(truth);
	truth->address += 4;
	return true;
}

bool truth_next_branch(struct truth *truth, struct truth_branch *branch)
{
	while (truth_next_instruction(truth)) {
		const struct run_block *block = truth->step.block;

		truth->address = run_block_end(block) - 4;
		if (truth->step.taken || block->kind == RUN_SYSCALL) {
			*branch = (struct truth_branch){ truth->address, truth->step.next,
							 block->kind };
			return true;
		}
	}
	return false;
}
