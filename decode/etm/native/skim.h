/* Counts the instructions of a lap from paths that were taken before, and writes no edges. */
#ifndef DECODE_ETM_NATIVE_SKIM_H
#define DECODE_ETM_NATIVE_SKIM_H

#include "decode/etm/flow/flow.h"
#include "decode/etm/native/course.h"

/*
 * Moves the lap on as lap_run() would, and gives the flow folds for the edges. The limit may be
 * COURSE_BYTES away. Returns whether it could go on with a later limit.
 */
bool skim(struct lap *lap, struct flow *flow, struct paths *paths);

#endif
