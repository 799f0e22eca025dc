#ifndef INJECT_BRBE_COUNT_H
#define INJECT_BRBE_COUNT_H

#include "inject/brbe/stack.h"
#include "inject/output/output.h"

/* Counts the stack's branches, and the ranges between them. */
void brbe_count(const struct brbe_stack *stack, struct sideband *sideband, struct batch *batch);

#endif
