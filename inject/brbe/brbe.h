/* The branch stacks that BRBE recorded: mends them, counts their ranges, and makes samples. */
#ifndef INJECT_BRBE_BRBE_H
#define INJECT_BRBE_BRBE_H

#include "inject/input/entry.h"
#include "inject/output/output.h"
#include "inject/sideband/sideband.h"

struct brbe;

/* Release it with free(). */
struct brbe *brbe_new(struct sideband *sideband, struct output *output) NEVER_NULL;

/* If the stack needs mending, points the entry at a copy that lasts until the next call. */
MUST_CHECK int brbe_take(struct brbe *brbe, struct entry *entry);

#endif
