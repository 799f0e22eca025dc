#include "inject/output/calls/nesting.h"

/* Perfetto draws 512 levels. These leave room for MAX_DRAWN_CALLERS, and for some exceptions. */
enum {
	PLAIN_DEPTH = 220,
	MAX_EXTRA_DEPTH = 80,
};

/* The first activation that is not drawn for certain. */
static size_t first_deep(const struct root *root)
{
	return root->first + PLAIN_DEPTH - min64(root->below, PLAIN_DEPTH - 1);
}

/* The `node` of a deep activation is the number of activations up to the last that is drawn. */
static size_t drawn_up_to(const struct stack *stack, size_t count)
{
	return count > first_deep(&stack->root) ? stack->activations.items[count - 1].node : count;
}

static size_t count_extra(const struct stack *stack, size_t count)
{
	size_t extra = 0;

	for (count = drawn_up_to(stack, count); count > first_deep(&stack->root); extra++)
		count = drawn_up_to(stack, count - 1);
	return extra;
}

static bool is_recursion(const struct stack *stack, size_t index)
{
	const struct activation *calls = stack->activations.items;

	for (size_t count = drawn_up_to(stack, index); count > stack->root.first;
	     count = drawn_up_to(stack, count - 1)) {
		if (calls[count - 1].label == calls[index].label)
			return true;
	}
	return false;
}

static bool is_left_out(const struct stack *stack, size_t index)
{
	return is_recursion(stack, index) || count_extra(stack, index) >= MAX_EXTRA_DEPTH - 1;
}

/* Deep down only a function's outermost call is drawn, and one mark for each stretch of others. */
static void judge_deep(const struct stack *stack, size_t count)
{
	struct activation *calls = stack->activations.items;
	const size_t first = first_deep(&stack->root);
	size_t next = count;

	while (next > first && !calls[next - 1].node)
		next--;
	for (; next < count; next++) {
		size_t drawn = drawn_up_to(stack, next);
		bool is_marked = drawn > first && (drawn < next || is_left_out(stack, next - 1));

		calls[next].node =
			(uint32_t)(is_marked && is_left_out(stack, next) ? drawn : next + 1);
	}
}

/* Each depth has two levels, as an exception's slice lies around its handler's. */
static uint32_t level_above(const struct stack *stack, size_t count)
{
	const struct root *root = &stack->root;
	size_t depth = min64(count, first_deep(root)) - root->first;

	if (count > first_deep(root)) {
		judge_deep(stack, count);
		depth += count_extra(stack, count);
	}
	return 2 * (root->level + (uint32_t)depth);
}

struct nesting nesting_of_call(const struct stack *stack, struct activation *call)
{
	const struct root *root = &stack->root;
	const size_t index = (size_t)(call - stack->activations.items);
	struct nesting nesting = { call->label, level_above(stack, index) + 1, call->since,
				   index == root->first || call->cause ||
					   call[-1].since == call->since };

	if (root->callers > MAX_DRAWN_CALLERS && call->since == root->since.time) {
		nesting.begin = root->proved_at;
		nesting.may_tie = true;
	}
	if (index < first_deep(root))
		return nesting;
	judge_deep(stack, index + 1);
	if (is_left_out(stack, index))
		nesting.label = call->node == index + 1 ? LABEL_DEEPER : NO_LABEL;
	return nesting;
}

struct nesting nesting_of_absence(const struct stack *stack, const struct absence *absence)
{
	return (struct nesting){
		absence->label,
		absence->above == ABOVE_NOTHING ? 0 : level_above(stack, absence->above),
		absence->since,
		absence->above != ABOVE_NOTHING &&
			(absence->above == stack->root.first ||
			 stack->activations.items[absence->above - 1].since == absence->since)
	};
}
