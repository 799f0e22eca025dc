/* What call stacks and their times mean, in scripted trace. */
#include "tests/rig/check/agreement.h"
#include "tests/rig/perf_abi.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

#define PROGRAM(...) ((struct tiny_elf){ .address = APP_TEXT, __VA_ARGS__ })

static const char *folded(const char *options)
{
	return one_line(must(run_traceinject("-i perf.data --format=folded %s", options)).out);
}

/* Those columns of the function's row. */
static const char *row(const char *name, const char *columns)
{
	return one_line(must(run_traceinject("-i perf.data --format=functions --code-dir . | "
					     "grep '^%s,' | cut -d, -f%s",
					     name, columns))
				.out);
}

static void branch_to(struct scene *scene, uint64_t address)
{
	etm_atom(scene_etm(scene), true);
	etm_address(scene_etm(scene), address);
}

static void finish_at(struct scene *scene, uint64_t time)
{
	etm_timestamp(scene_etm(scene), time);
	scene->now.time = time + 1;
	scene_finish(scene);
}

static const struct {
	const char *name, *stacks;
} middles[] = {
	{ "g", "app;main 2, app;main;f 1, app;main;f;g 1, app;main;f;g;h 1" },
	{ "f.warm", "app;main 2, app;main;f 2, app;main;f;h 1" },
	{ "f.__part.12", "app;main 2, app;main;f 2, app;main;f;h 1" },
	{ "__h_veneer", "app;main 2, app;main;f 2, app;main;f;h 1" },
	{ "__AArch64ADRPThunk_h", "app;main 2, app;main;f 2, app;main;f;h 1" },
	{ "e843419@0002_00000010_2000", "app;main 2, app;main;f 2, app;main;f;h 1" },
};

TEST_LOOP(stacks, a_tail_call_lies_below_its_caller_and_a_part_or_veneer_has_no_frame,
	  COUNT_OF(middles))
{
	struct scene *scene = scene_with_app(
		TIMELESS, PROGRAM(CODE(ASM_BL(8), ASM_B(-4), ASM_B(4), ASM_B(4), ASM_RET),
				  SYMBOLS({ "main", 0, 8 }, { "f", 8, 4 },
					  { middles[iteration].name, 12, 4 }, { "h", 16, 4 })));

	trace_at(scene, 0x1000, "EEE");
	branch_to(scene, 0x1004);
	etm_atom(scene_etm(scene), true);
	scene_finish(scene);
	ck_assert_str_eq(folded(""), middles[iteration].stacks);
	ck_assert_str_eq(row("f", "3,5"), "1,3");
}

TEST(stacks, a_call_through_a_veneer_is_one_of_its_target)
{
	struct scene *scene = scene_with_app(
		TIMELESS,
		PROGRAM(CODE(ASM_BL(8), ASM_B(-4), ASM_BR(16), ASM_RET),
			SYMBOLS({ "main", 0, 8 }, { "__f_veneer", 8, 4 }, { "f", 12, 4 })));

	trace_at(scene, 0x1000, "E");
	branch_to(scene, 0x100c);
	branch_to(scene, 0x1004);
	etm_atom(scene_etm(scene), true);
	scene_finish(scene);
	ck_assert_str_eq(folded(""), "app;main 3, app;main;f 1");
	ck_assert_str_eq(row("f", "3"), "1");
}

TEST(stacks, a_jump_into_the_middle_of_a_caller_unwinds_to_it)
{
	struct scene *scene =
		scene_with_app(TIMELESS, PROGRAM(CODE(ASM_BL(12), ASM_NOP, ASM_B(-8), ASM_BR(16)),
						 SYMBOLS({ "main", 0, 12 }, { "raise", 12, 4 })));

	trace_at(scene, 0x1000, "E");
	branch_to(scene, 0x1008);
	etm_atoms(scene_etm(scene), "EEE");
	scene_finish(scene);
	ck_assert_str_eq(folded(""), "app;main 3, app;main;raise 2");
	assert_samples("--itrace=i1ig", "chain",
		       "[user 1000], [user 100c 1004], [user 1008], [user 1000], [user 100c 1004]");
}

/* The trace begins 150 calls deep in `again`, and takes many pieces to get out. */
TEST_LOOP(stacks, callers_are_filled_in_and_their_recursion_counts_once, 2)
{
	struct scene *scene =
		scene_with_app(TIMED, PROGRAM(CODE(ASM_BL(8), ASM_B(-4), ASM_CBZ(0, 8), ASM_BL(-4),
						   ASM_B_NE(-8), ASM_RET),
					      SYMBOLS({ "main", 0, 8 }, { "again", 8, 16 })));
	const char *threads = iteration ? "--threads 3" : "--threads 1";

	trace_between(scene, 0x1010, "", 1000, 1000);
	for (unsigned depth = 150; depth--;) {
		for (unsigned i = 0; i < 1000; i++) {
			etm_atoms(scene_etm(scene), "ENEEN");
			branch_to(scene, 0x1010);
		}
		etm_atom(scene_etm(scene), false);
		branch_to(scene, depth ? 0x1010 : 0x1004);
		etm_sync(scene_etm(scene), depth ? 0x1010 : 0x1004, AT_EL(0));
		etm_timestamp(scene_etm(scene), 1000 + (150 - depth) * 6002);
	}
	etm_atom(scene_etm(scene), true);
	finish_at(scene, 1000 + 150 * 6002 + 1);
	ck_assert_str_eq(row("again", "3-5,8"), "150000,900300,900300,900300");
	ck_assert_str_eq(row("main", "3-5"), "0,1,900301");
	ck_assert_str_eq(folded(rig_format("%s | head -n 2", threads)),
			 "app;[unknown];main 1, app;[unknown];main;again 3002");
	expect_formats_agree(rig_format("-i perf.data %s", threads));
}

/* main calls wait, whose system call returns to 100c. */
#define WAITER                                                \
	PROGRAM(CODE(ASM_BL(8), ASM_B(-4), ASM_SVC, ASM_RET), \
		SYMBOLS({ "main", 0, 8 }, { "wait", 8, 8 }))

static void enter_system_call(struct scene *scene, uint64_t time)
{
	trace_between(scene, 0x1000, "E", time, time + 10);
	etm_exception(scene_etm(scene), EXC_CALL, 0x100c);
	etm_timestamp(scene_etm(scene), time + 20);
	scene->now.time = time + 21;
	scene_aux(scene, 0);
}

static void leave_system_call(struct scene *scene, uint64_t time)
{
	trace_between(scene, 0x100c, "", time, time);
	branch_to(scene, 0x1004);
	etm_timestamp(scene_etm(scene), time + 10);
	etm_atom(scene_etm(scene), true);
	etm_timestamp(scene_etm(scene), time + 20);
	scene->now.time = time + 21;
	scene_aux(scene, 0);
}

static void switch_at(struct scene *scene, uint64_t time, enum switch_direction direction)
{
	scene->now.time = time;
	capture_switch(scene_capture(scene), scene->now, direction);
}

TEST(stacks, time_in_the_kernel_is_the_callers_and_time_switched_out_is_only_wall_time)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), WAITER);

	enter_system_call(scene, 1000);
	switch_at(scene, 1120, SWITCHED_OUT);
	switch_at(scene, 4120, SWITCHED_IN);
	switch_at(scene, 4320, SWITCHED_OUT);
	switch_at(scene, 8320, SWITCHED_IN);
	leave_system_call(scene, 8720);
	scene_finish(scene);
	ck_assert_str_eq(folded("--weight=time"),
			 "app;main 20, app;main;wait 20, app;main;wait;[system call] 700");
	ck_assert_str_eq(folded("--weight=wall"),
			 "app;main 20, app;main;wait 20, app;main;wait;[switched out] 7000, "
			 "app;main;wait;[system call] 700");
	ck_assert_str_eq(row("wait", "6-"), "20,720,7720,7720,100,\"0.000001010,0.000008730\"");
	ck_assert_str_eq(folded("--weight=wall --time 0.000008000,0.000008420"),
			 "app;main;wait;[switched out] 320, app;main;wait;[system call] 100");
	expect_formats_agree("-i perf.data");
}

/* All the switch records come before the one AUX record. */
TEST(stacks, each_of_many_waits_has_its_own_time_switched_out)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), APP(ASM_SVC, ASM_B(-4)));

	for (uint64_t time = 1000; time <= 200000; time += 1000) {
		trace_between(scene, 0x1004, "E", time, time + 490);
		etm_exception(scene_etm(scene), EXC_CALL, 0x1004);
		etm_timestamp(scene_etm(scene), time + 500);
		switch_at(scene, time + 600, SWITCHED_OUT);
		switch_at(scene, time + 900, SWITCHED_IN);
	}
	trace_between(scene, 0x1004, "E", 201000, 201010);
	scene_finish(scene);
	ck_assert_str_eq(folded("--weight=wall"),
			 "app;[unknown];main 100010, app;[unknown];main;[switched out] 60000, "
			 "app;[unknown];main;[system call] 40000");
}

/* Another thread's trace passes the switches, so that they are summed up before they are needed. */
TEST(stacks, a_wait_through_many_rounds_has_all_its_time_switched_out)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), WAITER);

	scene_thread(scene, 101, "other");
	enter_system_call(scene, 980);
	for (uint64_t time = 1000; time <= 200000; time += 1000) {
		switch_at(scene, time + 100, SWITCHED_OUT);
		scene->now.tid = 101;
		trace_between(scene, 0x1004, "E", time + 200, time + 210);
		scene_aux(scene, 0);
		scene->now.tid = APP_PID;
		switch_at(scene, time + 800, SWITCHED_IN);
		scene_drain(scene);
	}
	leave_system_call(scene, 201000);
	scene_finish(scene);
	assert_contains(folded("--weight=wall"),
			"app;main;wait;[switched out] 140000, app;main;wait;[system call] 60000");
}

TEST(stacks, an_instruction_that_stalls_counts_with_its_time_in_a_window)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), WAITER);

	trace_between(scene, 0x1000, "E", 1000, 1010);
	etm_exception(scene_etm(scene), EXC_CALL, 0x100c);
	finish_at(scene, 9000);
	ck_assert_str_eq(folded("--weight=time --time ,0.000002500"),
			 "app;main 10, app;main;wait 1490");
	ck_assert_str_eq(folded("--weight=time --time 0.000002500,"), "app;main;wait 6500");
	expect_formats_agree("-i perf.data --time ,0.000002500");
}

/* The trace in which the thread goes on lies after the window, and is not decoded. */
TEST_LOOP(stacks, a_wait_lasts_to_the_end_of_a_window_unless_its_thread_has_exited, 2)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), WAITER);

	scene_thread(scene, 101, "other");
	enter_system_call(scene, 1000);
	switch_at(scene, 1120, SWITCHED_OUT);
	if (iteration)
		capture_exit(scene_capture(scene), scene->now);
	scene->now.tid = 101;
	trace_between(scene, 0x1004, "E", 6000, 6010);
	scene_aux(scene, 0);
	scene->now.tid = iteration ? 101 : APP_PID;
	leave_system_call(scene, 9000);
	scene_finish(scene);
	ck_assert_str_eq(
		folded("--weight=wall --time ,0.000005000"),
		iteration ? "app;main 10, app;main;wait 10"
			  : "app;main 10, app;main;wait 10, app;main;wait;[switched out] 3880, "
			    "app;main;wait;[system call] 100");
	expect_formats_agree("-i perf.data --time ,0.000005000");
}

TEST(stacks, a_forked_child_starts_with_its_parents_frames_and_a_thread_with_none)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), WAITER);

	for (int child = 101; child <= 102; child++) {
		uint64_t time = 1000 * (uint64_t)child;

		scene->now.pid = scene->now.tid = APP_PID;
		enter_system_call(scene, time);
		leave_system_call(scene, time + 100);
		scene->now.pid = child == 101 ? child : APP_PID;
		scene->now.tid = child;
		scene->now.time = time + 150;
		capture_fork(scene_capture(scene), scene->now, APP_PID, APP_PID);
		trace_between(scene, 0x100c, "E", time + 200, time + 210);
		scene_aux(scene, 0);
	}
	scene_finish(scene);
	ck_assert_str_eq(folded("--tid 101"), "app;main;wait 1");
	ck_assert_str_eq(folded("--tid 102"), "app;wait 1");
	assert_samples("--itrace=i1ig --tid 101", "chain", "[user 100c 1004]");
}

/* Older linkers give a library one at the start of its code. */
TEST(stacks, an_entry_point_that_is_reached_later_is_not_the_programs_start)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), named("loop", LOOP));

	scene_map(scene, "lib", placed_at(0x2000, named("first", LOOP)));
	trace_between(scene, 0x1004, "E", 1000, 1010);
	scene_aux(scene, 0);
	trace_between(scene, 0x2000, "E", 2000, 2010);
	scene_finish(scene);
	ck_assert_str_eq(folded(""), "app;[unknown];first 2, app;[unknown];loop 1");
}

TEST(stacks, exec_ends_the_frames_of_a_process_that_is_older_than_the_recording)
{
	struct scene *scene = scene_new(SYSTEM_WIDE(1));

	scene->now.pid = scene->now.tid = APP_PID;
	capture_comm(scene_capture(scene), scene->now, "old");
	scene_map(scene, "app", WAITER);
	enter_system_call(scene, 1000);
	scene->now.time = 2000;
	start_app(scene, WAITER);
	trace_between(scene, 0x1000, "E", 3000, 3010);
	scene_finish(scene);
	ck_assert_str_eq(folded(""), "app;main 1, old;main 1, old;main;wait 1");
}

/* What comes after the loss: a sync point at once, one after several pieces, or none. */
TEST_LOOP(stacks, a_thread_that_may_have_run_in_another_cpus_lost_trace_has_no_old_frames, 3)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(2), WAITER);

	scene->now.cpu = 1;
	scene_thread(scene, 101, "other");
	scene->now.tid = 101;
	trace_between(scene, 0x1004, "E", 500, 510);
	scene_aux(scene, PERF_AUX_FLAG_TRUNCATED);
	scene->now.cpu = 0;
	scene->now.tid = APP_PID;
	enter_system_call(scene, 1000);
	trace_between(scene, 0x100c, "E", 3000, 3010);
	scene_aux(scene, 0);
	scene->now.cpu = 1;
	scene->now.tid = 101;
	for (int i = 0; iteration && i < 50000; i++)
		etm_atoms(scene_etm(scene), "N ");
	if (iteration < 2)
		trace_between(scene, 0x1004, "E", 5000, 5010);
	scene->now.time = 5011;
	scene_finish(scene);
	assert_samples("--itrace=i1ig --tid 100", "chain",
		       "[user 1000], [user 1008 1004], [user 100c]");
}

/* As from `perf record -C 0`. The thread sleeps twice, and is woken on that CPU the first time. */
TEST_LOOP(stacks, a_thread_that_ran_on_a_cpu_that_is_not_traced_has_no_old_frames, 2)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), WAITER);

	enter_system_call(scene, 1000);
	scene->now.cpu = iteration;
	switch_at(scene, 2000, SWITCHED_IN);
	switch_at(scene, 2100, SWITCHED_OUT);
	scene->now.cpu = 0;
	switch_at(scene, 2900, SWITCHED_IN);
	leave_system_call(scene, 3000);
	enter_system_call(scene, 4000);
	leave_system_call(scene, 5000);
	scene_finish(scene);
	ck_assert_str_eq(decoded("--itrace=i1ig", "chain"),
			 rig_format("[user 1000], [user 1008 1004], [user 100c%s], [user 1004], "
				    "[user 1000], [user 1008 1004], [user 100c 1004], [user 1004]",
				    iteration ? "" : " 1004"));
	expect_formats_agree("-i perf.data");
}

#define ALIAS UINT64_C(0xfffffbfffdbfa000)

TEST(stacks, frames_last_across_trampolines_whose_code_is_missing)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, WAITER);
	struct etm_writer *etm = scene_etm(scene);

	scene_kernel(scene, "vmlinux", KERNEL(ASM_NOP, ASM_BR(29)), 0);
	trace_at(scene, 0x1000, "E");
	etm_exception(etm, EXC_CALL, 0x100c);
	etm_address_context(etm, ALIAS, AT_EL(1));
	etm_atom(etm, true);
	branch_to(scene, KERNEL_TEXT + 4);
	branch_to(scene, ALIAS + 0x1000);
	return_from_exception(scene, 0x100c, 0);
	etm_atom(etm, true);
	scene_finish(scene);
	ck_assert_str_eq(folded("-k vmlinux"),
			 "app;main 1, app;main;wait 2, app;main;wait;_text_[k] 1");
	assert_samples(
		"--itrace=i1ig -k vmlinux", "chain",
		"[user 1000], [user 1008 1004], [kernel K+04 user 100c 1004], [user 100c 1004]");
}

TEST(stacks, a_trampolines_call_of_itself_is_none)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, WAITER);

	scene_kernel(scene, "vmlinux",
		     (struct tiny_elf){ .address = KERNEL_TEXT,
					CODE(ASM_ERET, ASM_BL(8), ASM_B(0), ASM_RET),
					SYMBOLS({ "_text", 0, 4 }, { "trampoline", 4, 12 }) },
		     0);
	trace_at(scene, 0x1000, "E");
	etm_exception(scene_etm(scene), EXC_CALL, 0x100c);
	etm_address_context(scene_etm(scene), KERNEL_TEXT + 4, AT_EL(1));
	etm_atom(scene_etm(scene), true);
	branch_to(scene, KERNEL_TEXT);
	return_from_exception(scene, 0x100c, 0);
	scene_finish(scene);
	assert_contains(folded("-k vmlinux"), "app;main;wait;_text_[k] 1");
	assert_contains(must(run_traceinject("-i perf.data --format=functions -k vmlinux")).out,
			"trampoline,[kernel.kallsyms],0,2,");
}

TEST(stacks, a_call_lasts_while_tracing_stops_and_starts_inside_the_scheduler)
{
	struct scene_options options = SYSTEM_WIDE(1);

	options.kernel = true;

	struct scene *scene = scene_with_app(options, WAITER);
	struct etm_writer *etm = scene_etm(scene);

	scene_kernel(scene, "vmlinux",
		     (struct tiny_elf){ .address = KERNEL_TEXT,
					CODE(ASM_BL(8), ASM_ERET, ASM_BL(12), ASM_BL(16), ASM_RET,
					     ASM_ISB, ASM_RET, ASM_ISB, ASM_RET),
					SYMBOLS({ "_text", 0, 8 }, { "schedule", 8, 12 },
						{ "stop", 20, 8 }, { "start", 28, 8 }) },
		     0);
	trace_between(scene, 0x1000, "E", 1000, 1010);
	etm_exception(etm, EXC_CALL, 0x100c);
	etm_address_context(etm, KERNEL_TEXT, current_context(scene, 1));
	etm_atoms(etm, "EEE");
	etm_timestamp(etm, 1050);
	scene->now.time = 1100;
	scene_aux(scene, 0);
	trace_in_kernel(scene, KERNEL_TEXT + 32, 1, "");
	etm_timestamp(etm, 9000);
	branch_to(scene, KERNEL_TEXT + 16);
	branch_to(scene, KERNEL_TEXT + 4);
	return_from_exception(scene, 0x100c, 0);
	etm_atom(etm, true);
	finish_at(scene, 9040);
	ck_assert_str_eq(folded("-k vmlinux --weight=wall | sed 's/.*;schedule_[^;]*;//p; d'"),
			 "[not traced] 7950, start_[k] 10, stop_[k] 10");
	expect_formats_agree("-i perf.data -k vmlinux");
	assert_contains(must(run_shell("grep '^wait,' functions")).out, ",8030,8030,");
}

TEST(stacks, a_runaway_recursion_is_shortened_where_that_shows)
{
	struct scene *scene = scene_with_app(
		TIMELESS, PROGRAM(CODE(ASM_CBZ(0, 8), ASM_BL(-4), ASM_BL(4), ASM_RET),
				  SYMBOLS({ "again", 0, 12 }, { "leaf", 12, 4 })));

	trace_at(scene, 0x1000, "");
	for (unsigned i = 0; i < 20000; i++)
		etm_atoms(scene_etm(scene), "NE");
	etm_atoms(scene_etm(scene), "EEE");
	scene_finish(scene);
	ck_assert_str_eq(folded("| grep -F '[more frames]' | sed 's/\\(again;\\)\\{2,\\}/~;/g'"),
			 "app;~;[more frames];~;again 38980, app;~;[more frames];~;leaf 1");
	must(run_traceinject("-i perf.data --format=timeline -o timeline"));

	const struct slices slices = slices_read("timeline");

	ck_assert_uint_eq(slices.count, 222);
	ck_assert_str_eq(slices.list[220].name, "[more frames]");
	ck_assert_str_eq(slices.list[221].name, "leaf");
}

TEST_LOOP(stacks, a_timeline_from_a_pipe_has_no_negative_time_and_callers_before_equal_callees, 2)
{
	struct scene_options options = TIMED;

	options.pipe = true;

	struct scene *scene = scene_with_app(options, WAITER);

	trace_between(scene, 0x1000, "E", 1000, 1000);
	etm_exception(scene_etm(scene), EXC_CALL, 0x100c);
	etm_timestamp(scene_etm(scene), 1010);
	scene->now.time = 1100;
	scene_aux(scene, 0);
	trace_between(scene, 0x100c, "E", 2000, 2010);
	scene_finish(scene);
	must(run_shell("cat perf.data | '%s' -i - --format=timeline -o timeline %s",
		       traceinject_path(), iteration ? "--min-duration 0" : ""));

	const struct slices slices = slices_read("timeline");

	ck_assert_uint_eq(slices.count, 3);
	ck_assert_int_eq(slices.list[0].begin, 0);
	ck_assert_int_eq(slices.list[0].end, slices.list[1].end);
	ck_assert_str_eq(slices.list[0].name, "main");
}
