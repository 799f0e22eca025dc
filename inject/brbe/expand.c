#include "inject/brbe/expand.h"

#include "inject/output/branch_types.h"

static struct sample sample_at(const struct brbe_stack *stack, uint64_t address)
{
	const struct origin *origin = &stack->sample->origin;

	return (struct sample){ .mode = brbe_mode_in(stack, address),
				.pid = origin->pid,
				.tid = origin->tid,
				.cpu = origin->cpu,
				.time = origin->time };
}

static void put_branch(const struct brbe_stack *stack, const struct branch *branch,
		       struct output *output)
{
	struct sample sample = sample_at(stack, branch->from ? branch->from : branch->to);

	sample.ip = branch->from;
	sample.address = branch->to;
	sample.period = 1;
	sample.branches = branch;
	sample.branch_count = 1;
	if (type_is_wanted(output->plan, branch_type(branch)))
		batch_put_sample(&output->batch, BRBE_BRANCHES, &sample);
}

static void put_run(const struct brbe_stack *stack, size_t newer, struct output *output,
		    uint64_t *counted)
{
	const struct branch *older = &stack->entries[newer + 1];
	uint64_t length = stack->steps[newer].length;
	struct sample sample = sample_at(stack, older->to);

	sample.period = output->plan->periods[BRBE_INSTRUCTIONS];
	for (uint64_t due = sample.period - *counted; due <= length; due += sample.period) {
		sample.ip = older->to + 4 * (due - 1);
		batch_put_sample(&output->batch, BRBE_INSTRUCTIONS, &sample);
	}
	*counted = (*counted + length) % sample.period;
}

void brbe_expand(const struct brbe_stack *stack, struct output *output, uint64_t *counted)
{
	const uint64_t *periods = output->plan->periods;

	for (size_t i = stack->count; i--;) {
		if (periods[BRBE_INSTRUCTIONS] && stack->is_a64 && i + 1 < stack->count)
			put_run(stack, i, output, counted);
		if (periods[BRBE_BRANCHES])
			put_branch(stack, &stack->entries[i], output);
	}
}
