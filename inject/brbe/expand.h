/* Makes samples of a stack's branches, and of the instructions between them. */
#ifndef INJECT_BRBE_EXPAND_H
#define INJECT_BRBE_EXPAND_H

#include "inject/brbe/stack.h"
#include "inject/output/output.h"

/*
 * `counted` is the number of instructions since the last sample, from stack to stack. Samples of
 * instructions need the steps.
 */
void brbe_expand(const struct brbe_stack *stack, struct output *output, uint64_t *counted);

#endif
