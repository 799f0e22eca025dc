/* Call chains and branch stacks, against what the path had called and taken until then. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rig/check/readback.h"
#include "tests/rig/check/system_match.h"

enum {
	PERIOD = 101,
	MAX_FRAMES = 128,
	MAX_STACKS = 1 << 12,
	BRANCHES = 16,
	EXAMPLES = 3
};

enum verdict {
	RIGHT,
	SHORT,
	WRONG,
	VERDICTS
};

/* A thread's frames in the kernel, as far as the path shows them. The outermost is the first. */
struct shadow_stack {
	struct {
		uint64_t address;
		bool is_exception;
	} frames[MAX_FRAMES];
	unsigned depth;
};

struct chain {
	uint32_t step;
	uint64_t time;
	uint64_t *addresses; /* the sample's own, then the kernel's return addresses */
	size_t count;
};

static void push(struct shadow_stack *stack, uint64_t address, bool is_exception)
{
	if (stack->depth == MAX_FRAMES)
		rig_fail("the kernel's stack is too deep at %#" PRIx64, address);
	stack->frames[stack->depth].address = address;
	stack->frames[stack->depth++].is_exception = is_exception;
}

/* A return that goes elsewhere still ends the last call, as in a new thread or a trampoline. */
static void leave_call(struct shadow_stack *stack, uint64_t target)
{
	unsigned depth = stack->depth;

	for (; depth && !stack->frames[depth - 1].is_exception; depth--) {
		if (stack->frames[depth - 1].address == target) {
			stack->depth = depth - 1;
			return;
		}
	}
	stack->depth -= depth < stack->depth;
}

static void follow(struct shadow_stack *stack, const struct system_step *step)
{
	if (!step->level)
		stack->depth = 0;
	else if (step->exception)
		push(stack, step->next, true);
	else if (system_step_is_call(step))
		push(stack, system_step_end(step), false);
	else if (system_step_kind(step) == RUN_RETURN)
		leave_call(stack, step->next);
	else if (system_step_is_eret(step))
		while (stack->depth && !stack->frames[--stack->depth].is_exception)
			;
}

static struct chain chain_of(const struct rig_sample *sample, uint32_t step)
{
	struct chain chain = { .step = step, .time = sample->time };

	for (size_t i = 1; i < sample->callchain_count && sample->callchain[i] < PERF_CONTEXT_MAX;
	     i++)
		*RIG_APPEND(chain.addresses, chain.count) = sample->callchain[i];
	return chain;
}

static int by_step(const void *a, const void *b)
{
	const struct chain *left = a, *right = b;

	return (left->step > right->step) - (left->step < right->step);
}

/* Every so many decoded instructions give a sample, and their places are known. */
static struct chain *read_chains(const struct system_match *match, size_t *count)
{
	struct readback *output = readback_command(
		rig_format("%s --itrace=i%uig%u -o -", match->command, PERIOD, MAX_FRAMES));
	size_t seen[SYSTEM_CPUS] = { 0 };
	struct chain *chains = NULL;
	struct rig_sample sample;

	while (readback_next_sample(output, &sample)) {
		const struct system_decoded *decoded;
		unsigned cpu = (unsigned)sample.cpu % SYSTEM_CPUS;

		if (!readback_is_instruction(output, &sample))
			continue;
		seen[cpu] += PERIOD;
		if (seen[cpu] > match->decoded_count[cpu] ||
		    (decoded = &match->decoded[cpu][seen[cpu] - 1])->address != sample.ip)
			rig_fail("the sample at %" PRIu64 " ns is out of step", sample.time);
		if (is_kernel_address(sample.ip) && decoded->step != SYSTEM_UNPLACED)
			*RIG_APPEND(chains, *count) = chain_of(&sample, decoded->step);
	}
	readback_close(output);
	if (chains)
		qsort(chains, *count, sizeof(*chains), by_step);
	return chains;
}

static enum verdict judge_chain(const struct chain *chain, const struct shadow_stack *stack)
{
	if (!chain->count || chain->count - 1 > stack->depth)
		return WRONG;
	for (size_t i = 1; i < chain->count; i++)
		if (chain->addresses[i] != stack->frames[stack->depth - i].address)
			return WRONG;
	return chain->count - 1 < stack->depth ? SHORT : RIGHT;
}

static void show_chain(const struct rig_kallsyms *kallsyms, const struct chain *chain,
		       const struct shadow_stack *stack)
{
	printf("# at %" PRIu64 " ns the chain is", chain->time);
	for (size_t i = 0; i < chain->count; i++)
		printf(" %s", rig_kallsyms_describe(kallsyms, chain->addresses[i]));
	printf("\n#   but the callers are");
	for (unsigned i = stack->depth; i--;)
		printf(" %s", rig_kallsyms_describe(kallsyms, stack->frames[i].address));
	putchar('\n');
}

/* Each CPU's idle thread has the ID 0. */
static size_t stack_index(const struct system_step *step)
{
	if (step->tid + SYSTEM_CPUS >= MAX_STACKS)
		rig_fail("the machine has too many threads");
	return step->tid ? step->tid + SYSTEM_CPUS : step->cpu;
}

void system_compare_chains(const struct system_match *match)
{
	struct shadow_stack *stacks = rig_alloc(MAX_STACKS * sizeof(*stacks));
	size_t count = 0, position = 0, verdicts[VERDICTS] = { 0 };
	struct chain *chains = read_chains(match, &count);
	const struct system_step *steps = match->path.steps;

	for (size_t i = 0; i < count; i++) {
		const struct shadow_stack *stack = &stacks[stack_index(&steps[chains[i].step])];
		enum verdict verdict;

		for (; position < chains[i].step; position++)
			follow(&stacks[stack_index(&steps[position])], &steps[position]);
		verdict = judge_chain(&chains[i], stack);
		if (verdicts[verdict]++ < EXAMPLES && verdict != RIGHT)
			show_chain(&match->kallsyms, &chains[i], stack);
		free(chains[i].addresses);
	}
	printf("chains.right %zu\nchains.short %zu\nchains.wrong %zu\n", verdicts[RIGHT],
	       verdicts[SHORT], verdicts[WRONG]);
	free(chains);
	free(stacks);
}

/* The number of steps that had ended by this time. */
static size_t steps_until(const struct system_match *match, uint64_t time)
{
	size_t low = 0, high = match->path.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (system_time(match, match->path.steps[middle].end_ns) <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Moves to the step that this CPU made before. Returns NULL if the trace lacks it. */
static const struct system_step *step_back(const struct system_match *match, size_t *position,
					   int cpu)
{
	while (*position)
		if (match->path.steps[--*position].cpu == cpu)
			return match->traced[*position] ? &match->path.steps[*position] : NULL;
	return NULL;
}

/* The position of the interrupt that took the sample, or 0. */
static size_t find_interrupt(const struct system_match *match, const struct rig_sample *sample)
{
	size_t position = steps_until(match, sample->time);
	const struct system_step *step;

	if (position == match->path.count)
		return 0;
	while ((step = step_back(match, &position, sample->cpu)))
		if (step->exception == EXC_IRQ)
			return step->next == sample->ip ? position : 0;
	return 0;
}

static uint64_t source_of(const struct system_step *step)
{
	return step->exception && step->exception != EXC_CALL ? step->next
							      : system_step_end(step) - 4;
}

static enum verdict judge_stack(const struct system_match *match, const struct rig_sample *sample,
				size_t position)
{
	const struct system_step *after = &match->path.steps[position], *step;
	size_t checked = 0;

	for (; checked < sample->branch_count; after = step) {
		const struct rig_branch *branch = &sample->branches[checked];

		step = step_back(match, &position, sample->cpu);
		if (!step)
			return WRONG;
		if (!system_step_is_taken(step))
			continue;
		if (branch->from != source_of(step) || branch->to != after->address)
			return WRONG;
		checked++;
	}
	return checked ? RIGHT : SHORT;
}

void system_compare_branch_stacks(const struct system_match *match)
{
	struct readback *output =
		readback_command(rig_format("%s --itrace=L%u -o -", match->command, BRANCHES));
	size_t verdicts[VERDICTS] = { 0 }, position;
	struct rig_sample sample;

	while (readback_next_sample(output, &sample)) {
		enum verdict verdict;

		if (readback_is_instruction(output, &sample) ||
		    !(position = find_interrupt(match, &sample)))
			continue;
		verdict = judge_stack(match, &sample, position);
		if (verdicts[verdict]++ < EXAMPLES && verdict != RIGHT)
			printf("# at %" PRIu64 " ns, the branches before %s are %s\n", sample.time,
			       rig_kallsyms_describe(&match->kallsyms, sample.ip),
			       verdict == SHORT ? "missing" : "wrong");
	}
	readback_close(output);
	printf("stacks.right %zu\nstacks.empty %zu\nstacks.wrong %zu\n", verdicts[RIGHT],
	       verdicts[SHORT], verdicts[WRONG]);
}
