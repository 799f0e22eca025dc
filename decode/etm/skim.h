/* Counts the instructions of a lap from paths that were taken before, and writes no edges. */
#ifndef DECODE_ETM_SKIM_H
#define DECODE_ETM_SKIM_H

#include "decode/etm/course.h"
#include "decode/etm/flow.h"

/*
 * Moves the lap on as lap_run() would, and gives the flow folds for the edges. The limit may be
 * COURSE_BYTES away. Returns whether it could go on with a later limit.
 */
bool skim(struct lap *lap, struct flow *flow, struct paths *paths);

#endif
