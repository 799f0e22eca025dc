#include "inject/brbe/stack.h"

#include "inject/input/fragment_lookup.h"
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

struct follower {
	const struct brbe_stack *stack;
	struct sideband *sideband;
	struct code_region region; /* of the last address */
};

static const struct code_region *region_at(struct follower *follower, uint64_t address)
{
	struct code_region *region = &follower->region;

	if (address - region->start >= region->size)
		*region = lookup_in_sample(follower->sideband, follower->stack->sample,
					   brbe_mode_in(follower->stack, address), address);
	return region;
}

static const struct site *site_at(struct follower *follower, uint64_t address)
{
	return address ? region_at(follower, address)->site : NULL;
}

/* Without `perf record -j save_type`, only the code tells an exception from a branch. */
static enum branch_type type_of(struct follower *follower, const struct branch *branch)
{
	enum branch_type type = branch_type(branch);
	const struct code_region *region;

	if (type != TYPE_UNKNOWN)
		return type;
	if (!branch->from)
		return TYPE_EXCEPTION_RETURN;
	region = region_at(follower, branch->from);
	if (!region_has_instruction_at(region, branch->from))
		return TYPE_UNKNOWN;
	type = type_of_code(region, branch->from);
	return type == TYPE_UNKNOWN ? TYPE_IRQ : type;
}

static uint32_t run_length(const struct brbe_stack *stack, size_t index, enum branch_type type)
{
	const struct branch *newer = &stack->entries[index], *older = newer + 1;
	/* Such an exception names the instruction that has yet to run. */
	bool interrupts = type_is_exception(type) && type != TYPE_SYSCALL;

	if (!(stack->sample->origin.event->branch_filter & FILTER_ANY) ||
	    index + 1 >= stack->count || stack->follows_removal[index])
		return 0;
	if (!older->to || newer->from < older->to || newer->from - older->to > MAX_RUN_BYTES)
		return 0;
	return (uint32_t)(newer->from - older->to) / 4 + !interrupts;
}

/* Whether execution can fall through all from `address` up to `end`. Missing code may be any. */
static bool can_fall_through(struct follower *follower, uint64_t address, uint64_t end)
{
	while (address < end) {
		const struct code_region *region = region_at(follower, address);
		uint32_t offset = (uint32_t)(address - region->start);
		uint32_t size = (uint32_t)min64(end - address, region->size - offset);
		const uint8_t *code = region->code ? region_read(region, offset, size) : NULL;

		for (uint32_t at = 0; code && at + 4 <= size; at += 4) {
			uint32_t opcode = a64_opcode_at(code + at);
			enum instruction_kind kind = a64_classify(opcode, false).kind;

			if (a64_is_undefined(opcode) ||
			    (kind_is_branch(kind) && kind != KIND_CONDITIONAL))
				return false;
		}
		address += size;
	}
	return true;
}

/*
 * With user code alone, BRBE records no exceptions. A signal, or the return from its handler, then
 * shows only as two neighbouring entries that no straight run joins.
 */
static bool is_straight(struct follower *follower, size_t index)
{
	const struct brbe_stack *stack = follower->stack;
	const struct site *start = stack->steps[index + 1].to, *end = stack->steps[index].from;

	/* The kernel's patches count as files of their own. */
	if (mode_is_user(start->mode) && file_original(start->file) != file_original(end->file))
		return false;
	return can_fall_through(follower, stack->entries[index + 1].to, stack->entries[index].from);
}

size_t brbe_follow(struct brbe_stack *stack, struct sideband *sideband, bool checks_code)
{
	struct follower follower = { .stack = stack, .sideband = sideband };
	size_t refuted = 0;

	for (size_t i = stack->count; i--;) {
		const struct branch *branch = &stack->entries[i];
		struct brbe_step *step = &stack->steps[i];

		step->from = site_at(&follower, branch->from);
		step->type = type_of(&follower, branch);
		step->length = run_length(stack, i, step->type);
		if (step->length && checks_code && !is_straight(&follower, i)) {
			step->length = 0;
			refuted++;
		}
		step->to = site_at(&follower, branch->to);
	}
	return refuted;
}
