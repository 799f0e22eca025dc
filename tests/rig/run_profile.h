/* The exact profile of a run, as --format=bolt would write it. */
#ifndef TESTS_RIG_RUN_PROFILE_H
#define TESTS_RIG_RUN_PROFILE_H

#include "tests/rig/run.h"

/*
 * Of the file of one mapping, with its lines in no order. A range also ends with each turn of
 * run_etm.h, if a turn has `turn_steps` and is never cut short by its size.
 */
const char *run_profile(const struct run *run, size_t mapping, uint64_t turn_steps);

#endif
