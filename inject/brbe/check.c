#include "inject/brbe/check.h"

#include "inject/input/fragment_lookup.h"
#include "inject/output/branch_types.h"

/* What an event's branch filter lets through. */
struct admission {
	uint64_t filter;
	bool user, kernel;
};

static struct admission admission_of(const struct event *event)
{
	uint64_t filter = event->branch_filter;

	/* Under VHE, the hypervisor's level is the kernel's. */
	if (filter & (FILTER_USER | FILTER_KERNEL | FILTER_HV))
		return (struct admission){ filter, filter & FILTER_USER,
					   filter & (FILTER_KERNEL | FILTER_HV) };
	return (struct admission){ filter, !(event->flags & ATTR_EXCLUDE_USER),
				   !(event->flags & ATTR_EXCLUDE_KERNEL) };
}

/* The filter bits, other than FILTER_ANY, that ask for the type. */
static uint64_t filters_for(enum branch_type type)
{
	static const uint64_t filters[TYPE_EXTENDED + 1] = {
		[TYPE_UNKNOWN] = UINT64_MAX,
		[TYPE_CONDITIONAL] = FILTER_CONDITIONAL,
		[TYPE_INDIRECT_JUMP] = FILTER_INDIRECT_JUMP,
		[TYPE_CALL] = FILTER_CALL,
		[TYPE_INDIRECT_CALL] = FILTER_INDIRECT_CALL,
	};

	return filters[type] | (type_is_call(type) ? FILTER_ANY_CALL : 0) |
	       (type_is_return(type) ? FILTER_ANY_RETURN : 0);
}

static bool admits_address(const struct admission *admission, uint64_t address)
{
	return !address ||
	       (brbe_mode_at(address) == MODE_KERNEL ? admission->kernel : admission->user);
}

static bool admits(const struct admission *admission, const struct branch *branch)
{
	return admission->filter & (FILTER_ANY | filters_for(branch_type(branch))) &&
	       admits_address(admission, branch->from) && admits_address(admission, branch->to);
}

static void derive_type(struct branch *branch, struct sideband *sideband,
			const struct entry *sample)
{
	struct code_region region =
		lookup_in_sample(sideband, sample, brbe_mode_at(branch->from), branch->from);

	branch->flags &= ~(BRANCH_TYPE(15) | BRANCH_NEW_TYPE(15));
	branch->flags |= BRANCH_TYPE(type_of_code(&region, branch->from));
}

bool brbe_check(struct brbe_stack *stack, struct sideband *sideband, struct stats *stats)
{
	const struct admission admission = admission_of(stack->sample->origin.event);
	size_t kept = 0, count = stack->count;
	bool changed = false;

	stats->brbe.samples++;
	stats->brbe.entries += count;
	for (size_t i = 0; i < count; i++) {
		struct branch branch = stack->entries[i];
		bool has_rubbish = branch.flags & BRANCH_RESERVED_BITS;
		bool is_undefined = branch_type(&branch) == TYPE_EXTENDED &&
				    branch_new_type(&branch) >= NEW_TYPE_COUNT;

		branch.flags &= ~BRANCH_RESERVED_BITS;
		if (is_undefined)
			derive_type(&branch, sideband, stack->sample);
		if (admits(&admission, &branch)) {
			stack->entries[kept++] = branch;
			stats->brbe.reserved_cleared += has_rubbish;
			stats->brbe.types_mended += is_undefined;
			changed |= has_rubbish || is_undefined;
		} else if (kept) {
			stack->follows_removal[kept - 1] = true;
		}
	}
	stack->count = kept;
	stats->brbe.entries_removed += count - kept;
	return changed || kept != count;
}
