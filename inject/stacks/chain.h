/* A stack as the call chain of a sample. */
#ifndef INJECT_STACKS_CHAIN_H
#define INJECT_STACKS_CHAIN_H

#include "inject/stacks/stack.h"

/* The depth of the frame that an exception interrupted at `address`; the top's, if none did. */
size_t stack_depth_at(const struct stack *stack, uint64_t address);

struct chain_request {
	enum cpu_mode mode;
	uint64_t ip;
	size_t depth;	/* of the frame that `ip` runs in. At 0 there need be no stack */
	size_t longest; /* in addresses */
};

/* Writes up to twice `longest` words, and returns their number. */
size_t stack_chain(const struct stack *stack, const struct chain_request *request, uint64_t *chain);

/* Whether that chain leaves out frames for lack of room. */
bool stack_chain_is_cut(const struct stack *stack, const struct chain_request *request);

#endif
