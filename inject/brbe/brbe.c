#include "inject/brbe/brbe.h"

#include <elf.h>

#include "format/branch.h"
#include "format/sample_view.h"
#include "inject/input/fragment_lookup.h"
#include "inject/output/branch_types.h"

enum {
	MAX_ENTRIES = RECORD_MAX_SIZE / BRANCH_ENTRY_SIZE,
	/* Entries further apart than this are not the ends of one straight run. */
	MAX_RUN_BYTES = 64 << 10,
};

/* What the code tells of an entry. */
struct brbe_step {
	const struct site *from, *to; /* NULL for an address that the user may not see */
	enum branch_type type;
	uint32_t length; /* of the run that leads to it from the older entry; 0 if unknown */
};

struct brbe_stack {
	const struct entry *sample;
	bool is_a64; /* otherwise it may be from any architecture */
	size_t count;
	struct branch entries[MAX_ENTRIES];  /* newest first */
	bool follows_removal[MAX_ENTRIES];   /* the next older entry was removed */
	struct brbe_step steps[MAX_ENTRIES]; /* set by find_steps() */
};

/* Entries of the 2022 prototype have no privilege, and none gives that of its source. */
static enum cpu_mode mode_at(uint64_t address)
{
	return address >> 63 ? MODE_KERNEL : MODE_USER;
}

/* The same, but a guest's if the sample is. */
static enum cpu_mode mode_in(const struct brbe_stack *stack, uint64_t address)
{
	enum cpu_mode mode = mode_at(address);

	if (!mode_is_guest(stack->sample->record.misc & MISC_MODE_MASK))
		return mode;
	return mode == MODE_USER ? MODE_GUEST_USER : MODE_GUEST_KERNEL;
}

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
	return !address || (mode_at(address) == MODE_KERNEL ? admission->kernel : admission->user);
}

static bool admits(const struct admission *admission, const struct branch *branch)
{
	return (admission->filter & FILTER_ANY ||
		admission->filter & filters_for(branch_type(branch))) &&
	       admits_address(admission, branch->from) && admits_address(admission, branch->to);
}

static void derive_type(struct branch *branch, struct sideband *sideband,
			const struct entry *sample)
{
	struct code_region region =
		lookup_in_sample(sideband, sample, mode_at(branch->from), branch->from);

	branch->flags &= ~(BRANCH_TYPE(15) | BRANCH_NEW_TYPE(15));
	branch->flags |= BRANCH_TYPE(type_of_code(&region, branch->from));
}

/* Mends what faulty drivers write. Returns whether it changed anything. */
static bool mend(struct brbe_stack *stack, struct sideband *sideband, struct stats *stats)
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

struct known_code {
	const struct brbe_stack *stack;
	struct sideband *sideband;
	struct batch *batch;	   /* is told which files ran */
	struct code_region region; /* of the last address */
};

static const struct code_region *region_at(struct known_code *known, uint64_t address)
{
	struct code_region *region = &known->region;

	if (address - region->start >= region->size) {
		*region = lookup_in_sample(known->sideband, known->stack->sample,
					   mode_in(known->stack, address), address);
		batch_hit_file(known->batch, ((const struct site *)region->site)->file);
	}
	return region;
}

static const struct site *site_at(struct known_code *known, uint64_t address)
{
	return address ? region_at(known, address)->site : NULL;
}

/* Without `perf record -j save_type`, only the code tells an exception from a branch. */
static enum branch_type type_of(struct known_code *known, const struct branch *branch)
{
	enum branch_type type = branch_type(branch);
	const struct code_region *region;

	if (type != TYPE_UNKNOWN)
		return type;
	if (!branch->from)
		return TYPE_EXCEPTION_RETURN;
	region = region_at(known, branch->from);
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

static bool ends_run(uint32_t opcode)
{
	enum instruction_kind kind;

	if (!a64_is_in_branch_group(opcode))
		return a64_is_undefined(opcode);
	kind = a64_classify(opcode, false).kind;
	return kind_is_branch(kind) && kind != KIND_CONDITIONAL;
}

/* Whether execution can fall through all from `address` up to `end`. Missing code may be any. */
static bool can_fall_through(struct known_code *known, uint64_t address, uint64_t end)
{
	while (address < end) {
		const struct code_region *region = region_at(known, address);
		uint32_t offset = (uint32_t)(address - region->start);
		uint32_t size = (uint32_t)min64(end - address, region->size - offset);
		const uint8_t *code = region->code ? region_read(region, offset, size) : NULL;

		for (uint32_t at = 0; code && at + 4 <= size; at += 4) {
			if (ends_run(a64_opcode_at(code + at)))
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
static bool is_straight(struct known_code *known, size_t index)
{
	const struct brbe_stack *stack = known->stack;
	const struct site *start = stack->steps[index + 1].to, *end = stack->steps[index].from;

	/* The kernel's patches count as files of their own. */
	if (mode_is_user(start->mode) && file_original(start->file) != file_original(end->file))
		return false;
	return can_fall_through(known, stack->entries[index + 1].to, stack->entries[index].from);
}

/* Sets the steps. Returns how many runs were left out because the code rules them out. */
static size_t find_steps(struct brbe_stack *stack, struct sideband *sideband, struct output *output)
{
	struct known_code known = { .stack = stack, .sideband = sideband, .batch = &output->batch };
	bool checks_code = !output->plan->settings->given->no_code_check;
	size_t refuted = 0;

	for (size_t i = stack->count; i--;) {
		const struct branch *branch = &stack->entries[i];
		struct brbe_step *step = &stack->steps[i];

		step->from = site_at(&known, branch->from);
		step->type = type_of(&known, branch);
		step->length = run_length(stack, i, step->type);
		if (step->length && checks_code && !is_straight(&known, i)) {
			step->length = 0;
			refuted++;
		}
		step->to = site_at(&known, branch->to);
	}
	return refuted;
}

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

/* Counts the stack's branches, and the ranges between them. It needs the steps. */
static void count_ranges(const struct brbe_stack *stack, struct batch *batch)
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

static struct sample sample_at(const struct brbe_stack *stack, uint64_t address)
{
	const struct origin *origin = &stack->sample->origin;

	return (struct sample){ .mode = mode_in(stack, address),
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

/* Makes samples of the branches, and of the instructions between them, which need the steps. */
static void expand(const struct brbe_stack *stack, struct output *output, uint64_t *counted)
{
	const uint64_t *periods = output->plan->periods;

	for (size_t i = stack->count; i--;) {
		if (periods[BRBE_INSTRUCTIONS] && stack->is_a64 && i + 1 < stack->count)
			put_run(stack, i, output, counted);
		if (periods[BRBE_BRANCHES])
			put_branch(stack, &stack->entries[i], output);
	}
}

struct brbe {
	struct sideband *sideband;
	struct output *output;
	struct brbe_stack stack;
	struct query when;
	uint64_t instructions; /* since the last sample of them, from stack to stack */
	uint8_t mended[RECORD_MAX_SIZE];
};

struct brbe *brbe_new(struct sideband *sideband, struct output *output)
{
	struct brbe *brbe = xzalloc(sizeof(*brbe));

	brbe->sideband = sideband;
	brbe->output = output;
	return brbe;
}

/* For a recording that has lost its header features. */
static bool is_of_a64_code(struct brbe *brbe, const struct sample_view *view)
{
	struct cursor field = sample_field(view, SAMPLE_IP);
	uint64_t ip = take64(&field);
	const struct site *site =
		lookup_in_sample(brbe->sideband, brbe->stack.sample, mode_at(ip), ip).site;

	return site->file->image && site->file->image->machine == EM_AARCH64;
}

int brbe_take(struct brbe *brbe, struct entry *entry)
{
	const struct plan *plan = brbe->output->plan;
	struct brbe_stack *stack = &brbe->stack;
	struct sample_view view;
	const uint8_t *entries;

	if (sample_view_open(&view, &entry->record, entry->origin.event))
		return -1;
	stack->sample = entry;
	brbe->when = (struct query){ .since = entry->view.time, .view = entry->view };
	brbe->output->batch.when = &brbe->when;
	stack->count = sample_branches(&view, &entries);
	branches_load(stack->entries, entries, stack->count, entry->record.big_endian);
	memset(stack->follows_removal, 0, stack->count * sizeof(*stack->follows_removal));
	stack->is_a64 = !plan->arch_is_unknown || is_of_a64_code(brbe, &view);
	if (stack->is_a64 && !plan->settings->given->keep_brbe &&
	    mend(stack, brbe->sideband, brbe->output->stats)) {
		const struct sample changes = { .branches = stack->entries,
						.branch_count = stack->count };

		entry->record.size = (uint16_t)sample_rewrite(
			&view, entry->origin.event, SAMPLE_BRANCH_STACK, &changes, brbe->mended);
		entry->record.bytes = brbe->mended;
	}
	if (stack->is_a64 && (brbe->output->needs.range_counts || plan->periods[BRBE_INSTRUCTIONS]))
		brbe->output->stats->brbe.runs_refuted +=
			find_steps(stack, brbe->sideband, brbe->output);
	if (brbe->output->needs.range_counts)
		count_ranges(stack, &brbe->output->batch);
	expand(stack, brbe->output, &brbe->instructions);
	return 0;
}
