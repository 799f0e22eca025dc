/*
 * Compares the samples of a perf.data with the run that run_to_etm() encoded. Each check fails
 * the test at the first difference, or if a thread's samples end early. It returns the number of
 * samples compared. A thread's samples must be in file order.
 */
#ifndef TESTS_RIG_CHECK_SAMPLES_H
#define TESTS_RIG_CHECK_SAMPLES_H

#include "tests/rig/emulate/run.h"

/* For --itrace=i1i: each of the run's `processes` copies shows every instruction. */
uint64_t check_instructions(const char *path, const struct run *run, unsigned processes);
/* For --itrace=b: every taken branch, with both ends. System calls and gaps are left out. */
uint64_t check_branches(const char *path, const struct run *run, unsigned processes);

#endif
