/* --time, --cpu, --pid and --tid, on the samples of each kind of trace. */
#include "tests/e2e/cli_captures.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/brbe_scene.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

/*
 * The recording lasts from 1 s to 2 s. Sample N is at 0x1000 + 4 N, in the middle of tenth N, on
 * CPU N % 4, in thread N % 3 of these.
 */
static const struct stamp threads[] = { { .pid = 100, .tid = 100 },
					{ .pid = 100, .tid = 101 },
					{ .pid = 200, .tid = 200 } };

enum {
	SAMPLES = 10,
	CPUS = 4,
	CODE_START = 0x1000,
	TENTH = 100000000,
	START = 10 * TENTH,
	END = 20 * TENTH
};

static struct scene *start_etm(void)
{
	return scene_new((struct scene_options){
		.cpus = CPUS, .per_cpu = true, .virtual_time = true, .context_ids = true });
}

static void put_etm_of(struct scene *scene, uint64_t ip, uint64_t time)
{
	struct etm_writer *etm = scene_etm(scene);

	etm_start(etm, ip, AT_EL_TID(0, scene->now.tid));
	etm_timestamp(etm, time);
	etm_atoms(etm, "N");
	etm_timestamp(etm, time);
	scene->now.time++;
	scene_aux(scene, 0);
}

static void put_etm(struct scene *scene, uint64_t ip)
{
	put_etm_of(scene, ip, scene->now.time);
}

static struct scene *start_raw_etm(void)
{
	return scene_new((struct scene_options){ .unit = UNIT_ETE,
						 .raw = true,
						 .per_cpu = true,
						 .virtual_time = true,
						 .context_ids = true });
}

static struct scene *start_spe(void)
{
	return spe_scene_new((struct spe_options){ .scene = SPE_PER_CPU(CPUS) });
}

static void put_spe_of(struct scene *scene, uint64_t ip, uint64_t time)
{
	uint64_t now = scene->now.time;

	spe_sample(scene, (struct spe_op){ .pc = ip, .ticks = time });
	scene->now.time = now + 1;
	spe_aux(scene, 0);
}

static void put_spe(struct scene *scene, uint64_t ip)
{
	put_spe_of(scene, ip, scene->now.time);
}

static struct scene *start_brbe(void)
{
	return brbe_scene_new((struct brbe_options){ .more_fields = PERF_SAMPLE_CPU });
}

static void put_brbe(struct scene *scene, uint64_t ip)
{
	scene->now.time--;
	BRBE_SAMPLE(scene, ip, brbe_entry(0x2000, ip, BRBE_TYPE(UNCOND)));
}

static const struct kind {
	struct scene *(*start)(void);
	void (*put)(struct scene *scene, uint64_t ip);
} kinds[] = { { start_etm, put_etm }, { start_spe, put_spe }, { start_brbe, put_brbe } };

static void start_process(struct scene *scene, int pid)
{
	uint32_t code[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++)
		code[i] = ASM_B_NE(0x100);
	scene_process(scene, pid, "app");
	scene_map(scene, "app",
		  (struct tiny_elf){ .address = CODE_START, .code = code, .code_count = SAMPLES });
}

static void record(const struct kind *kind)
{
	struct scene *scene = kind->start();

	scene->now.time = START;
	start_process(scene, 200);
	start_process(scene, 100);
	scene_thread(scene, 101, "worker");
	for (unsigned i = 0; i < SAMPLES; i++) {
		scene->now.pid = threads[i % COUNT_OF(threads)].pid;
		scene->now.tid = threads[i % COUNT_OF(threads)].tid;
		scene->now.cpu = i % CPUS;
		scene->now.time = START + i * TENTH + TENTH / 2;
		kind->put(scene, CODE_START + 4 * i);
	}
	scene->now.cpu = 0;
	scene->now.time = END;
	capture_exit(scene_capture(scene), scene->now);
	scene_finish(scene);
}

/* The numbers of the samples that are left, in rising order. */
static const char *kept_by(const char *options)
{
	const char *addresses = injected(options, "ip");
	struct blob numbers = { 0 };

	for (unsigned i = 0; i < SAMPLES; i++)
		if (strstr(addresses, rig_format("%x\n", CODE_START + 4 * i)))
			blob_printf(&numbers, "%u", i);
	ck_assert_uint_eq(count_lines(addresses), numbers.size);
	return blob_to_text(&numbers);
}

static const struct {
	const char *options;
	const char *kept;
} filters[] = {
	{ "", "0123456789" },
	{ "--time 1.2,1.5", "234" },
	{ "--time 1.25,1.450000000", "234" },
	{ "--time 1.250000001,1.449999999", "3" },
	{ "--time=1.7,", "789" },
	{ "--time ,1.2", "01" },
	{ "--time '1,1.1 1.5,1.7 1.9,'", "0569" },
	{ "--time 5,6", "" },
	{ "--time 50%/1", "01234" },
	{ "--time 20%/2", "23" },
	{ "--time 20%/1,20%/5", "0189" },
	{ "--time 20%-60%", "2345" },
	{ "--time 0%-20%,80%-100%", "0189" },
	{ "--cpu 1", "159" },
	{ "--cpu 0,2-3", "0234678" },
	{ "--pid 100", "0134679" },
	{ "--pid 200,300", "258" },
	{ "--tid 101", "147" },
	{ "--tid 100,200", "0235689" },
	{ "--pid 100 --cpu 0-1 --time 1.1,1.9", "14" },
};

TEST_LOOP(cli_filter, only_the_chosen_samples_are_kept, COUNT_OF(kinds) * COUNT_OF(filters))
{
	size_t filter = iteration / COUNT_OF(kinds);

	record(&kinds[iteration % COUNT_OF(kinds)]);
	ck_assert_str_eq(kept_by(filters[filter].options), filters[filter].kept);
}

static const struct {
	struct scene *(*start)(void);
	void (*put)(struct scene *scene, uint64_t ip, uint64_t time);
} dated_kinds[] = { { start_etm, put_etm_of },
		    { start_raw_etm, put_etm_of },
		    { start_spe, put_spe_of } };

/* All are on one CPU, and the buffer with sample 8 holds trace of the fourth tenth. */
TEST_LOOP(cli_filter, trace_in_the_window_is_kept_though_its_buffer_comes_late,
	  COUNT_OF(dated_kinds))
{
	struct scene *scene = dated_kinds[iteration].start();

	scene->now.time = START;
	start_process(scene, 100);
	for (unsigned i = 0; i < SAMPLES; i++) {
		scene->now.time = START + i * TENTH + TENTH / 2;
		dated_kinds[iteration].put(scene, CODE_START + 4 * i,
					   scene->now.time - (i == 8 ? 5 * TENTH : 0));
		scene_drain(scene);
	}
	scene_finish(scene);
	ck_assert_str_eq(kept_by("--time 1.2,1.5"), "2348");
	ck_assert_str_eq(kept_by("--time 1.2,1.5 --itrace=i1i"), "2348");
	/* Two buffers before the window are passed over, and three after it. */
	ck_assert_str_eq(
		summary_after("--time 1.2,1.5", ".trace.unwanted_bytes > .trace.bytes / 3"),
		"true");
	ck_assert_str_eq(summary_after("--time 1.2,", ".trace.unwanted_bytes > 0"), "true");
	ck_assert_str_eq(kept_by("--time 1.2,1.5 --itrace=i1iZ"), "234");
	ck_assert_str_eq(summary_after("--time 1.2,1.5 --itrace=i1iZ", ".trace.unwanted_bytes > 0"),
			 "true");
}

static const struct {
	const char *options;
	const char *blamed;
} empty[] = {
	{ "--time 5,6 --cpu 1", "--time" },
	{ "--cpu 9", "--cpu" },
	{ "--pid 99 --time 1,", "--pid" },
	{ "--tid 99", "--tid" },
	{ "--pid 200 --tid 101", "the combination of filters" },
};

TEST_LOOP(cli_filter, one_that_matches_nothing_is_named_with_the_time_span, 2 * COUNT_OF(empty))
{
	record(&kinds[iteration % 2]);
	ck_assert_str_eq(
		summary_after(empty[iteration / 2].options, ".notes[]"),
		rig_format(
			"%s matched no sample; the trace runs from 1.0%d0000000 to 1.950000001 s",
			empty[iteration / 2].blamed, iteration % 2 ? 0 : 5));
	ck_assert_str_eq(summary_after("--cpu 1", ".notes"), "[]");
}

TEST(cli_filter, a_recording_without_times_is_called_that)
{
	record_etm_loop();
	ck_assert_str_eq(summary_after("--time 5,6", ".notes[]"),
			 "--time matched no sample; the recording has no times");
}

TEST(cli_filter, the_side_band_outside_the_range_still_names_the_samples)
{
	record(&kinds[0]);
	ck_assert_str_eq(summary_after("--time 1.4,1.5 --cpu 0 --tid 101", ".samples.total"), "1");
	ck_assert_str_eq(squeeze(must(run_perf("script -i out.data -F comm,ip,sym")).out),
			 "worker 1010 main\n");
}

static const struct {
	const char *option;
	const char *value;
} bad[] = {
	{ "--time", "soon" },	 { "--time", "2,1" },	 { "--time", "1.2.3,4" },
	{ "--time", "10%/0" },	 { "--time", "10%/11" }, { "--time", "50%-20%" },
	{ "--time", "0%-101%" }, { "--time", "6, 8" },	 { "--time", "6 ,8" },
	{ "--time", "6 8" },	 { "--cpu", "3-1" },	 { "--cpu", "one" },
	{ "--cpu", "" },	 { "--pid", "12x" },	 { "--tid", "99999999999" },
};

TEST_LOOP(cli_filter, a_bad_value_is_wrong_usage, COUNT_OF(bad))
{
	expect_usage_error(rig_format("%s '%s'", bad[iteration].option, bad[iteration].value),
			   bad[iteration].option);
}

/* perf lists the processes and copies the kernel before it starts the trace, and stays on after. */
static void record_late_trace(struct scene_options options, uint64_t announced_at)
{
	struct scene *scene = scene_with_app(options, LOOP);

	scene->now.time = announced_at;
	if (announced_at)
		capture_itrace_start(scene->capture, scene->now);
	trace_between(scene, 0x1000, "EEEN", 2000000, 2008000);
	scene_aux(scene, 0);
	scene->now.time = 9000000;
	capture_comm(scene->capture, scene->now, "later");
	scene_finish(scene);
}

TEST_LOOP(cli_filter, times_count_from_the_first_timestamp, 4)
{
	struct scene_options options = SYSTEM_WIDE(1);

	options.raw = iteration & 1;
	record_late_trace(options, iteration & 2 ? 1000000 : 0);
	ck_assert_str_eq(decoded("--itrace=i1i --time +2us,+3us", "time"), "2002000, 2003000");
	ck_assert_str_eq(summary_value(".span[]"), "2000000, 2008001");
	ck_assert_str_eq(decoded("--itrace=i1i --time 75%-100%", "time"),
			 "2006000, 2007000, 2008000");
}

TEST(cli_filter, a_pipe_has_the_span_of_its_trace)
{
	struct scene_options options = SYSTEM_WIDE(1);

	options.pipe = true;
	record_late_trace(options, 1000000);
	must(run_shell("cat perf.data | %s -i - -o out.data --summary summary.json",
		       traceinject_path()));
	ck_assert_str_eq(summary_value(".span[]"), "2000000, 2008001");
}

TEST(cli_filter, without_trace_time_the_span_begins_when_tracing_starts)
{
	record_late_trace(SYSTEM_WIDE(1), 1000000);
	ck_assert_str_eq(summary_after("--itrace=i1iZ", ".span.first_ns"), "1000000");
}
