#include "tests/rig/check/samples.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tests/rig/check/truth.h"
#include "tests/rig/emulate/encode_etm.h"

/* Advances to what the next sample must show. Returns false at the thread's end. */
typedef bool expect_next(struct truth *truth, struct truth_branch *expected);

static bool next_instruction(struct truth *truth, struct truth_branch *expected)
{
	bool exists = truth_next_instruction(truth);

	*expected = (struct truth_branch){ .from = truth->address };
	return exists;
}

static bool next_branch(struct truth *truth, struct truth_branch *expected)
{
	while (truth_next_branch(truth, expected))
		if (expected->kind != RUN_SYSCALL)
			return true;
	return false;
}

static void compare_sample(struct truth *truth, const struct rig_sample *sample, expect_next *next)
{
	struct truth_branch expected;

	if (!next(truth, &expected))
		rig_fail("thread %d has a sample at %#" PRIx64 " after its end", sample->tid,
			 sample->ip);
	if (sample->ip != expected.from || (expected.to && sample->addr != expected.to))
		rig_fail("thread %d, step %" PRIu64 ": the sample has %#" PRIx64 " -> %#" PRIx64
			 ", the run %#" PRIx64 " -> %#" PRIx64,
			 sample->tid, truth->steps_begun, sample->ip, sample->addr, expected.from,
			 expected.to);
}

static uint64_t compare_samples(const char *path, struct truth *truths, size_t count,
				expect_next *next)
{
	struct readback *file = readback_open(path);
	struct rig_sample sample;
	uint64_t compared = 0;

	while (readback_next_sample(file, &sample)) {
		size_t index = sample.tid - RUN_FIRST_PID;

		if (next == next_branch && (!sample.ip || !sample.addr))
			continue;
		if (index >= count)
			rig_fail("a sample has the unknown thread %d", sample.tid);
		compare_sample(&truths[index], &sample, next);
		compared++;
	}
	readback_close(file);
	return compared;
}

static uint64_t check(const char *path, const struct run *run, unsigned processes,
		      expect_next *next)
{
	size_t count = processes * run->thread_count;
	struct truth *truths = rig_alloc(count * sizeof(*truths));
	struct truth_branch missing;

	for (size_t i = 0; i < count; i++)
		truths[i] = truth_of(run, i % run->thread_count);

	uint64_t compared = compare_samples(path, truths, count, next);

	for (size_t i = 0; i < count; i++) {
		if (next(&truths[i], &missing))
			rig_fail("the samples of thread %zu end at step %" PRIu64 " of %" PRIu64,
				 RUN_FIRST_PID + i, truths[i].steps_begun,
				 truths[i].thread->step_count);
		truth_free(&truths[i]);
	}
	free(truths);
	return compared;
}

uint64_t check_instructions(const char *path, const struct run *run, unsigned processes)
{
	return check(path, run, processes, next_instruction);
}

uint64_t check_branches(const char *path, const struct run *run, unsigned processes)
{
	return check(path, run, processes, next_branch);
}
