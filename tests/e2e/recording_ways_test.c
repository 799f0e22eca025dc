/*
 * One run, in each way that Linux records it. Every sample must have its thread, CPU and time, or
 * the product must say that it is unsure; and it may say so only where the recording does not tell.
 */
#include "tests/rig/check/expect.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

enum hardware {
	SHARED_ETR,
	TRBE,
	SPE,
	HARDWARE_COUNT
};

enum target {
	PER_THREAD,
	WORKLOAD, /* tracing stops whenever a thread leaves its CPU */
	ALL_CPUS,
	TARGET_COUNT
};

enum timing {
	NO_TIMESTAMPS,
	TIMESTAMPS,
	NO_TIME_CONV,
	OTHER_CLOCK,
	TIMING_COUNT
};

enum context {
	NO_CONTEXT_IDS,
	CONTEXT_IDS,
	PID_NAMESPACE, /* ETM leaves them out, and SPE gives those of the host */
	CONTEXT_COUNT
};

struct way {
	enum hardware hardware;
	enum target target;
	enum timing timing;
	enum context context;
	bool switch_records, snapshot, pipe;
};

enum {
	CPUS = 2,
	SLICES = 6,
	SLICE_TIME = 10000,
	END_TIME = (SLICES + 1) * SLICE_TIME,
	HOST_OFFSET = 345000,
	/* The records' clock is far from the ticks, unless TIME_CONV relates the two. */
	TIME_ZERO = 5000000,
};

#define UNSURE "may have the wrong thread"

static const int threads[SLICES] = { 100, 200, 300, 400, 400, 100 };

static struct scene *start_scene(const struct way *way)
{
	struct scene_options options = {
		.unit = way->hardware == TRBE ? UNIT_ETE : UNIT_ETMV4,
		.raw = way->hardware == TRBE,
		.alignment = way->hardware == TRBE && !way->snapshot ? 64 : 0,
		.cpus = CPUS,
		.per_cpu = way->target != PER_THREAD,
		.record_times = true,
		.timestamps = way->timing != NO_TIMESTAMPS,
		.virtual_time = way->timing != NO_TIMESTAMPS,
		.clock = { .multiplier = 1, .zero = TIME_ZERO },
		.no_time_conv = way->timing == NO_TIME_CONV,
		.other_clock = way->timing == OTHER_CLOCK,
		.context_ids = way->context != NO_CONTEXT_IDS,
		.snapshot = way->snapshot,
		.pipe = way->pipe,
	};
	struct scene *scene = way->hardware == SPE
				      ? spe_scene_new((struct spe_options){ .scene = options })
				      : scene_new(options);

	for (int pid = 100; pid <= 400; pid += 100) {
		scene_process(scene, pid, "app");
		scene_map(scene, "app",
			  APP(ASM_B_NE(8), ASM_B_NE(8), ASM_B_NE(8), ASM_B_NE(8), ASM_B_NE(8),
			      ASM_B_NE(8), ASM_B_NE(8)));
	}
	return scene;
}

static void become(struct scene *scene, int tid, unsigned cpu, uint64_t ticks)
{
	scene->now.pid = scene->now.tid = tid;
	scene->now.cpu = cpu;
	scene->now.time = TIME_ZERO + ticks;
}

static void run_one_instruction(struct scene *scene, const struct way *way, uint64_t address,
				uint64_t ticks)
{
	struct etm_writer *etm = scene_etm(scene);
	bool is_contained = way->context == PID_NAMESPACE;

	if (way->hardware == SPE) {
		spe_sample(scene, (struct spe_op){
					  .pc = address,
					  .ticks = way->timing == NO_TIMESTAMPS ? 0 : ticks,
					  .context_el1 = is_contained ? HOST_OFFSET + scene->now.tid
								      : 0 });
		return;
	}
	etm_start(etm, address, is_contained ? AT_EL(0) : current_context(scene, 0));
	if (way->timing != NO_TIMESTAMPS)
		etm_timestamp(etm, ticks - 1);
	etm_atom(etm, false);
	if (way->timing != NO_TIMESTAMPS)
		etm_timestamp(etm, ticks);
}

/* The last CPU to stop empties the sink that all of them write to. */
static void empty_shared_sink(struct scene *scene)
{
	struct formatter formatter = { 0 };

	for (unsigned cpu = 0; cpu < CPUS; cpu++)
		if (etm_bytes(&scene->writers[cpu])->size)
			move_to_frames(&formatter, scene->units[cpu].trace_id,
				       &scene->writers[cpu]);
	formatter_pad(&formatter);
	scene_aux_bytes(scene, formatter.frames.data, formatter.frames.size, 0);
	blob_free(&formatter.frames);
}

static void stop_tracing(struct scene *scene, const struct way *way, bool is_last)
{
	if (way->hardware == SPE)
		spe_aux(scene, 0);
	else if (way->hardware == TRBE)
		scene_aux(scene, 0);
	else if (is_last || way->target == PER_THREAD)
		empty_shared_sink(scene);
}

static void record_switch(struct scene *scene, const struct way *way,
			  enum switch_direction direction)
{
	if (way->switch_records && way->target == ALL_CPUS)
		capture_switch_cpu_wide(scene->capture, scene->now, direction, 0, 0);
	else if (way->switch_records)
		capture_switch(scene->capture, scene->now, direction);
}

static void record_slice(struct scene *scene, const struct way *way, unsigned slice)
{
	uint64_t start = (uint64_t)(slice + 1) * SLICE_TIME;
	bool is_last_on_cpu = slice >= SLICES - CPUS;

	become(scene, threads[slice], slice % CPUS, start);
	record_switch(scene, way, SWITCHED_IN);
	if (way->target != ALL_CPUS || slice < CPUS)
		capture_itrace_start(scene->capture, scene->now);
	run_one_instruction(scene, way, APP_TEXT + 4 * slice, start + 1000);
	become(scene, threads[slice], slice % CPUS, start + 2000);
	if (way->target != ALL_CPUS || !is_last_on_cpu)
		record_switch(scene, way, SWITCHED_OUT);
	if (way->target != ALL_CPUS || is_last_on_cpu)
		stop_tracing(scene, way, slice == SLICES - 1);
}

static bool recording_tells_threads(const struct way *way)
{
	bool has_time = way->timing == TIMESTAMPS;

	if (way->context == CONTEXT_IDS || way->target == PER_THREAD)
		return true;
	if (way->target == WORKLOAD)
		return way->hardware != SHARED_ETR || has_time;
	return has_time && way->switch_records;
}

static const char *name_of(const struct way *way)
{
	return rig_format("hardware %d, target %d, timing %d, context %d, switch records %d",
			  way->hardware, way->target, way->timing, way->context,
			  way->switch_records);
}

static void check_sample(const struct way *way, const struct rig_sample *sample, bool is_unsure)
{
	unsigned slice = (sample->ip - APP_TEXT) / 4;
	uint64_t ran = TIME_ZERO + (uint64_t)(slice + 1) * SLICE_TIME + 1000;
	uint64_t latest = way->timing == TIMESTAMPS ? ran : TIME_ZERO + END_TIME;

	if (slice >= SLICES || (!is_unsure && sample->tid != threads[slice]) ||
	    sample->cpu != (int)(slice % CPUS) || sample->time < ran || sample->time > latest)
		ck_abort_msg("%s: slice %u has thread %d, CPU %d, time %ju", name_of(way), slice,
			     sample->tid, sample->cpu, (uintmax_t)sample->time);
}

static void check_way(const struct way *way)
{
	struct scene *scene = start_scene(way);
	struct rig_sample sample;
	unsigned seen = 0, count = 0;

	for (unsigned slice = 0; slice < SLICES; slice++)
		record_slice(scene, way, slice);
	scene_finish(scene);

	const char *said =
		must(convert_by(way->pipe ? FROM_PIPE : 0, "perf.data", "--itrace=i1i")).err;
	bool is_unsure = strstr(said, UNSURE),
	     ignores_time = strstr(said, "timestamps are not used");
	struct readback *output = readback_open("out.data");

	ck_assert_msg(is_unsure != recording_tells_threads(way) &&
			      strstr(said, "Lost     nothing") &&
			      ignores_time == (way->timing >= NO_TIME_CONV),
		      "%s:\n%s", name_of(way), said);
	for (; readback_next_sample(output, &sample); count++) {
		check_sample(way, &sample, is_unsure);
		seen |= 1U << (sample.ip - APP_TEXT) / 4;
	}
	ck_assert_msg(count == SLICES && seen == (1U << SLICES) - 1, "%s", name_of(way));
	readback_close(output);
}

TEST_LOOP(recording_ways, give_the_right_samples_or_say_that_they_are_unsure,
	  4 * HARDWARE_COUNT * TARGET_COUNT)
{
	struct way way = { .snapshot = iteration & 1,
			   .pipe = iteration & 2,
			   .hardware = iteration / 4 % HARDWARE_COUNT,
			   .target = iteration / 4 / HARDWARE_COUNT };

	for (unsigned i = 0; i < 2 * TIMING_COUNT * CONTEXT_COUNT; i++) {
		way.switch_records = i % 2;
		way.timing = i / 2 % TIMING_COUNT;
		way.context = i / 2 / TIMING_COUNT;
		check_way(&way);
	}
}
