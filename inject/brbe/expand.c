#include "inject/brbe/expand.h"

#include "inject/output/branch_types.h"

enum {
	/* Entries further apart than this are not the ends of one straight run. */
	MAX_RUN_BYTES = 64 << 10
};

static struct sample sample_at(const struct brbe_stack *stack, uint64_t address)
{
	const struct origin *origin = &stack->sample->origin;
	enum cpu_mode mode = brbe_mode_at(address);

	if (mode_is_guest(stack->sample->record.misc & MISC_MODE_MASK))
		mode = mode == MODE_USER ? MODE_GUEST_USER : MODE_GUEST_KERNEL;
	return (struct sample){ .mode = mode,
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

/* How many instructions ran from the target of one entry to the source of the next. */
static uint64_t run_length(const struct branch *older, const struct branch *newer)
{
	enum branch_type type = branch_type(newer);
	/* Such an exception names the instruction that has yet to run. */
	bool interrupts = type_is_exception(type) && type != TYPE_SYSCALL;

	if (!older->to || newer->from < older->to || newer->from - older->to > MAX_RUN_BYTES)
		return 0;
	return (newer->from - older->to) / 4 + !interrupts;
}

static void put_run(const struct brbe_stack *stack, size_t newer, struct output *output,
		    uint64_t *counted)
{
	const struct branch *older = &stack->entries[newer + 1];
	uint64_t length = run_length(older, &stack->entries[newer]);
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
	bool has_runs = periods[BRBE_INSTRUCTIONS] && stack->is_a64 &&
			stack->sample->origin.event->branch_filter & FILTER_ANY;

	for (size_t i = stack->count; i--;) {
		if (has_runs && i + 1 < stack->count && !stack->follows_removal[i])
			put_run(stack, i, output, counted);
		if (periods[BRBE_BRANCHES])
			put_branch(stack, &stack->entries[i], output);
	}
}
