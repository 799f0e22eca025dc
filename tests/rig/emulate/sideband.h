/* The side band of a run, for recordings that sample it: all that it maps and starts, at once. */
#ifndef TESTS_RIG_EMULATE_SIDEBAND_H
#define TESTS_RIG_EMULATE_SIDEBAND_H

#include "tests/rig/emulate/encode_etm.h"

/* Makes a thread of one copy of the run current, under the IDs that encode_etm.h gives it. */
void run_process_enter(struct scene *scene, const struct run *run, unsigned copy, size_t thread);
/* Records the copy's exec, mappings and threads. */
void run_process_start(struct scene *scene, const struct run *run, unsigned copy);
/* Records the exits of its threads. */
void run_process_end(struct scene *scene, const struct run *run, unsigned copy);

#endif
