/* The series of tasks that the input makes of a recording. */
#include "inject/input/task_queue.h"

#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

enum {
	ROUND_TIME = 10000
};

static struct stats stats;

/* Gives each loaded task to `visit`. Without a prescan, the input knows as little as of a pipe. */
static void read_tasks(bool merges, bool prescans, void (*visit)(const struct task *task))
{
	static const struct ti_settings given;
	static const struct settings settings = { .given = &given, .code.given = &given };
	struct plan plan = {
		.settings = &settings, .has_etm = true, .window_last = FOREVER, .merges = merges
	};
	struct reader *reader = reader_open("perf.data");
	struct prescan prescan = { 0 };
	struct task_queue *queue;
	struct sideband sideband;
	struct ingest ingest;
	struct task *task;
	int result;

	stats = (struct stats){ 0 };
	sideband_init(&sideband, &settings.code);
	ck_assert_int_eq(ingest_open(&ingest, reader, &sideband), 0);
	if (prescans)
		ck_assert_int_eq(prescan_take(&prescan, &ingest, false), 0);
	plan.timed = plan.has_timestamps = plan.shares_clock = plan.etm_is_dated = ingest.timed;
	queue = task_queue_new(&ingest, &plan, &prescan, &stats);
	while ((result = task_queue_next(queue, true, &task)) > 0) {
		ck_assert_int_eq(task_load(task), 0);
		visit(task);
		task_free(task);
	}
	ck_assert_int_eq(result, 0);
	task_queue_free(queue);
	ingest_close(&ingest);
	reader_close(reader);
	sideband_free(&sideband);
}

static struct blob story;

static void tell(const struct task *task)
{
	static const char *const names[] = {
		[RECORD_MMAP2] = "mmap ", [RECORD_COMM] = "comm ", [RECORD_EXIT] = "exit "
	};
	struct entry entry;

	if (task->kind == TASK_ETM)
		blob_printf(&story, "cpu%u ", task->piece.unit->cpu);
	for (size_t at = 0; task->kind == TASK_RECORDS && at < task->bytes.size;) {
		at = entry_get(&task->bytes, at, &entry);
		if (entry.record.type < COUNT_OF(names) && names[entry.record.type])
			blob_printf(&story, "%s", names[entry.record.type]);
	}
}

static const char *story_of(bool merges, bool prescans)
{
	read_tasks(merges, prescans, tell);
	return blob_to_text(&story);
}

static struct scene *timed_scene(bool raw)
{
	struct scene_options options = SYSTEM_WIDE(2);

	options.raw = raw;
	options.unit = raw ? UNIT_ETE : UNIT_ETMV4;
	return scene_new(options);
}

/* Trace that ran at one time, with an AUX record of another. */
static void run(struct scene *scene, int cpu, uint64_t ran_at, uint64_t reported_at)
{
	scene->now.cpu = cpu;
	trace_between(scene, APP_TEXT, "EEEE", ran_at, ran_at + 8);
	scene->now.time = reported_at;
	scene_aux(scene, 0);
}

/* In a file, frames are matched ahead of their turn, and all that lies between is held. */
TEST_LOOP(task_queue, puts_trace_in_the_place_of_its_aux_record, 4)
{
	struct scene *scene = timed_scene(iteration & 1);
	struct blob expected = { 0 };

	for (unsigned i = 0; i < 300; i++) {
		run(scene, i % 2, 100 * i + 10, 100 * i + 50);
		capture_comm(scene_capture(scene), scene->now, "name");
		blob_printf(&expected, "cpu%u comm ", i % 2);
		if (i % 7 == 6)
			scene_drain(scene);
	}
	scene_finish(scene);
	ck_assert_str_eq(story_of(false, iteration & 2), blob_to_text(&expected));
}

TEST(task_queue, without_times_puts_mappings_before_trace_and_exits_after_it)
{
	struct scene *scene = scene_new((struct scene_options){ 0 });

	scene_process(scene, APP_PID, "app");
	capture_exit(scene_capture(scene), scene->now);
	trace_at(scene, APP_TEXT, "E");
	scene_aux(scene, 0);
	scene_drain(scene);
	capture_mmap2(scene_capture(scene), scene->now,
		      (struct rig_mapping){ .start = APP_TEXT, .size = 0x1000, .path = "app" });
	scene_finish(scene);
	ck_assert_str_eq(story_of(false, true), "comm mmap cpu0 exit ");
}

TEST_LOOP(task_queue, lets_the_buffers_take_turns_only_for_a_merge, 2)
{
	struct scene *scene = timed_scene(iteration);

	/* perf copies one CPU's records after the other's. */
	for (int cpu = 0; cpu < 2; cpu++) {
		for (unsigned i = 1; i <= 3; i++)
			run(scene, cpu, 100 * i + 50 * cpu, 100 * i + 50 * cpu + 10);
	}
	scene_finish(scene);
	ck_assert_str_eq(story_of(false, true), "cpu0 cpu0 cpu0 cpu1 cpu1 cpu1 ");
	assert_contains(story_of(true, true), " cpu0 cpu1 cpu0 cpu1 ");
}

static uint64_t watermark, broken_promises;

static void check_watermark(const struct task *task)
{
	broken_promises += task->kind == TASK_ETM && task->piece.first_timestamp < watermark;
	watermark = max64(watermark, task->watermark);
}

TEST_LOOP(task_queue, holds_a_merge_back_for_late_trace_only_in_a_file, 2)
{
	struct scene *scene = timed_scene(true);
	const uint64_t rounds = 40;
	bool is_file = iteration;

	for (uint64_t round = 1; round <= rounds; round++) {
		run(scene, 0, round * ROUND_TIME, round * ROUND_TIME + 10);
		if (round == rounds)
			run(scene, 1, ROUND_TIME, round * ROUND_TIME + 20);
		scene_drain(scene);
	}
	scene_finish(scene);
	read_tasks(true, is_file, check_watermark);
	ck_assert_uint_gt(watermark, rounds / 2 * ROUND_TIME);
	ck_assert_uint_eq(broken_promises, !is_file);
	ck_assert_uint_eq(stats.late_fragments, !is_file);
}

static struct blob joined;
static unsigned pieces;

static void join_piece(const struct task *task)
{
	static const uint8_t sync[12] = { [11] = 0x80 };

	if (task->kind != TASK_ETM)
		return;
	ck_assert_int_eq(task->piece.first, !pieces++);
	ck_assert_mem_eq(task->bytes.bytes, sync, sizeof(sync));
	blob_put(&joined, task->bytes.bytes, task_trace_size(task));
}

TEST_LOOP(task_queue, cuts_long_trace_at_sync_points_and_keeps_every_byte, 2)
{
	struct scene *scene = timed_scene(iteration);
	const struct blob *written = etm_bytes(scene_etm(scene));
	struct blob trace = { 0 };

	for (uint64_t time = 100; written->size < 600 << 10; time += 10)
		trace_between(scene, APP_TEXT, "EEEN", time, time + 8);
	blob_put(&trace, written->data, written->size);
	scene_finish(scene);
	read_tasks(false, true, join_piece);
	ck_assert_uint_ge(pieces, 4);
	ck_assert_uint_ge(joined.size, trace.size); /* there may be padding */
	ck_assert_int_eq(memcmp(joined.data, trace.data, trace.size), 0);
	blob_free(&trace);
	blob_free(&joined);
}
