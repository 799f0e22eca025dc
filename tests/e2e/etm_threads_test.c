/* Which thread ran an instruction, and what it had mapped at the time. */
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/sched_switch.h"

#define FIRST named("first", LOOP)
#define SECOND named("second", LOOP_OF_3)

#define BOTH_PROCESSES "100 100 1000, 100 100 1004, 200 200 1000, 200 200 1004, 200 200 1008"
#define BOTH_NAMES                                                                \
	"app 1000 first (app), app 1004 first (app), other 1000 second (other), " \
	"other 1004 second (other), other 1008 second (other)"
#define NAMES "-F comm,ip,sym,dso"

static void become(struct scene *scene, int pid, int tid)
{
	scene->now.pid = pid;
	scene->now.tid = tid;
}

static void start_other(struct scene *scene, int pid)
{
	scene_process(scene, pid, "other");
	scene_map(scene, "other", SECOND);
}

/* Both have code at the same address. The first is left current. */
static void start_two_processes(struct scene *scene)
{
	start_other(scene, 200);
	start_app(scene, FIRST);
}

TEST_LOOP(etm_threads, change_at_the_context_packet_and_not_at_the_timestamp, 2)
{
	struct scene *scene = scene_new((struct scene_options){ .per_cpu = true,
								.virtual_time = true,
								.kernel = true,
								.context_ids = !iteration,
								.vmids = iteration });
	struct etm_writer *etm = scene_etm(scene);

	scene_kernel(scene, "vmlinux", KERNEL(ASM_ISB, ASM_ERET), 0);
	start_two_processes(scene);
	trace_at(scene, 0x1000, "");
	etm_timestamp(etm, 1000);
	etm_atom(etm, true);
	etm_exception(etm, EXC_IRQ, 0x1000);
	etm_address_context(etm, KERNEL_TEXT, current_context(scene, 1 + iteration));
	etm_atom(etm, true);
	become(scene, 200, 200);
	etm_context(etm, current_context(scene, 1 + iteration));
	return_from_exception(scene, 0x1000, 0);
	etm_atom(etm, false);
	etm_timestamp(etm, 1700);
	scene->now.time = 2000;
	scene_finish(scene);
	assert_samples("--itrace=i1i -k vmlinux", "time pid tid mode ip",
		       "1100 100 100 user 1000, 1200 100 100 user 1004, 1300 100 100 kernel K+00, "
		       "1400 200 200 kernel K+04, 1500 200 200 user 1000, 1600 200 200 user 1004, "
		       "1700 200 200 user 1008");
}

TEST(etm_threads, come_from_context_packets_before_switch_records)
{
	struct scene *scene = scene_new(SYSTEM_WIDE(1));

	start_two_processes(scene);
	scene->now.time = 500;
	capture_switch_cpu_wide(scene->capture, scene->now, SWITCHED_IN, 0, 0);
	trace_between(scene, 0x1000, "N", 1000, 1100);
	become(scene, 200, 200);
	trace_between(scene, 0x1000, "N", 3000, 3100);
	become(scene, 0, 0);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "pid tid ip", BOTH_PROCESSES);
	ck_assert_str_eq(perf_script_of_output(NAMES), BOTH_NAMES);
}

#define WITHOUT_CONTEXT_IDS ((struct scene_options){ .per_cpu = true, .virtual_time = true })

static void record_switch(struct scene *scene, int next)
{
	int previous = scene->now.tid;

	scene->now.time += 100;
	capture_switch_cpu_wide(scene->capture, scene->now, SWITCHED_OUT, next, next);
	become(scene, next, next);
	scene->now.time++;
	capture_switch_cpu_wide(scene->capture, scene->now, SWITCHED_IN, previous, previous);
}

TEST(etm_threads, come_from_switch_records_inside_one_aux_record)
{
	struct scene *scene = scene_new(WITHOUT_CONTEXT_IDS);

	start_two_processes(scene);
	become(scene, 0, 0);
	record_switch(scene, 100);
	trace_between(scene, 0x1000, "N", 1000, 1100);
	record_switch(scene, 200);
	trace_between(scene, 0x1000, "N", 3000, 3100);
	record_switch(scene, 0);
	scene->now.time = 4000;
	scene_finish(scene);
	assert_samples("--itrace=i1i", "pid tid ip", BOTH_PROCESSES);
	ck_assert_str_eq(perf_script_of_output(NAMES), BOTH_NAMES);
}

/* The first thread is known only as the one that the first switch leaves. */
TEST_LOOP(etm_threads, come_from_sched_switch_samples_in_any_layout, 2)
{
	struct scene *scene = scene_new(WITHOUT_CONTEXT_IDS);
	struct sched_switch tracepoint = scene_add_sched_switch(scene, iteration ? 16 : 8);

	start_two_processes(scene);
	trace_between(scene, 0x1000, "N", 1000, 1100);
	scene_sched_switch(scene, tracepoint, 200);
	become(scene, 200, 200);
	trace_between(scene, 0x1000, "N", 3000, 3100);
	scene_sched_switch(scene, tracepoint, 0);
	become(scene, 0, 0);
	scene->now.time = 4000;
	scene_finish(scene);
	assert_samples("--itrace=i1i --strip", "pid tid ip", BOTH_PROCESSES);
	must(try_decoding("--itrace=i1i"));
	assert_contains(perf_script_of_output("-F trace:event,trace"), "100 ==> 200");
}

TEST(etm_threads, come_from_the_aux_record_when_nothing_else_names_them)
{
	struct scene *scene = scene_new((struct scene_options){ .per_cpu = true });

	start_two_processes(scene);
	trace_at(scene, 0x1000, "N");
	scene->now.time = 1000;
	scene_aux(scene, 0);
	become(scene, 200, 200);
	trace_at(scene, 0x1000, "N");
	scene->now.time = 2000;
	scene_finish(scene);
	assert_samples("--itrace=i1i", "pid tid ip", BOTH_PROCESSES);
}

TEST_LOOP(etm_threads, keep_their_cpu_in_a_per_thread_recording, 2)
{
	struct scene *scene = scene_with_app(
		(struct scene_options){ .cpus = 2, .record_times = true, .raw = iteration },
		APP(ASM_B_NE(8), ASM_B_NE(8), ASM_B_NE(8), ASM_B_NE(8)));

	scene_thread(scene, 101, "worker");
	for (unsigned turn = 0; turn < 4; turn++) {
		scene->now.tid = APP_PID + turn % 2;
		scene->now.cpu = turn == 1 || turn == 2;
		scene->now.time += 1000;
		trace_at(scene, 0x1000 + 4 * turn, "N");
		scene_aux(scene, 0);
	}
	scene_finish(scene);
	assert_samples("--itrace=i1i", "tid pid cpu ip",
		       "100 100 0 1000, 100 100 1 1008, 101 100 1 1004, 101 100 0 100c");
	ck_assert_str_eq(perf_script_of_output("-F comm"), "app, worker, app, worker");
}

TEST(etm_threads, inherit_mappings_at_fork_and_then_part_ways)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), FIRST);

	become(scene, 200, 200);
	scene->now.time = 100;
	capture_fork(scene->capture, scene->now, APP_PID, APP_PID);
	become(scene, APP_PID, APP_PID);
	scene->now.time = 200;
	scene_map(scene, "other", SECOND);
	trace_between(scene, 0x1000, "N", 1000, 1100);
	become(scene, 200, 200);
	trace_between(scene, 0x1000, "N", 3000, 3100);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "pid ip",
		       "100 1000, 100 1004, 100 1008, 200 1000, 200 1004");
	ck_assert_str_eq(perf_script_of_output("-F ip,sym"),
			 "1000 second, 1004 second, 1008 second, 1000 first, 1004 first");
}

TEST(etm_threads, lose_their_mappings_at_exec)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), FIRST);

	trace_between(scene, 0x1000, "N", 1000, 1100);
	scene_process(scene, APP_PID, "other");
	trace_between(scene, 0x1000, "N", 3000, 3100);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip time", "1000 1050, 1004 1100");
	ck_assert_str_eq(summary_losses(), "missing_code=1");
}

TEST(etm_threads, with_a_reused_id_belong_to_the_process_of_their_time)
{
	struct scene *scene = scene_new(SYSTEM_WIDE(1));

	start_two_processes(scene);
	scene_thread(scene, 300, "app");
	scene->now.tid = 300;
	trace_between(scene, 0x1000, "N", 1000, 1100);
	capture_exit(scene->capture, scene->now);
	become(scene, 200, 200);
	scene->now.time = 2000;
	scene_thread(scene, 300, "other");
	scene->now.tid = 300;
	trace_between(scene, 0x1000, "N", 3000, 3100);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "pid tid ip",
		       "100 300 1000, 100 300 1004, 200 300 1000, 200 300 1004, 200 300 1008");
	ck_assert_str_eq(perf_script_of_output(NAMES), BOTH_NAMES);
}

TEST(etm_threads, with_a_reused_process_id_start_from_their_new_parent)
{
	struct scene *scene = scene_new(SYSTEM_WIDE(1));

	start_two_processes(scene);
	trace_between(scene, 0x1000, "N", 1000, 1100);
	capture_exit(scene->capture, scene->now);
	scene->now.time = 2000;
	capture_fork(scene->capture, scene->now, 200, 200);
	trace_between(scene, 0x1000, "N", 3000, 3100);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, 1000, 1004, 1008");
	ck_assert_str_eq(perf_script_of_output(NAMES), BOTH_NAMES);
}

TEST(etm_threads, exit_after_their_samples_in_a_timeless_file)
{
	struct scene *scene = scene_with_app(TIMELESS, FIRST);

	trace_at(scene, 0x1000, "N");
	scene_aux(scene, 0);
	capture_exit(scene->capture, scene->now);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004");

	const char *exit_record = strstr(render_records("out.data"), "EXIT");

	ck_assert_ptr_nonnull(exit_record);
	ck_assert_ptr_null(strstr(exit_record, "SAMPLE"));
}

static const struct {
	struct scene_options options;
	bool has_two_aux_records;
} replacements[] = {
	{ { .virtual_time = true }, false },
	{ { .virtual_time = true }, true },
	{ { .virtual_time = true, .per_cpu = true, .context_ids = true }, false },
	{ { .record_times = true }, true },
	{ { .record_times = false }, true },
};

static struct scene *scene_before_replacement(size_t variant)
{
	struct scene *scene = scene_with_app(replacements[variant].options, FIRST);

	trace_between(scene, 0x1000, "N", 1000, 1100);
	if (replacements[variant].has_two_aux_records)
		scene_aux(scene, 0);
	scene->now.time = 2000;
	return scene;
}

static void finish_after_replacement(struct scene *scene)
{
	/* Only trace time shows that none of the second AUX record ran before the change. */
	bool is_ambiguous = !scene->options.virtual_time;

	trace_between(scene, 0x1000, "N", 3000, 3100);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, 1000, 1004, 1008");
	ck_assert_uint_eq(summary_number(".ambiguous_mappings"), is_ambiguous);
}

TEST_LOOP(etm_mappings, change_at_exec, COUNT_OF(replacements))
{
	struct scene *scene = scene_before_replacement(iteration);

	start_other(scene, APP_PID);
	finish_after_replacement(scene);
	ck_assert_str_eq(perf_script_of_output(NAMES), BOTH_NAMES);
}

TEST_LOOP(etm_mappings, change_at_a_second_mmap, COUNT_OF(replacements))
{
	struct scene *scene = scene_before_replacement(iteration);

	scene_map(scene, "other", SECOND);
	finish_after_replacement(scene);
	ck_assert_str_eq(perf_script_of_output("-F ip,dso"),
			 "1000 (app), 1004 (app), 1000 (other), 1004 (other), 1008 (other)");
}

TEST(etm_mappings, that_change_inside_timeless_trace_are_ambiguous)
{
	struct scene *scene = scene_with_app((struct scene_options){ .record_times = true }, FIRST);

	trace_at(scene, 0x1000, "N");
	scene->now.time = 1000;
	scene_aux(scene, 0);
	scene->now.time = 2000;
	scene_map(scene, "other", SECOND);
	trace_at(scene, 0x1000, "N");
	scene->now.time = 3000;
	scene_map(scene, "third", long_loop(4));
	scene->now.time = 4000;
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, 1000, 1004, 1008, 100c");
	ck_assert_uint_eq(summary_number(".ambiguous_mappings"), 1);
}

/* `perf inject --jit` maps a small file over the anonymous code area for each function. */
TEST(etm_mappings, follow_a_jit_that_reuses_its_code_area)
{
	struct scene *scene = scene_with_app(TIMED, LOOP);
	struct rig_mapping area = { .start = 0x70000, .size = 0x10000, .path = "//anon" };

	capture_mmap2(scene->capture, scene->now, area);
	for (unsigned i = 1; i <= 3; i++) {
		struct tiny_elf code = named(rig_format("jit_%u", i), long_loop(i));

		code.type = 3; /* ET_DYN */
		scene->now.time = 1000 * i;
		scene_map(scene, rig_format("jitted-100-%u.so", i), placed_at(0x70080, code));
		trace_between(scene, 0x70080, "N", 1000 * i + 100, 1000 * i + 200);
	}
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "70080, 70080, 70084, 70080, 70084, 70088");
	ck_assert_str_eq(perf_script_of_output("-F ip,sym"),
			 "70080 jit_1, 70080 jit_2, 70084 jit_2, 70080 jit_3, 70084 jit_3, "
			 "70088 jit_3");
}

TEST(etm_mappings, keep_what_a_later_one_does_not_cover)
{
	struct scene *scene = scene_with_app(TIMED, long_loop(6));

	trace_between(scene, 0x1000, "N", 1000, 1100);
	scene_map(scene, "patch", placed_at(0x1008, APP(ASM_B(8))));
	trace_between(scene, 0x1000, "EN", 3000, 3100);
	scene_finish(scene);
	assert_samples("--itrace=i1is6", "ip", "1000, 1004, 1008, 1010, 1014");
}

/* perf drains one CPU's buffer after another, and a round may end between them. */
TEST_LOOP(etm_mappings, apply_when_they_reach_the_file_after_the_aux_record, 2)
{
	struct scene *scene = scene_new(SYSTEM_WIDE(2));

	scene_process(scene, APP_PID, "app");
	trace_between(scene, 0x1000, "N", 1000, 1100);
	scene_aux(scene, 0);
	if (iteration)
		scene_drain(scene);
	scene->now.cpu = 1;
	scene->now.time = 500;
	scene_map(scene, "app", FIRST);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "cpu ip time", "0 1000 1050, 0 1004 1100");
	ck_assert_str_eq(perf_script_of_output(NAMES),
			 "app 1000 first (app), app 1004 first (app)");
}

TEST(etm_threads, that_share_an_aux_record_without_ids_or_time_are_unsure)
{
	struct scene *scene = scene_new((struct scene_options){ .per_cpu = true });

	start_two_processes(scene);
	for (int pid = 100; pid <= 200; pid += 100) {
		become(scene, pid, pid);
		scene->now.time += 1000;
		capture_itrace_start(scene->capture, scene->now);
		trace_at(scene, 0x1000, "N");
	}
	scene_finish(scene);
	assert_contains(must(try_decoding("--itrace=i1i")).err, "Unsure   1 ambiguous thread\n");
	ck_assert_uint_eq(summary_number(".ambiguous_threads"), 1);
}
