#include "inject/brbe/count.h"

#include "inject/input/fragment_lookup.h"
#include "inject/output/branch_types.h"

struct counter {
	const struct brbe_stack *stack;
	struct sideband *sideband;
	struct code_region region; /* of the last address */
};

/* The kernel gives 0 for an address that the user may not see. */
static const struct site *site_at(struct counter *counter, uint64_t address)
{
	struct code_region *region = &counter->region;

	if (address && address - region->start >= region->size)
		*region = lookup_in_sample(counter->sideband, counter->stack->sample,
					   brbe_mode_in(counter->stack, address), address);
	return address ? region->site : NULL;
}

/* Without `perf record -j save_type`, only the code tells an exception from a branch. */
static enum branch_type type_of(struct counter *counter, const struct branch *branch)
{
	enum branch_type type = branch_type(branch);

	if (type != TYPE_UNKNOWN)
		return type;
	if (!site_at(counter, branch->from))
		return TYPE_EXCEPTION_RETURN;
	if (!region_has_instruction_at(&counter->region, branch->from))
		return TYPE_UNKNOWN;
	type = type_of_code(&counter->region, branch->from);
	return type == TYPE_UNKNOWN ? TYPE_IRQ : type;
}

static void count_entry(struct counter *counter, size_t index, enum branch_type type,
			enum branch_type older_type, struct batch *batch)
{
	const struct brbe_stack *stack = counter->stack;
	const struct branch *branch = &stack->entries[index];
	uint64_t length = brbe_run_length(stack, index, type);
	const struct site *start = length ? site_at(counter, branch[1].to) : NULL;
	const struct site *site = site_at(counter, branch->from);
	struct range range = { .last = branch->from, .target = branch->to };

	if (type_is_branch(type))
		range.flags = RANGE_BRANCHES |
			      (branch->flags & BRANCH_MISPREDICTED ? RANGE_MISPREDICTED : 0);
	if (start && site && start->file == site->file && start->bias == site->bias) {
		range.first = branch[1].to;
		range.last = range.first + 4 * (length - 1);
		range.instructions = (uint32_t)length;
		range.flags |=
			RANGE_RAN | (type_is_function_return(older_type) ? RANGE_AFTER_RETURN : 0);
	}
	if (range.flags)
		range_counts_add_between(&batch->range_counts, range, site,
					 site_at(counter, branch->to));
}

void brbe_count(const struct brbe_stack *stack, struct sideband *sideband, struct batch *batch)
{
	const struct origin *origin = &stack->sample->origin;
	const struct sample place = {
		.pid = origin->pid, .tid = origin->tid, .cpu = origin->cpu, .time = origin->time
	};
	struct counter counter = { .stack = stack, .sideband = sideband };
	enum branch_type older_type = TYPE_UNKNOWN;

	if (!stack->is_a64 || !batch_keeps(batch, &place))
		return;
	for (size_t i = stack->count; i--;) {
		enum branch_type type = type_of(&counter, &stack->entries[i]);

		count_entry(&counter, i, type, older_type, batch);
		older_type = type;
	}
}
