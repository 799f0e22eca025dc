#include "tests/rig/check/callers.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rig/check/agreement.h"
#include "tests/rig/check/calls.h"
#include "tests/rig/check/readback.h"
#include "tests/rig/command.h"
#include "tests/rig/emulate/encode_etm.h"

enum {
	STACK_BITS = 20,
	MAIN_STACK_SIZE = 8 << 20,
	MAX_THREADS = 64,
	MAX_DEPTH = 512,
};

struct frame {
	struct frame *caller; /* or NULL */
	uint64_t address, sp; /* where the caller goes on, and SP at the call */
	bool is_signal, is_faked;
	struct stack *stack;
	struct frame *older; /* that stack's newest before this one */
	const struct run_function *
		*functions; /* that have run in it; NULL for one without a size */
	size_t function_count;
};

struct stack {
	uint64_t key;
	struct frame *newest;
};

struct truth {
	const struct watched_run *watched;
	struct run_functions functions;
	bool is_go;
	void *stacks;
	struct frame *tops[MAX_THREADS];
	struct moment {
		uint64_t time;
		const struct watched_step *step;
		const struct frame *frame;
	} * moments; /* of the steps that the trace has, by time */
	size_t moment_count;
};

static int by_first_word(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static struct stack *stack_at(struct truth *truth, const struct watched_step *step)
{
	uint64_t below_start = truth->watched->steps[1].sp - step->sp;
	uint64_t key = truth->is_go		       ? step->x28
		       : below_start < MAIN_STACK_SIZE ? 0
						       : step->sp >> STACK_BITS;
	struct stack **found = tfind(&key, &truth->stacks, by_first_word);
	struct stack *stack = found ? *found : rig_alloc(sizeof(*stack));

	stack->key = key;
	if (!found)
		tsearch(stack, &truth->stacks, by_first_word);
	return stack;
}

static struct frame *push(struct truth *truth, struct frame *caller, uint64_t address,
			  const struct watched_step *first)
{
	struct frame *frame = rig_keep(rig_alloc(sizeof(*frame)));

	*frame = (struct frame){ .caller = caller,
				 .address = address,
				 .sp = first->sp,
				 .stack = stack_at(truth, first) };
	frame->older = frame->stack->newest;
	return frame->stack->newest = frame;
}

static struct frame *pop(struct frame *frame)
{
	frame->stack->newest = frame->older;
	return frame->caller;
}

static bool has_run(const struct frame *frame, const struct run_function *function)
{
	for (size_t i = 0; i < frame->function_count; i++) {
		if (frame->functions[i] == function)
			return true;
	}
	return false;
}

static void run_in(const struct truth *truth, struct frame *frame, uint64_t address)
{
	const struct run_function *function = run_function_at(&truth->functions, address);

	if (!has_run(frame, function))
		*RIG_APPEND(frame->functions, frame->function_count) = function;
}

static bool is_start(const struct truth *truth, uint64_t address)
{
	const struct run_function *function = run_function_at(&truth->functions, address);

	return function && function->start == address && !function->is_cold;
}

static struct frame *follow_sp(struct truth *truth, struct frame *top, uint64_t target,
			       const struct watched_step *next)
{
	const struct run_function *function = run_function_at(&truth->functions, target);
	struct stack *stack = stack_at(truth, next);

	if (stack != top->stack && !stack->newest)
		return push(truth, NULL, 0, next);
	if (stack != top->stack)
		top = stack->newest;
	/* A function that keeps nothing on the stack has its caller's SP. */
	while (top->caller &&
	       (top->sp < next->sp ||
		(top->sp == next->sp &&
		 (top->address == target || (!is_start(truth, target) && !has_run(top, function) &&
					     has_run(top->caller, function))))))
		top = pop(top);
	return top;
}

static struct frame *follow_goroutine(struct truth *truth, struct frame *top,
				      const struct watched_step *step)
{
	const struct watched_step *next = &truth->watched->steps[step->next];
	const struct run_block *block = watched_block(truth->watched, step);
	const struct run_function *function = run_function_at(&truth->functions, block->address);

	if (top->is_faked || (block->kind == RUN_RETURN && top->address == step->led_to))
		return pop(top);
	if (!function || !run_function_is_called(function, "gogo"))
		return top;
	if (is_start(truth, step->led_to))
		return push(truth, NULL, 0, next);
	for (top = stack_at(truth, next)->newest; top && top->address != step->led_to;)
		top = pop(top);
	if (!top)
		rig_fail("no call of the goroutine returns to %#" PRIx64, step->led_to);
	return pop(top);
}

static struct frame *end_handler(struct truth *truth, struct frame *top,
				 const struct watched_step *next)
{
	uint64_t interrupted = top->address, target = watched_block(truth->watched, next)->address;

	top = pop(top);
	if (!next->begins_handler && (target == interrupted || target + 4 == interrupted))
		return top;
	top = push(truth, top, interrupted, next);
	top->is_signal = next->begins_handler;
	top->is_faked = !next->begins_handler;
	return top;
}

/* Returns the frame of the thread's next step. */
static struct frame *leave(struct truth *truth, struct frame *top, const struct watched_step *step)
{
	const struct watched_step *next = &truth->watched->steps[step->next];
	const struct run_block *block = watched_block(truth->watched, step);

	if (block->syscall == RUN_SYSCALL_SIGRETURN)
		return end_handler(truth, top, next);
	if (block->kind == RUN_CALL || block->kind == RUN_INDIRECT_CALL)
		top = push(truth, top, run_block_end(block), next);
	else if (block->kind >= RUN_INDIRECT_JUMP && !top->is_signal)
		top = truth->is_go ? follow_goroutine(truth, top, step)
				   : follow_sp(truth, top, step->led_to, next);
	if (!next->begins_handler)
		return top;
	run_in(truth, top, step->led_to);
	top = push(truth, top, step->led_to, next);
	top->is_signal = true;
	return top;
}

static void find_frames(struct truth *truth)
{
	const struct watched_run *watched = truth->watched;

	for (const struct watched_step *step = watched->steps + 1;
	     step < watched->steps + watched->step_count; step++) {
		const struct run_block *block = watched_block(watched, step);
		struct frame **top = truth->tops + step->thread;

		if (step->thread >= watched->thread_count || !step->led_to)
			continue;
		if (!*top)
			*top = push(truth, NULL, 0, step);
		run_in(truth, *top, block->address);
		run_in(truth, *top, run_block_end(block) - 4);
		if (step->time)
			*RIG_APPEND(truth->moments, truth->moment_count) =
				(struct moment){ step->time, step, *top };
		*top = leave(truth, *top, step);
	}
	if (!truth->moments)
		rig_fail("the run has not been encoded");
	qsort(truth->moments, truth->moment_count, sizeof(*truth->moments), by_first_word);
}

/* Code that has no symbol with a size may go by any name. */
static bool has_name(const struct frame *frame, const char *name)
{
	for (size_t i = 0; i < frame->function_count; i++) {
		if (!frame->functions[i] || run_function_is_called(frame->functions[i], name))
			return true;
	}
	return false;
}

/* Each slice is of the frame of the next, as that was a tail call, or of the frame below. */
static bool are_callers(const struct slice *const *open, size_t count, /* NOLINT: recursion */
			const struct frame *frame)
{
	if (!frame || !has_name(frame, open[count - 1]->name))
		return false;
	return count == 1 || are_callers(open, count - 1, frame->caller) ||
	       (strcmp(open[count - 2]->name, open[count - 1]->name) != 0 &&
		are_callers(open, count - 1, frame));
}

static _Noreturn void fail_at(const struct moment *moment, const char *ours)
{
	struct blob text = { 0 };

	for (const struct frame *frame = moment->frame; frame; frame = frame->caller) {
		for (size_t i = frame->function_count; i--;)
			blob_printf(&text, " %s",
				    frame->functions[i] ? frame->functions[i]->names[0] : "?");
		blob_printf(&text, " <%" PRIx64, frame->address);
	}
	rig_fail("at %" PRIu64 " ns the stack is%.900s, not%.900s", moment->time, ours,
		 blob_to_text(&text));
}

static void check_slices(const struct moment *moment, const struct slice *const *open, size_t count)
{
	struct blob text = { 0 };

	if (count && are_callers(open, count, moment->frame))
		return;
	while (count--)
		blob_printf(&text, " %s", open[count]->name);
	fail_at(moment, blob_to_text(&text));
}

static void check_timeline(const struct truth *truth, const struct slices *slices, uint32_t thread)
{
	const struct slice *open[MAX_DEPTH], *next = slices->list, *end = next + slices->count;
	size_t count = 0;

	while (next < end && next->tid < RUN_FIRST_PID + thread)
		next++;
	for (size_t i = 0; i < truth->moment_count; i++) {
		const struct moment *moment = &truth->moments[i];
		int64_t time = (int64_t)(moment->time - slices->start);

		if (moment->step->thread != thread)
			continue;
		for (; next < end && next->tid == RUN_FIRST_PID + thread && next->begin < time;
		     next++) {
			open[next->depth] = next;
			count = next->depth + 1;
		}
		while (count && open[count - 1]->end < time)
			count--;
		check_slices(moment, open, count);
	}
}

static void check_chain(const struct moment *moment, const struct rig_sample *sample)
{
	const struct frame *frame = moment->frame;
	struct blob text = { 0 };
	size_t right = 2; /* the level, and the sample's own address */

	for (; right < sample->callchain_count && frame->caller &&
	       frame->address == sample->callchain[right];
	     frame = frame->caller)
		right++;
	if (right == sample->callchain_count)
		return;
	for (size_t i = 1; i < sample->callchain_count; i++)
		blob_printf(&text, " <%" PRIx64, sample->callchain[i]);
	fail_at(moment, blob_to_text(&text));
}

static int by_span(const void *time, const void *item)
{
	const struct moment *moment = item;

	return (*(const uint64_t *)time > moment->time) -
	       (moment[-1].time >= *(const uint64_t *)time);
}

static void check_chains(const struct truth *truth)
{
	struct readback *file;
	struct rig_sample sample;
	size_t count = 0;

	must(run_traceinject("-i perf.data -o chains.data --itrace=i%dig1024",
			     truth->moment_count < 100000 ? 1 : 13));
	for (file = readback_open("chains.data"); readback_next_sample(file, &sample); count++) {
		const struct moment *moment =
			bsearch(&sample.time, truth->moments + 1, truth->moment_count - 1,
				sizeof(*moment), by_span);

		check_chain(moment ? moment : truth->moments, &sample);
	}
	readback_close(file);
	if (count < truth->moment_count / 13)
		rig_fail("there are only %zu chains", count);
}

void expect_no_false_callers(const struct watched_run *watched)
{
	struct truth truth = { .watched = watched, .functions = run_symbols_of(watched->run) };
	const struct slices slices = slices_read("timeline");

	for (size_t i = 0; i < truth.functions.count; i++)
		truth.is_go |= run_function_is_called(&truth.functions.list[i], "gogo");
	find_frames(&truth);
	for (uint32_t thread = 0; thread < watched->thread_count; thread++)
		check_timeline(&truth, &slices, thread);
	check_chains(&truth);
	tdestroy(truth.stacks, free);
	free(truth.moments);
}
