#ifndef INJECT_BRBE_COUNT_H
#define INJECT_BRBE_COUNT_H

#include "inject/brbe/stack.h"
#include "inject/output/output.h"

/* Counts the stack's branches, and the ranges between them. It needs the steps. */
void brbe_count(const struct brbe_stack *stack, struct batch *batch);

#endif
