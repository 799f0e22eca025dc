#include "inject/stacks/chain.h"

#include "inject/output/branch_types.h"
#include "inject/stacks/unwind.h"

size_t stack_depth_at(const struct stack *stack, uint64_t address)
{
	for (size_t depth = stack_depth(stack), limit = stack_search_limit(stack); depth > limit;
	     depth--) {
		const struct frame *frame = &stack->frames.items[depth];

		if (frame->kind == FRAME_EXCEPTION && frame->address == address)
			return depth - 1;
	}
	return stack_depth(stack);
}

static uint64_t marker_of(enum cpu_mode mode)
{
	if (mode_is_guest(mode))
		return mode_is_user(mode) ? CHAIN_GUEST_USER : CHAIN_GUEST_KERNEL;
	return mode_is_user(mode) ? CHAIN_USER : CHAIN_KERNEL;
}

size_t stack_chain(const struct stack *stack, const struct chain_request *request, uint64_t *chain)
{
	size_t length = 0, oldest = request->depth - min64(request->depth, request->longest - 1);
	enum cpu_mode mode = request->mode;

	chain[length++] = marker_of(mode);
	chain[length++] = request->ip;
	for (size_t depth = request->depth; depth > oldest; depth--) {
		const struct frame *frame = &stack->frames.items[depth];

		if (frame->kind == FRAME_BARRIER)
			break;
		if (frame->mode != mode)
			chain[length++] = marker_of(mode = frame->mode);
		chain[length++] = frame->address;
	}
	return length;
}

bool stack_chain_is_cut(const struct stack *stack, const struct chain_request *request)
{
	if (request->depth < request->longest)
		return false;
	for (size_t i = 0; i < request->longest; i++) {
		if (stack->frames.items[request->depth - i].kind == FRAME_BARRIER)
			return false;
	}
	return true;
}
