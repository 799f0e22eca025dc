/*
 * Compares the branch stacks and call chains of a perf.data with the run that run_to_etm()
 * encoded. Periods must add up to each thread's instructions, as with `i1i`, with `l`, or in a
 * per-thread recording. A history may stop short, but anything wrong in it fails the test.
 */
#ifndef TESTS_RIG_CHECK_HISTORY_H
#define TESTS_RIG_CHECK_HISTORY_H

#include "tests/rig/emulate/run.h"

struct history_totals {
	uint64_t samples;
	uint64_t instructions;
	/* Those that go back as far as the depth allows: to a system call, or to the entry point.
	 */
	uint64_t whole_stacks;
	uint64_t whole_chains;
};

/* The depth is the number given to `l` and `g`. */
struct history_totals check_histories(const char *path, const struct run *run, unsigned processes,
				      size_t depth);

#endif
