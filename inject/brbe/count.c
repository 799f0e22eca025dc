#include "inject/brbe/count.h"

#include "inject/output/branch_types.h"

static void count_entry(const struct brbe_stack *stack, size_t index, struct batch *batch)
{
	const struct branch *branch = &stack->entries[index];
	const struct brbe_step *step = &stack->steps[index], *older = step + 1;
	struct range range = { .last = branch->from, .target = branch->to };

	if (type_is_branch(step->type))
		range.flags = RANGE_BRANCHES |
			      (branch->flags & BRANCH_MISPREDICTED ? RANGE_MISPREDICTED : 0);
	if (step->length && older->to->file == step->from->file &&
	    older->to->bias == step->from->bias) {
		range.first = branch[1].to;
		range.last = range.first + 4 * (uint64_t)(step->length - 1);
		range.instructions = step->length;
		range.flags |=
			RANGE_RAN | (type_is_function_return(older->type) ? RANGE_AFTER_RETURN : 0);
	}
	if (!range.flags)
		return;
	range.flags |= RANGE_FROM_BRBE;
	range_counts_add_between(&batch->range_counts, range, step->from, step->to);
}

void brbe_count(const struct brbe_stack *stack, struct batch *batch)
{
	const struct origin *origin = &stack->sample->origin;
	const struct sample place = {
		.pid = origin->pid, .tid = origin->tid, .cpu = origin->cpu, .time = origin->time
	};

	if (!stack->is_a64 || !batch_keeps(batch, &place))
		return;
	for (size_t i = stack->count; i--;)
		count_entry(stack, i, batch);
}
