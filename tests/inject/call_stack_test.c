#include "inject/etm/call_stack.h"
#include "tests/rig/test.h"

static struct call_stacks stacks;

static struct call_stack *stack_of(uint32_t tid, uint64_t born, uint32_t cpu)
{
	return call_stacks_at(
		&stacks, &(struct site){ .tid = tid, .mode = MODE_USER, .thread_born = born }, cpu);
}

/* Calls that return to 0x100, 0x200 and so on. */
static struct call_stack *nest(struct call_stack *stack, uint64_t depth)
{
	for (uint64_t i = 1; i <= depth; i++)
		call_stack_push(stack, FRAME_CALL, MODE_USER, i * 0x100);
	return stack;
}

/* Its return addresses, innermost first. */
static const char *callers(const struct call_stack *stack)
{
	uint64_t chain[16];
	size_t length = call_stack_chain(
		stack, &(struct chain_request){ MODE_USER, 0, stack->frames.count, 8 }, chain);
	const char *text = "";

	for (size_t i = 2; i < length; i++)
		text = rig_format("%s%s%jx", text, i > 2 ? " " : "", (uintmax_t)chain[i]);
	return text;
}

TEST(call_stack, a_return_pops_the_frames_that_it_skips)
{
	struct call_stack *stack = nest(stack_of(1, 0, 0), 4);

	call_stack_leave(stack, MODE_USER, KIND_RETURN, NULL, 0x400);
	ck_assert_str_eq(callers(stack), "300 200 100");
	call_stack_leave(stack, MODE_USER, KIND_RETURN, NULL, 0x200);
	ck_assert_str_eq(callers(stack), "100");
}

TEST(call_stack, a_return_to_an_unknown_place_hides_the_frames_until_one_is_met)
{
	struct call_stack *stack = nest(stack_of(1, 0, 0), 3);

	call_stack_leave(stack, MODE_USER, KIND_RETURN, NULL, 0x999);
	ck_assert_str_eq(callers(stack), "");
	call_stack_leave(stack, MODE_USER, KIND_RETURN, NULL, 0x300);
	ck_assert_str_eq(callers(stack), "200 100");
}

TEST(call_stack, a_longjmp_lands_where_setjmp_returned)
{
	struct call_stack *stack = nest(stack_of(1, 0, 0), 2);

	call_stack_leave(stack, MODE_USER, KIND_RETURN, NULL, 0x200);
	call_stack_push(stack, FRAME_CALL, MODE_USER, 0x700);
	call_stack_leave(stack, MODE_USER, KIND_LINK_JUMP, NULL, 0x999);
	ck_assert_str_eq(callers(stack), "700 100");
	call_stack_leave(stack, MODE_USER, KIND_LINK_JUMP, NULL, 0x200);
	ck_assert_str_eq(callers(stack), "100");
}

TEST(call_stack, the_end_of_an_exception_pops_its_handler)
{
	struct call_stack *stack = nest(stack_of(1, 0, 0), 1);

	call_stack_push(stack, FRAME_EXCEPTION, MODE_USER, 0x500);
	call_stack_push(stack, FRAME_CALL, MODE_KERNEL, 0x900);
	ck_assert_uint_eq(call_stack_depth_at(stack, 0x500), 1);
	call_stack_end_exception(stack, MODE_KERNEL, 0x500);
	ck_assert_str_eq(callers(stack), "100");
}

TEST(call_stack, follows_a_thread_but_not_its_id_or_lost_trace)
{
	nest(stack_of(1, 5, 0), 1);
	nest(stack_of(0, 0, 0), 1);
	ck_assert_str_eq(callers(stack_of(1, 5, 3)), "100");
	ck_assert_str_eq(callers(stack_of(1, 9, 3)), "");
	ck_assert_str_eq(callers(stack_of(0, 0, 3)), "");
	ck_assert_str_eq(callers(stack_of(0, 0, 0)), "100");
	call_stacks_forget(&stacks);
	ck_assert_str_eq(callers(stack_of(0, 0, 0)), "");
}

TEST(call_stack, is_freed_once_its_thread_has_exited_and_nothing_holds_it)
{
	enum {
		LIVING = 1,
		HELD,
		DYING,
		THREADS = 20000
	};
	struct call_stack *held = NULL;
	struct sideband sideband;

	sideband_init(&sideband, NULL);
	for (uint32_t tid = 1; tid <= THREADS; tid++) {
		const struct moment born = { 2 * tid, 2 * tid },
				    end = { born.time + 1, born.time + 1 };

		threads_note(&sideband.threads, 1, tid, THREAD_FORKED, born);
		nest(stack_of(tid, born.sequence, 0), 2);
		if (tid == HELD)
			call_stack_hold(&held, stack_of(tid, born.sequence, 0));
		if (tid > DYING)
			stack_of(DYING, 2 * DYING, 0);
		if (tid != LIVING)
			threads_note(&sideband.threads, 1, tid, THREAD_EXITED, end);
		call_stacks_free_exited(&stacks, &sideband,
					(struct viewpoint){ born.time, UINT64_MAX });
	}
	ck_assert_uint_lt(stacks.by_thread.count, 1000);
	ck_assert_str_eq(callers(held), "200 100");
	for (uint32_t tid = LIVING; tid <= DYING; tid++)
		ck_assert_str_eq(callers(stack_of(tid, 2 * tid, 0)), "200 100");
	call_stacks_free(&stacks);
	sideband_free(&sideband);
}
