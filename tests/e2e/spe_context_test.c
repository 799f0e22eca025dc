/* The thread, level, CPU and time of SPE samples, in each way of recording. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/spe_scene.h"

#define KERNEL_TEXT 0xffff800008000000

static void put_op(struct scene *scene, uint64_t pc)
{
	spe_sample(scene, (struct spe_op){ .pc = pc });
}

static void become(struct scene *scene, int pid, int tid)
{
	scene->now.pid = pid;
	scene->now.tid = tid;
}

/* Process 100 has threads 100 and 101. Process 200 is current. */
static struct scene *start_threads(struct scene_options options)
{
	struct scene *scene = spe_scene_new((struct spe_options){ .scene = options });

	scene_process(scene, 100, "one");
	scene_thread(scene, 101, "worker");
	scene_process(scene, 200, "two");
	return scene;
}

static const struct scene_options with_contexts[] = {
	{ .per_cpu = true, .timestamps = true, .context_ids = true },
	{ .per_cpu = true, .timestamps = true, .vmids = true },
	{ .per_cpu = true, .context_ids = true },
	{ .per_cpu = true, .timestamps = true, .context_ids = true, .pipe = true },
};

TEST_LOOP(spe_context, context_packets_name_the_thread, COUNT_OF(with_contexts))
{
	struct scene *scene = start_threads(with_contexts[iteration]);

	put_op(scene, 0x10);
	become(scene, 100, 101);
	put_op(scene, 0x20);
	become(scene, 100, 100);
	put_op(scene, 0x30);
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=i", "pid tid mode ip"),
			 "200 200 user 10\n100 101 user 20\n100 100 user 30\n");
	ck_assert_str_eq(squeeze(must(run_perf("script -i out.data -F comm,ip")).out),
			 "two 10\nworker 20\none 30\n");
}

static void switch_to(struct scene *scene, int pid, int tid, bool cpu_wide)
{
	struct stamp from = scene->now;

	become(scene, pid, tid);
	scene->now.time++;
	if (cpu_wide) {
		capture_switch_cpu_wide(scene->capture, from, SWITCHED_OUT, pid, tid);
		capture_switch_cpu_wide(scene->capture, scene->now, SWITCHED_IN, from.pid,
					from.tid);
	} else {
		capture_switch(scene->capture, from, SWITCHED_OUT);
		capture_switch(scene->capture, scene->now, SWITCHED_IN);
	}
}

TEST_LOOP(spe_context, switch_records_name_the_thread_on_each_cpu, 2)
{
	struct scene *scene = start_threads(
		(struct scene_options){ .cpus = 2, .per_cpu = true, .timestamps = true });

	switch_to(scene, 100, 100, iteration);
	put_op(scene, 0x10);
	scene->now.cpu = 1;
	become(scene, 0, 0);
	switch_to(scene, 200, 200, iteration);
	put_op(scene, 0x20);
	scene->now.cpu = 0;
	become(scene, 100, 100);
	put_op(scene, 0x30);
	switch_to(scene, 100, 101, iteration);
	put_op(scene, 0x40);
	spe_finish(scene);
	ck_assert_str_eq(sort_lines(injected("--itrace=i", "ip cpu pid tid")),
			 "10 0 100 100\n20 1 200 200\n30 0 100 100\n40 0 100 101\n");
}

TEST(spe_context, a_context_packet_overrules_switch_records)
{
	struct scene *scene =
		start_threads((struct scene_options){ .per_cpu = true, .timestamps = true });

	switch_to(scene, 100, 100, true);
	spe_sample(scene, (struct spe_op){ .pc = 0x10, .context_el1 = 200 });
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=i", "pid tid"), "200 200\n");
}

static const struct scene_options per_thread[] = {
	{ 0 },
	{ .timestamps = true },
	{ .record_times = true },
	{ .snapshot = true },
	{ .pipe = true },
};

TEST_LOOP(spe_context, a_buffer_for_each_thread_names_it, COUNT_OF(per_thread))
{
	struct scene *scene = start_threads(per_thread[iteration]);

	put_op(scene, 0x10);
	spe_aux(scene, 0);
	become(scene, 100, 101);
	put_op(scene, 0x20);
	spe_finish(scene);
	ck_assert_str_eq(sort_lines(injected("--itrace=i", "ip pid tid")),
			 "10 200 200\n20 100 101\n");
}

TEST_LOOP(spe_context, samples_come_before_their_threads_exit, 2)
{
	struct scene *scene = start_threads(
		(struct scene_options){ .per_cpu = iteration, .timestamps = iteration });

	put_op(scene, 0x10);
	spe_aux(scene, 0);
	capture_exit(scene->capture, scene->now);
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=i", "tid"), "200\n");

	const char *script = must(run_perf("script -i out.data -F comm,ip --show-task-events")).out;
	const char *end = strstr(squeeze(script), "two 10\n");

	ck_assert_msg(end && strstr(end, "PERF_RECORD_EXIT"), "%s", script);
}

static const struct {
	bool vhe;
	unsigned levels[3];
	const char *modes;
} levels[] = {
	{ false, { 0, 1, 0 }, "user 1000\nkernel ffff800008000000\nuser 1000\n" },
	{ true, { 0, 2, 0 }, "user 1000\nkernel ffff800008000000\nuser 1000\n" },
	{ true,
	  { 1, 2, 1 },
	  "guest-kernel ffff800008000000\nkernel ffff800008000000\nguest-kernel ffff800008000000\n" },
};

TEST_LOOP(spe_context, the_level_is_the_records_own, COUNT_OF(levels))
{
	bool vhe = levels[iteration].vhe;
	struct scene *scene = start_threads((struct scene_options){ .per_cpu = true,
								    .timestamps = true,
								    .kernel = true,
								    .context_ids = !vhe,
								    .vmids = vhe });

	for (size_t i = 0; i < COUNT_OF(levels[0].levels); i++) {
		unsigned el = levels[iteration].levels[i];

		spe_sample(scene, (struct spe_op){ .pc = el ? KERNEL_TEXT : 0x1000, .el = el });
	}
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=i", "mode ip"), levels[iteration].modes);
}

/* There are no context packets, so only a record at EL2 shows that EL1 is a guest's. */
static const struct {
	bool pipe, is_later_buffer;
	unsigned host_operation;
} late_hosts[] = {
	{ false, false, SPE_LOAD },  { true, false, SPE_LOAD },	 { false, true, SPE_LOAD },
	{ false, false, SPE_OTHER }, { false, true, SPE_OTHER },
};

TEST_LOOP(spe_context, a_guest_is_known_before_the_hosts_first_record, COUNT_OF(late_hosts))
{
	struct scene *scene =
		start_threads((struct scene_options){ .per_cpu = true,
						      .timestamps = true,
						      .kernel = true,
						      .pipe = late_hosts[iteration].pipe });
	unsigned operation = late_hosts[iteration].host_operation;

	spe_sample(scene, (struct spe_op){ .pc = KERNEL_TEXT, .el = 1, .operation = SPE_LOAD });
	if (late_hosts[iteration].is_later_buffer) {
		spe_aux(scene, 0);
		scene_drain(scene);
	}
	spe_sample(scene, (struct spe_op){ .pc = KERNEL_TEXT, .el = 2, .operation = operation });
	spe_finish(scene);
	must(run_shell("%s '%s' -i %s -o out.data --itrace=M",
		       late_hosts[iteration].pipe ? "cat perf.data |" : "", traceinject_path(),
		       late_hosts[iteration].pipe ? "-" : "perf.data"));
	ck_assert_str_eq(render_samples("out.data", "mode"),
			 operation == SPE_LOAD ? "guest-kernel\nkernel\n" : "guest-kernel\n");
}

TEST(spe_context, a_guests_own_context_does_not_name_a_host_thread)
{
	struct scene *scene = start_threads((struct scene_options){
		.per_cpu = true, .timestamps = true, .kernel = true, .vmids = true });

	spe_sample(scene, (struct spe_op){ .pc = KERNEL_TEXT, .el = 1, .context_el1 = 101 });
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=i", "mode tid"), "guest-kernel 200\n");
}

/* A counter of 19.2 MHz, whose product with the multiplier needs more than 64 bits. */
#define REAL_CLOCK .shift = 24, .multiplier = 873813333, .zero = 1000000007

static const struct {
	struct rig_clock clock;
	uint64_t ticks[2];
	const char *times;
} clocks[] = {
	{ { REAL_CLOCK },
	  { 0x123456789ab, 0x123456789ab + 19200 },
	  "65157244584058\n65157245584058\n" },
	{ { REAL_CLOCK, .cycles = (1ULL << 40) - 1000, .mask = (1ULL << 40) - 1 },
	  { (1ULL << 40) - 500, 500 },
	  "57267230565453\n57267230617536\n" },
};

TEST_LOOP(spe_context, timestamps_become_perf_time, COUNT_OF(clocks))
{
	struct scene_options options = SPE_PER_CPU(1);

	options.clock = clocks[iteration].clock;

	struct scene *scene = start_threads(options);

	for (size_t i = 0; i < COUNT_OF(clocks[0].ticks); i++)
		spe_sample(scene,
			   (struct spe_op){ .pc = 0x10, .ticks = clocks[iteration].ticks[i] });
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=i", "time"), clocks[iteration].times);
	ck_assert_str_eq(injected_by_perf("--itrace=i1i", "time"), clocks[iteration].times);
}

static const struct {
	bool timestamps;
	const char *options;
} undated[] = { { false, "--itrace=i" }, { true, "--itrace=Zi" } };

TEST_LOOP(spe_context, without_trace_time_samples_have_their_aux_records, COUNT_OF(undated))
{
	struct scene *scene = start_threads(
		(struct scene_options){ .per_cpu = true,
					.context_ids = true,
					.timestamps = undated[iteration].timestamps });

	for (uint64_t time = 50000; time <= 100000; time += 50000) {
		put_op(scene, 0x10);
		put_op(scene, 0x20);
		scene->now.time = time;
		spe_aux(scene, 0);
	}
	spe_finish(scene);
	ck_assert_str_eq(summary_after(undated[iteration].options, ".time"), "aux_record");
	ck_assert_str_eq(render_samples("out.data", "time"), "50000\n50000\n100000\n100000\n");
}

TEST(spe_context, a_timeless_recording_stays_timeless)
{
	struct scene *scene = start_threads((struct scene_options){ 0 });

	put_op(scene, 0x10);
	spe_finish(scene);
	ck_assert_str_eq(summary_after("--itrace=i", ".time"), "none");
	ck_assert_str_eq(squeeze(must(run_perf("script -i out.data -F comm,tid,ip")).out),
			 "two 200 10\n");
}

/* With every CPU traced and no switch records, the AUX record's thread is only the last one. */
TEST(spe_context, a_thread_that_only_context_packets_name_keeps_its_id)
{
	struct scene *scene = start_threads(with_contexts[0]);

	spe_sample(scene, (struct spe_op){ .pc = 0x10, .context_el1 = 777 });
	spe_finish(scene);
	assert_contains(summary_after("--itrace=i", ".notes"), "may have the wrong thread");
	ck_assert_str_eq(render_samples("out.data", "tid"), "777\n");
}

TEST(spe_context, context_packets_of_another_pid_namespace_give_way_to_the_records)
{
	struct scene *scene = start_threads(with_contexts[1]);

	switch_to(scene, 100, 101, false);
	spe_sample(scene, (struct spe_op){ .pc = 0x10, .context_el2 = 345678 });
	spe_finish(scene);
	assert_contains(summary_after("--itrace=i", ".notes"), "PID namespace");
	ck_assert_str_eq(render_samples("out.data", "pid tid"), "100 101\n");
}
