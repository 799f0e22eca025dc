#include "inject/brbe/stack.h"

#include "inject/output/branch_types.h"

enum {
	/* Entries further apart than this are not the ends of one straight run. */
	MAX_RUN_BYTES = 64 << 10
};

enum cpu_mode brbe_mode_in(const struct brbe_stack *stack, uint64_t address)
{
	enum cpu_mode mode = brbe_mode_at(address);

	if (!mode_is_guest(stack->sample->record.misc & MISC_MODE_MASK))
		return mode;
	return mode == MODE_USER ? MODE_GUEST_USER : MODE_GUEST_KERNEL;
}

uint64_t brbe_run_length(const struct brbe_stack *stack, size_t index, enum branch_type type)
{
	const struct branch *newer = &stack->entries[index], *older = newer + 1;
	/* Such an exception names the instruction that has yet to run. */
	bool interrupts = type_is_exception(type) && type != TYPE_SYSCALL;

	if (!stack->is_a64 || !(stack->sample->origin.event->branch_filter & FILTER_ANY) ||
	    index + 1 >= stack->count || stack->follows_removal[index])
		return 0;
	if (!older->to || newer->from < older->to || newer->from - older->to > MAX_RUN_BYTES)
		return 0;
	return (newer->from - older->to) / 4 + !interrupts;
}
