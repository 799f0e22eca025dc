/* Mends what faulty BRBE drivers write. */
#ifndef INJECT_BRBE_CHECK_H
#define INJECT_BRBE_CHECK_H

#include "inject/brbe/stack.h"
#include "inject/stats.h"

/* Returns whether it changed anything. */
bool brbe_check(struct brbe_stack *stack, struct sideband *sideband, struct stats *stats);

#endif
