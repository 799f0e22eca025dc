#include "inject/stacks/activation.h"
#include "inject/stacks/chain.h"
#include "inject/stacks/stack_set.h"
#include "inject/stacks/unwind.h"
#include "tests/rig/test.h"

static struct output output;
static struct stack_set stacks = { .output = &output };

static struct stack *stack_of(uint32_t tid, uint64_t born, uint32_t cpu)
{
	return stack_set_at(&stacks,
			    &(struct site){ .tid = tid, .mode = MODE_USER, .thread_born = born },
			    cpu, NULL);
}

/* Calls that return to 0x100, 0x200 and so on. */
static struct stack *nest(struct stack *stack, uint64_t depth)
{
	for (uint64_t i = 1; i <= depth; i++)
		stack_push(stack, FRAME_CALL, MODE_USER, i * 0x100);
	return stack;
}

/* To code of which nothing is known. */
static void leave(struct stack *stack, enum instruction_kind kind, uint64_t target)
{
	stack_leave(stack, &(struct departure){ .mode = MODE_USER, .kind = kind },
		    &(struct target){ .address = target });
}

static void resume(struct stack *stack, uint64_t address)
{
	static struct code_file file;
	static const struct site site = { .file = &file, .mode = MODE_USER };

	stack_resume(stack, &(struct target){ .address = address, .site = &site },
		     &(struct waking){ 0 });
}

/* Its return addresses, innermost first. */
static const char *callers(const struct stack *stack)
{
	uint64_t chain[16];
	size_t length = stack_chain(
		stack, &(struct chain_request){ MODE_USER, 0, stack_depth(stack), 8 }, chain);
	const char *text = "";

	for (size_t i = 2; i < length; i++)
		text = rig_format("%s%s%jx", text, i > 2 ? " " : "", (uintmax_t)chain[i]);
	return text;
}

TEST(stack, a_return_pops_the_frames_that_it_skips)
{
	struct stack *stack = nest(stack_of(1, 0, 0), 4);

	leave(stack, KIND_RETURN, 0x400);
	ck_assert_str_eq(callers(stack), "300 200 100");
	leave(stack, KIND_RETURN, 0x200);
	ck_assert_str_eq(callers(stack), "100");
}

TEST(stack, a_return_to_an_unknown_place_hides_the_frames_until_one_is_met)
{
	struct stack *stack = nest(stack_of(1, 0, 0), 3);

	leave(stack, KIND_RETURN, 0x999);
	ck_assert_str_eq(callers(stack), "");
	leave(stack, KIND_RETURN, 0x300);
	ck_assert_str_eq(callers(stack), "200 100");
}

TEST(stack, a_longjmp_lands_where_setjmp_returned)
{
	struct stack *stack = nest(stack_of(1, 0, 0), 2);

	leave(stack, KIND_RETURN, 0x200);
	stack_push(stack, FRAME_CALL, MODE_USER, 0x700);
	leave(stack, KIND_LINK_JUMP, 0x999);
	ck_assert_str_eq(callers(stack), "700 100");
	leave(stack, KIND_LINK_JUMP, 0x200);
	ck_assert_str_eq(callers(stack), "100");
}

TEST(stack, the_end_of_an_exception_pops_its_handler)
{
	struct stack *stack = nest(stack_of(1, 0, 0), 1);

	stack_push(stack, FRAME_EXCEPTION, MODE_USER, 0x500);
	stack_push(stack, FRAME_CALL, MODE_KERNEL, 0x900);
	ck_assert_uint_eq(stack_depth_at(stack, 0x500), 1);
	stack_end_exception(stack, MODE_KERNEL, &(struct target){ .address = 0x500 });
	ck_assert_str_eq(callers(stack), "100");
}

TEST(stack, follows_a_thread_but_not_its_id_or_lost_trace)
{
	nest(stack_of(1, 5, 0), 1);
	nest(stack_of(0, 0, 0), 1);
	ck_assert_str_eq(callers(stack_of(1, 5, 3)), "100");
	ck_assert_str_eq(callers(stack_of(1, 9, 3)), "");
	ck_assert_str_eq(callers(stack_of(0, 0, 3)), "");
	ck_assert_str_eq(callers(stack_of(0, 0, 0)), "100");
	stacks.epoch++;
	ck_assert_str_eq(callers(stack_of(0, 0, 0)), "");
}

TEST(stack, is_freed_once_its_thread_has_exited_and_nothing_holds_it)
{
	enum {
		LIVING = 1,
		HELD,
		DYING,
		THREADS = 20000
	};
	struct stack *held = NULL;
	struct stack_list exited = { 0 };
	struct sideband sideband;

	sideband_init(&sideband, NULL);
	for (uint32_t tid = 1; tid <= THREADS; tid++) {
		const struct moment born = { 2 * tid, 2 * tid },
				    end = { born.time + 1, born.time + 1 };

		threads_note(&sideband.threads, 1, tid, THREAD_FORKED, born);
		nest(stack_of(tid, born.sequence, 0), 2);
		if (tid == HELD)
			stack_hold(&held, stack_of(tid, born.sequence, 0));
		if (tid > DYING)
			stack_of(DYING, 2 * DYING, 0);
		if (tid != LIVING)
			threads_note(&sideband.threads, 1, tid, THREAD_EXITED, end);
		stack_set_take_exited(&stacks, &sideband,
				      (struct viewpoint){ born.time, UINT64_MAX }, &exited);
	}
	ck_assert_uint_lt(stacks.by_thread.count, 1000);
	ck_assert_str_eq(callers(held), "200 100");
	for (uint32_t tid = LIVING; tid <= DYING; tid++)
		ck_assert_str_eq(callers(stack_of(tid, 2 * tid, 0)), "200 100");
	stack_list_end(&exited, NULL);
	stack_set_free(&stacks);
	sideband_free(&sideband);
}

TEST(stack, a_thread_that_resumes_elsewhere_is_in_a_signal_handler_or_has_unknown_callers)
{
	struct stack *stack = nest(stack_of(1, 0, 0), 1);

	stack_push(stack, FRAME_EXCEPTION, MODE_USER, 0x500);
	resume(stack, 0x900);
	ck_assert_str_eq(callers(stack), "500 100");
	resume(stack, 0x500);
	ck_assert_str_eq(callers(stack), "100");
	resume(stack, 0x900);
	ck_assert_str_eq(callers(stack), "");
}

TEST(stack, forgets_its_older_half_rather_than_grow_without_end)
{
	struct stack *stack = nest(stack_of(1, 0, 0), 65536);

	ck_assert_uint_eq(stack_depth(stack), 65536);
	ck_assert_uint_eq(stack_depth(nest(stack, 1)), 32769);
	assert_contains(callers(stack), "100 1000000 ffff00 ");
}

TEST(stack, a_copy_starts_from_the_stacks_as_they_were_before_they_changed)
{
	const struct site site = { .tid = 1, .mode = MODE_USER };
	struct stack_set start, copy;

	nest(stack_of(1, 0, 0), 2);
	nest(stack_of(2, 0, 0), 1);
	stack_set_save_to(&stacks, &start);
	leave(stack_of(1, 0, 0), KIND_RETURN, 0x100);
	stacks.epoch++;
	ck_assert_str_eq(callers(stack_of(1, 0, 0)), "");
	stack_set_copy(&copy, &start);
	ck_assert_uint_eq(copy.by_thread.count, 1);
	ck_assert_str_eq(callers(stack_set_at(&copy, &site, 0, NULL)), "200 100");
	stack_set_free(&copy);
	stack_set_free(&start);
}

/* What the consumer is told. Function number n lies at n * 0x100, and its label is n. */

static const char *reports = "";

static void add_call(struct batch *batch, struct stack *stack, struct activation *ended)
{
	(void)batch;
	reports = rig_format("%s%s%u%s%s %ju-%ju", reports, reports[0] ? ", " : "", ended->label,
			     ended->calls ? " called" : "", ended->is_outermost ? "" : " again",
			     (uintmax_t)ended->since, (uintmax_t)stack->now.time);
}

/* An instruction runs there, which takes a nanosecond. */
static void run_at(struct stack *stack, uint64_t address)
{
	static struct function_cache cache;
	const struct site site = { .mode = MODE_USER };

	*function_slot(&cache, &site, address) = (struct cached_function){
		.address = address,
		.function = { .start = address / 0x100 * 0x100,
			      .size = 0x100,
			      .label = (uint32_t)address / 0x100 },
	};
	stack_arrive(stack, &(struct target){ .site = &site, .cache = &cache, .address = address },
		     true);
	stack->now.time++;
}

static struct stack *reporting_stack(void)
{
	static const struct consumer consumer = { .add_call = add_call };
	static struct batch batch = { .output = &output };
	struct stack *stack;

	output.consumer = &consumer;
	output.needs.calls = output.needs.recursion = true;
	stack = stack_of(1, 0, 0);
	stack->batch = &batch;
	run_at(stack, 0x100);
	return stack;
}

static void call(struct stack *stack, uint64_t return_address, uint64_t target)
{
	stack_push(stack, FRAME_CALL, MODE_USER, return_address);
	run_at(stack, target);
}

static void return_to(struct stack *stack, uint64_t target)
{
	leave(stack, KIND_RETURN, target);
	run_at(stack, target);
}

TEST(stack, a_function_lasts_through_its_tail_call)
{
	struct stack *stack = reporting_stack();

	call(stack, 0x104, 0x200);
	stack->way = BY_JUMP;
	run_at(stack, 0x300);
	return_to(stack, 0x104);
	stack_clear(stack);
	ck_assert_str_eq(reports, "3 called 2-3, 2 called 1-3, 1 0-4");
}

/* The labels 1 and 65 share a bucket. */
TEST(stack, tells_recursion_from_a_first_call)
{
	struct stack *stack = reporting_stack();

	call(stack, 0x104, 0x4100);
	call(stack, 0x4104, 0x100);
	call(stack, 0x108, 0x4100);
	return_to(stack, 0x104);
	call(stack, 0x10c, 0x4100);
	stack_clear(stack);
	ck_assert_str_eq(reports, "65 called again 3-4, 1 called again 2-4, 65 called 1-4, "
				  "65 called 5-6, 1 0-6");
}

TEST(stack, hidden_frames_have_lasted_if_a_return_meets_them)
{
	struct stack *stack = reporting_stack();

	call(stack, 0x104, 0x200);
	return_to(stack, 0x180);
	return_to(stack, 0x104);
	stack_clear(stack);
	ck_assert_str_eq(reports, "1 2-3, 2 called 1-2, 1 0-4");
}
