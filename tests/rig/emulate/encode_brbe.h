/*
 * Records a run as `perf record -j any,u` would on a core with BRBE. The counter overflows
 * whenever the buffer is full, so every taken branch of the run is in one stack.
 */
#ifndef TESTS_RIG_EMULATE_ENCODE_BRBE_H
#define TESTS_RIG_EMULATE_ENCODE_BRBE_H

#include "tests/rig/emulate/run.h"
#include "tests/rig/write/brbe_scene.h"

enum brbe_driver {
	BRBE_MERGED,   /* time in the kernel leaves no mark */
	BRBE_PROTOTYPE /* it leaves two half records, and reserved bits hold rubbish */
};

/*
 * Returns "tid ip" lines, as render.h writes them, for the instructions that ran between the
 * first and the last entry of each stack.
 */
const char *run_to_brbe(const struct run *run, enum brbe_driver driver, unsigned depth);

/* The PERF_BR_* type of a kind of branch. */
unsigned run_branch_type(enum run_kind kind);

#endif
