#include "tests/rig/check/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tests/rig/check/truth.h"
#include "tests/rig/emulate/encode_etm.h"

struct replay {
	struct truth truth;
	struct truth_branch *branches; /* since the last system call, oldest first */
	size_t branch_count;
	uint64_t restorer; /* the kernel pushes this frame, so no trace shows it */
};

static void step_instruction(struct replay *replay)
{
	struct truth *truth = &replay->truth;
	struct run_step step = truth->step;
	uint64_t address = truth->address;
	size_t depth = truth->depth;

	if (!truth_next_instruction(truth))
		rig_fail("the periods add up to more than the thread ran");
	if (truth->depth == depth + 2)
		replay->restorer = truth->stack[depth + 1];
	if (!step.block || address + 4 != run_block_end(step.block))
		return;
	if (step.block->kind == RUN_SYSCALL)
		replay->branch_count = 0;
	else if (step.taken)
		*RIG_APPEND(replay->branches, replay->branch_count) =
			(struct truth_branch){ address, step.next, step.block->kind };
}

_Noreturn static void fail_at(const struct replay *replay, const struct rig_sample *sample,
			      const char *problem)
{
	rig_fail("thread %d, step %" PRIu64 ", at %#" PRIx64 ": %s", sample->tid,
		 replay->truth.steps_begun, replay->truth.address, problem);
}

static bool is_same_branch(const struct rig_branch *entry, const struct truth_branch *branch)
{
	static const unsigned types[] = {
		[RUN_CONDITIONAL] = PERF_BR_COND,
		[RUN_JUMP] = PERF_BR_UNCOND,
		[RUN_CALL] = PERF_BR_CALL,
		[RUN_INDIRECT_JUMP] = PERF_BR_IND,
		[RUN_INDIRECT_CALL] = PERF_BR_IND_CALL,
		[RUN_RETURN] = PERF_BR_RET,
	};

	return entry->from == branch->from && entry->to == branch->to &&
	       (entry->flags >> RIG_BRANCH_TYPE & 15) == types[branch->kind];
}

/* Returns whether the stack is whole. */
static bool check_stack(const struct replay *replay, const struct rig_sample *sample, size_t depth)
{
	size_t count = replay->branch_count;

	for (size_t i = 0; i < sample->branch_count; i++) {
		const struct rig_branch *entry = &sample->branches[i];

		if (i >= count || i >= depth ||
		    !is_same_branch(entry, &replay->branches[count - 1 - i]))
			fail_at(replay, sample,
				rig_format("branch %zu, %#" PRIx64 " -> %#" PRIx64 ", is wrong", i,
					   entry->from, entry->to));
	}
	return sample->branch_count == depth || sample->branch_count == count;
}

/* Returns whether the chain is whole. */
static bool check_chain(const struct replay *replay, const struct rig_sample *sample, size_t depth)
{
	const uint64_t *chain = sample->callchain;
	size_t left = replay->truth.depth;

	if (!sample->callchain_count)
		return false;
	if (sample->callchain_count < 2 || sample->callchain_count > depth + 1 ||
	    chain[0] != PERF_CONTEXT_USER || chain[1] != sample->ip)
		fail_at(replay, sample, "the chain has the wrong start or length");
	for (size_t i = 2; i < sample->callchain_count; i++) {
		if (left && replay->truth.stack[left - 1] == replay->restorer)
			left--;
		if (!left || chain[i] != replay->truth.stack[--left])
			fail_at(replay, sample,
				rig_format("frame %zu, %#" PRIx64 ", is wrong", i - 1, chain[i]));
	}
	return !left || sample->callchain_count == depth + 1;
}

static void advance_to(struct replay *replay, const struct rig_sample *sample)
{
	for (uint64_t i = 0; i < sample->period; i++)
		step_instruction(replay);
	if (sample->ip != replay->truth.address)
		fail_at(replay, sample, rig_format("the sample is at %#" PRIx64, sample->ip));
}

struct history_totals check_histories(const char *path, const struct run *run, unsigned processes,
				      size_t depth)
{
	size_t count = processes * run->thread_count;
	struct replay *replays = rig_alloc(count * sizeof(*replays));
	struct readback *file = readback_open(path);
	struct history_totals totals = { 0 };
	struct rig_sample sample;

	for (size_t i = 0; i < count; i++)
		replays[i].truth = truth_of(run, i % run->thread_count);
	for (; readback_next_sample(file, &sample); totals.samples++) {
		size_t index = sample.tid - RUN_FIRST_PID;

		if (index >= count)
			rig_fail("a sample has the unknown thread %d", sample.tid);
		advance_to(&replays[index], &sample);
		totals.instructions += sample.period;
		totals.whole_stacks += check_stack(&replays[index], &sample, depth);
		totals.whole_chains += check_chain(&replays[index], &sample, depth);
	}
	for (size_t i = 0; i < count; i++) {
		truth_free(&replays[i].truth);
		free(replays[i].branches);
	}
	free(replays);
	readback_close(file);
	return totals;
}
