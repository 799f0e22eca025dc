/* Counts the instructions of a lap from paths that were taken before, and writes no edges. */
#ifndef DECODE_ETM_SKIM_H
#define DECODE_ETM_SKIM_H

#include "decode/etm/lap.h"

/* Moves the lap on as lap_run() would, though perhaps not as far. */
void skim(struct lap *lap, struct block_cache *cache);

#endif
