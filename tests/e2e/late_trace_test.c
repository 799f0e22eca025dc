/* Trace that comes many rounds after it ran, and CPUs that have none for many rounds. */
#include "tests/rig/check/readback.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

enum {
	ROUNDS = 60,
	ROUND_TIME = 10000,
	OTHER_TID = 101,
};

static uint64_t time_in(unsigned round, uint64_t offset)
{
	return (round + 1) * (uint64_t)ROUND_TIME + offset;
}

/* Each CPU has a thread of its own. */
static void act_on(struct scene *scene, int cpu, uint64_t time)
{
	scene->now.cpu = cpu;
	scene->now.tid = APP_PID + cpu;
	scene->now.time = time;
}

static void announce_start(struct scene *scene)
{
	struct stamp stamp = scene->now;

	stamp.event = SCENE_TRACE_EVENT;
	capture_itrace_start(scene_capture(scene), stamp);
}

static void record_sample(struct scene *scene, unsigned event)
{
	struct rig_sample sample = sample_now(scene, event, APP_TEXT);

	capture_sample(scene_capture(scene), &sample);
}

enum buffers {
	PER_CPU_FRAMES,
	PER_CPU_RAW,
	PER_THREAD,
	SNAPSHOTS,
	BUFFER_KINDS
};

static struct scene *new_scene(enum buffers buffers, bool pipe)
{
	struct scene_options options = SYSTEM_WIDE(2);

	options.pipe = pipe;
	options.per_cpu = buffers != PER_THREAD;
	options.raw = buffers == PER_CPU_RAW;
	options.unit = options.raw ? UNIT_ETE : UNIT_ETMV4;
	options.snapshot = buffers == SNAPSHOTS;
	return scene_new(options);
}

static void start_threads(struct scene *scene)
{
	start_app(scene, LOOP);
	scene_thread(scene, OTHER_TID, "other");
}

static void run_and_report(struct scene *scene, int cpu, uint64_t time)
{
	act_on(scene, cpu, time);
	trace_between(scene, APP_TEXT, "EEEE", time, time + 8);
	scene_aux(scene, 0);
}

/* CPU 0 reports `reports` times in each round, and CPU 1 only at the end. Both have samples. */
static void record_late_cpu(struct scene *scene, unsigned rounds, unsigned reports)
{
	unsigned event = add_sampling_event(scene, 0);

	start_threads(scene);
	act_on(scene, 1, time_in(0, 0));
	trace_between(scene, APP_TEXT, "E", time_in(0, 0), time_in(0, 2));
	for (unsigned round = 0; round < rounds; round++) {
		for (unsigned i = 0; i < reports; i++) {
			act_on(scene, 0, time_in(round, 15 + 10 * i));
			record_sample(scene, event);
			run_and_report(scene, 0, time_in(round, 10 + 10 * i));
		}
		act_on(scene, 1, time_in(round, 5000));
		record_sample(scene, event);
		etm_atoms(scene_etm(scene), "EEEE");
		etm_timestamp(scene_etm(scene), time_in(round, 9000));
		scene_drain(scene);
	}
	scene->now.time = time_in(rounds, 0);
	scene_finish(scene);
}

static uint64_t count_samples_with_branches(void)
{
	struct readback *file = readback_open("out.data");
	struct rig_sample sample;
	uint64_t count = 0;

	while (readback_next_sample(file, &sample))
		count += sample.branch_count != 0;
	readback_close(file);
	return count;
}

/* perf sorts what lies between rounds, and cannot go back beyond the one before the last. */
static uint64_t count_sound_rounds(void)
{
	struct readback *file = readback_open("out.data");
	uint64_t rounds = 0, latest = 0, at_round = 0, delivered = 0;
	struct rig_record record;

	while (readback_next_record(file, &record)) {
		if (record.type == PERF_RECORD_SAMPLE) {
			uint64_t time = readback_parse_sample(file, &record).time;

			if (time < delivered)
				ck_abort_msg("a sample at %ju follows %ju", time, delivered);
			latest = time > latest ? time : latest;
		} else if (record.type == RIG_RECORD_FINISHED_ROUND) {
			delivered = at_round;
			at_round = latest;
			rounds++;
		}
	}
	readback_close(file);
	return rounds;
}

TEST_LOOP(late_trace, from_a_file_gives_every_sample_its_branches, BUFFER_KINDS)
{
	record_late_cpu(new_scene(iteration, false), ROUNDS, 1);
	must(try_decoding("--itrace=L"));
	ck_assert_uint_eq(count_samples_with_branches(), 2 * ROUNDS);
	ck_assert_uint_eq(summary_number(".trace.late_fragments"), 0);
	ck_assert_uint_ge(count_sound_rounds(), ROUNDS / 12);
}

TEST_LOOP(late_trace, from_a_pipe_is_counted_and_said, BUFFER_KINDS)
{
	record_late_cpu(new_scene(iteration, true), ROUNDS, 1);
	assert_contains(
		must(convert_by(FROM_PIPE, "perf.data", "--itrace=L --summary summary.json")).err,
		"1 AUX record(s) came too late");
	ck_assert_uint_eq(summary_number(".trace.late_fragments"), 1);
	ck_assert_uint_lt(count_samples_with_branches(), 2 * ROUNDS);
	ck_assert_uint_gt(count_samples_with_branches(), ROUNDS);
}

TEST(late_trace, from_a_pipe_is_waited_for_some_rounds)
{
	record_late_cpu(new_scene(PER_CPU_RAW, true), 8, 1);
	must(convert_by(FROM_PIPE, "perf.data", "--itrace=L --summary summary.json"));
	ck_assert_uint_eq(summary_number(".trace.late_fragments"), 0);
	ck_assert_uint_eq(count_samples_with_branches(), 2 * 8);
}

TEST_WITH(late_trace, is_waited_for_in_flat_memory, .lacks = lacks_unsanitized_product)
{
	record_late_cpu(new_scene(PER_CPU_RAW, false), 2000, 100);

	struct outcome outcome = must(try_decoding("--itrace=L2 --threads 2"));

	ck_assert_uint_eq(count_samples_with_branches(), 2000 * 101);
	ck_assert_int_le(outcome.peak_kib, 32 << 10);
}

/* The thread makes a call on CPU 1, whose trace comes last, and goes on inside it on CPU 0. */
TEST(late_trace, gives_its_calls_to_the_chains_on_another_cpu)
{
	struct scene *scene = new_scene(PER_CPU_RAW, false);

	start_app(scene, APP(ASM_BL(8), ASM_NOP, ASM_B_NE(0), ASM_RET));
	scene->now.cpu = 1;
	trace_between(scene, 0x1000, "E", 1000, 1100);
	scene->now.cpu = 0;
	trace_between(scene, 0x1008, "E", 2000, 2100);
	scene_aux(scene, 0);
	for (unsigned round = 0; round < ROUNDS; round++) {
		scene->now.time = time_in(round, 0);
		capture_comm(scene->capture, scene->now, "app");
		scene_drain(scene);
	}
	scene->now.cpu = 1;
	scene_finish(scene);
	ck_assert_str_eq(decoded("--itrace=i1ig", "chain"), "[user 1000], [user 1008 1004]");
}

enum signs {
	SWITCHES = 1,
	STARTS = 2,
};

struct idle_case {
	enum buffers buffers;
	bool pipe;
	unsigned signs;
	bool starts_idle;
};

static void enter(struct scene *scene, unsigned signs)
{
	if (signs & STARTS)
		announce_start(scene);
	if (signs & SWITCHES)
		capture_switch(scene_capture(scene), scene->now, SWITCHED_IN);
}

static void leave(struct scene *scene, unsigned signs)
{
	if (signs & SWITCHES)
		capture_switch(scene_capture(scene), scene->now, SWITCHED_OUT);
	scene->now.time++;
}

static void take_turn(struct scene *scene, int cpu, uint64_t time, unsigned signs)
{
	act_on(scene, cpu, time);
	enter(scene, signs);
	trace_between(scene, APP_TEXT, "EEEE", time + 1, time + 9);
	leave(scene, signs);
	scene_aux(scene, 0);
}

static void record_idle_cpu(const struct idle_case *how)
{
	struct scene *scene = new_scene(how->buffers, how->pipe);

	start_threads(scene);
	for (unsigned round = 0; round < ROUNDS; round++) {
		take_turn(scene, 0, time_in(round, 0), how->signs);
		if ((!round && !how->starts_idle) || round == ROUNDS - 1)
			take_turn(scene, 1, time_in(round, 100), how->signs);
		scene_drain(scene);
	}
	scene_finish(scene);
}

static const struct idle_case idle_cases[] = {
	{ PER_CPU_RAW, true, SWITCHES, false },
	{ PER_CPU_RAW, false, SWITCHES, false },
	{ PER_CPU_RAW, false, STARTS, false },
	{ PER_CPU_RAW, false, STARTS, true },
	{ PER_CPU_RAW, true, SWITCHES | STARTS, true },
	{ PER_CPU_FRAMES, true, SWITCHES | STARTS, false },
	{ PER_CPU_FRAMES, false, STARTS, true },
	{ PER_THREAD, true, SWITCHES | STARTS, false },
	{ PER_THREAD, false, STARTS, true },
	{ SNAPSHOTS, true, SWITCHES, false },
};

TEST_LOOP(idle_cpu, does_not_stop_the_rounds, COUNT_OF(idle_cases))
{
	unsigned route = idle_cases[iteration].pipe ? FROM_PIPE : 0;

	record_idle_cpu(&idle_cases[iteration]);
	must(convert_by(route, "perf.data", "--itrace=i1i"));
	ck_assert_uint_ge(count_sound_rounds(), ROUNDS / 3);
	must(convert_by(route, "perf.data", "--itrace=i1ig --summary summary.json"));
	ck_assert_uint_ge(count_sound_rounds(), ROUNDS / 12);
	ck_assert_uint_eq(summary_number(".trace.late_fragments"), 0);
}

/* No record says that it is idle, but the merge has read ahead and seen its next timestamp. */
TEST(idle_cpu, does_not_stop_the_rounds_of_a_merge)
{
	record_idle_cpu(&(struct idle_case){ .buffers = PER_CPU_RAW });
	must(convert_by(0, "perf.data", "--itrace=i1ig"));
	ck_assert_uint_ge(count_sound_rounds(), ROUNDS / 12);
}

TEST_LOOP(idle_cpu, does_not_stop_the_rounds_of_spe, 2)
{
	struct spe_options options = { .scene = SPE_PER_CPU(2) };

	options.scene.pipe = iteration;

	struct scene *scene = spe_scene_new(options);

	start_threads(scene);
	for (unsigned round = 0; round < ROUNDS; round++) {
		for (int cpu = 0; cpu <= (!round || round == ROUNDS - 1); cpu++) {
			act_on(scene, cpu, time_in(round, 2000 * cpu));
			enter(scene, SWITCHES);
			spe_sample(scene, (struct spe_op){ .pc = APP_TEXT });
			leave(scene, SWITCHES);
			spe_aux(scene, 0);
		}
		scene_drain(scene);
	}
	spe_finish(scene);
	must(convert_by(iteration ? FROM_PIPE : 0, "perf.data", "--itrace=i1i"));
	ck_assert_uint_ge(count_sound_rounds(), ROUNDS / 3);
}

TEST_LOOP(idle_cpu, is_one_whose_thread_has_exited, 2)
{
	struct scene *scene = new_scene(iteration ? PER_THREAD : PER_CPU_RAW, true);

	start_threads(scene);
	act_on(scene, 1, 100);
	enter(scene, STARTS | SWITCHES);
	run_and_report(scene, 1, 101);
	capture_exit(scene->capture, scene->now);
	for (unsigned round = 0; round < ROUNDS; round++) {
		take_turn(scene, 0, time_in(round, 0), STARTS | SWITCHES);
		scene_drain(scene);
	}
	scene_finish(scene);
	must(convert_by(FROM_PIPE, "perf.data", "--itrace=i1i"));
	ck_assert_uint_ge(count_sound_rounds(), ROUNDS / 3);
}

/* Its buffer filled, so it has an AUX record, but it runs on and reports again only at the end. */
TEST_LOOP(idle_cpu, is_not_one_that_runs_on_after_an_aux_record, 2)
{
	struct scene *scene = new_scene(PER_CPU_RAW, iteration);

	start_threads(scene);
	act_on(scene, 1, 100);
	enter(scene, STARTS | SWITCHES);
	run_and_report(scene, 1, 101);
	trace_between(scene, APP_TEXT, "EEEE", 200, 300);
	for (unsigned round = 0; round < ROUNDS; round++) {
		take_turn(scene, 0, time_in(round, 0), STARTS | SWITCHES);
		scene_drain(scene);
	}
	act_on(scene, 1, time_in(ROUNDS, 0));
	scene_finish(scene);
	must(convert_by(iteration ? FROM_PIPE : 0, "perf.data", "--itrace=i1i"));
	ck_assert_uint_le(count_sound_rounds(), 2);
}

/* CPU 0 leaves without an AUX record, because CPU 1 has joined it in the sink. */
TEST_LOOP(idle_cpu, may_have_left_its_trace_in_a_shared_sink, 2)
{
	struct scene *scene = new_scene(PER_CPU_FRAMES, iteration);
	struct formatter sink = { 0 };

	start_threads(scene);
	take_turn(scene, 1, 100, STARTS | SWITCHES);
	for (unsigned round = 0; round < ROUNDS; round++) {
		act_on(scene, round >= ROUNDS / 3 && round != ROUNDS / 2, time_in(round, 0));
		if (!round || round == ROUNDS / 3) {
			enter(scene, STARTS | SWITCHES);
			trace_between(scene, APP_TEXT, "EE", time_in(round, 1), time_in(round, 9));
			move_to_frames(&sink, scene->units[scene->now.cpu].trace_id,
				       scene_etm(scene));
		} else if (round == ROUNDS / 2) {
			leave(scene, SWITCHES);
		}
		record_sample(scene, SCENE_DUMMY_EVENT);
		scene_drain(scene);
	}
	formatter_pad(&sink);
	scene_aux_bytes(scene, sink.frames.data, sink.frames.size, 0);
	blob_free(&sink.frames);
	scene_finish(scene);
	must(convert_by(iteration ? FROM_PIPE : 0, "perf.data", "--itrace=i1i"));
	ck_assert_uint_le(count_sound_rounds(), 2);
	assert_contains(one_line(render_event_samples("out.data", "instructions", "cpu time")),
			"0 10009");
}
