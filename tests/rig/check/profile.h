/* The exact profile of a run. */
#ifndef TESTS_RIG_CHECK_PROFILE_H
#define TESTS_RIG_CHECK_PROFILE_H

#include "tests/rig/emulate/run.h"

/*
 * As --format=bolt would write it for the file of one mapping, with its lines in no order. A range
 * also ends with each turn of encode_etm.h, if a turn has `turn_steps` and is never cut short by
 * its size.
 */
const char *run_profile(const struct run *run, size_t mapping, uint64_t turn_steps);

/* The same for llvm-profgen, with a range for each of the emulator's blocks. */
const char *run_block_profile(const struct run *run, size_t mapping);

/*
 * Lines of `address,count,taken`, as in --format=instructions, for each instruction of that file
 * that ran. A branch has its `taken`, and anything else leaves that empty.
 */
const char *run_instruction_profile(const struct run *run, size_t mapping);

#endif
