/* Files as simpleperf, `perf record --tail-synthesize` and compressors leave them. */
#include "tests/rig/check/expect.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/brbe_scene.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/simpleperf.h"
#include "tests/rig/write/spe_scene.h"
#include "tests/rig/write/tail.h"

static void assert_loop_is_named(unsigned laps)
{
	expect_lines(render_samples("out.data", "ip"), loop_addresses(laps));
	assert_contains(script_of("out.data", "-F comm,ip,sym"), "app 1004 main\n");
}

TEST_LOOP(simpleperf, keeps_mappings_in_a_feature_and_compresses_trace, 8)
{
	struct simpleperf_options options = { iteration & 1, iteration & 2 };

	loop_record((struct scene_options){ .path = "plain.data", .per_cpu = true }, 3, 500);
	simpleperf_rewrite("plain.data", "perf.data", options);
	must(convert_by(iteration & 4 ? FROM_PIPE : 0, "perf.data", "--itrace=i1i --strict"));
	assert_loop_is_named(1500);
	must(run_traceinject("-i out.data -o again.data"));
	ck_assert_uint_eq(count_records("again.data", PERF_RECORD_MMAP2), 1);
}

TEST(simpleperf, compression_does_not_change_the_automatic_period)
{
	loop_record((struct scene_options){ .per_cpu = true }, 2, 3000000);
	must(run_shell("cp perf.data plain.data"));

	const char *plain = summary_after("", ".samples.total");

	simpleperf_rewrite("plain.data", "perf.data",
			   (struct simpleperf_options){ .compressed = true });
	ck_assert_str_eq(summary_after("", ".samples.total"), plain);
}

TEST(simpleperf, a_damaged_init_map_is_refused)
{
	static const uint8_t too_long[8] = { PERF_RECORD_COMM, [6] = 16 };
	struct capture *capture = traceless_capture("perf.data", CAPTURE_FILE);

	capture_feature(capture, SIMPLEPERF_FEATURE_INIT_MAP, too_long, sizeof(too_long));
	capture_finish(capture);
	assert_contains(refusal_of(""), "init_map feature+0x0: a record claims 16 bytes, 8 remain");
}

TEST(simpleperf, damaged_compressed_trace_is_refused)
{
	loop_record((struct scene_options){ .path = "plain.data", .per_cpu = true }, 1, 5);
	simpleperf_rewrite("plain.data", "perf.data",
			   (struct simpleperf_options){ .compressed = true });

	struct blob file = rig_read_file("perf.data");
	uint64_t end = rig_u64_at(file.data + HEADER_AT_DATA_OFFSET) +
		       rig_u64_at(file.data + HEADER_AT_DATA_SIZE);

	patch_u64("perf.data", end - 8, 0); /* the frame ends in its checksum */
	assert_contains(refusal_of(""), "compressed trace: ");
}

/* The second CPU is an AmpereOne, where source 0 is a peer's cache and not the L1. */
TEST(simpleperf, has_spe_metadata_of_its_own)
{
	const uint64_t magic = 0x1010101010101010, ampere = MIDR_OF(0xc0, 0xac4);
	const uint64_t words[] = {
		1,	(uint64_t)SPE_PMU_TYPE << 32 | 2,
		0,	magic,
		0,	MIDR_NEOVERSE_N1,
		1,	1024,
		magic,	1,
		ampere, 1,
		1024,
	};
	struct scene *scene =
		spe_scene_without_info((struct spe_options){ .scene = SPE_PER_CPU(2) });

	capture_auxtrace_info(scene->capture, 4, words, COUNT_OF(words));
	scene_process(scene, 100, "app");
	for (scene->now.cpu = 0; scene->now.cpu < 2; scene->now.cpu++)
		spe_sample(scene, (struct spe_op){ .pc = 0x10,
						   .operation = SPE_LOAD,
						   .source = SPE_SOURCE(0) });
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=M", "cpu"), "0\n1\n");

	struct readback *output = readback_open("out.data");
	struct rig_sample sample;

	while (readback_next_sample(output, &sample))
		ck_assert_int_eq(sample.data_src >> PERF_MEM_SNOOPX_SHIFT & PERF_MEM_SNOOPX_PEER,
				 sample.cpu ? PERF_MEM_SNOOPX_PEER : 0);
	readback_close(output);
}

TEST_LOOP(tail_synthesize, puts_metadata_and_processes_last, 8)
{
	loop_record((struct scene_options){ .pipe = iteration & 1,
					    .per_cpu = iteration & 2,
					    .virtual_time = iteration & 2 },
		    5, 2);
	move_opening_to_tail("perf.data");
	assert_contains(must(convert_by(iteration & 4 ? FROM_PIPE : 0, "perf.data",
					"--itrace=i1i --strict"))
				.err,
			"--tail-synthesize");
	assert_loop_is_named(10);
}

TEST(tail_synthesize, is_told_by_the_command_line_where_there_is_no_trace)
{
	struct scene *scene = brbe_scene_new((struct brbe_options){ 0 });
	struct blob command = { 0 };

	blob_u32(&command, 1);
	blob_u32(&command, 64);
	blob_string(&command, "--overwrite", 64);
	capture_feature(scene->capture, RIG_FEATURE_CMDLINE, command.data, command.size);
	blob_free(&command);
	capture_time_conv(scene->capture, (struct rig_clock){ .multiplier = 1 });
	loop_start(scene);
	for (unsigned i = 0; i < 4; i++) {
		BRBE_SAMPLE(scene, 0x1000, brbe_entry(0x1004, 0x1000, BRBE_NEW_TYPE(11)));
		capture_finished_round(scene->capture);
	}
	scene_finish(scene);
	move_opening_to_tail("perf.data");
	assert_contains(injected("", "branch_types"),
			"[1004>1000/cond]\n[1004>1000/cond]\n[1004>1000/cond]\n[1004>1000/cond]\n");
}

static const char *const compressors[] = { "gzip", "xz", "zstd" };

TEST_LOOP(compressed_files, are_read_whole, 4 * COUNT_OF(compressors))
{
	const char *compressor = compressors[iteration / 4];

	loop_record((struct scene_options){ .pipe = iteration & 1 }, 2000, 2);
	/* Parallel compressors write several streams. */
	must(run_shell("{ head -c 500 perf.data | %s; tail -c +501 perf.data | %s; } >packed",
		       compressor, compressor));
	must(convert_by(iteration & 2 ? FROM_PIPE : 0, "packed", "--itrace=i1i --strict"));
	expect_lines(render_samples("out.data", "ip"), loop_addresses(4000));
}

static const char *const framings[] = {
	"gzip <perf.data; head -c 512 /dev/zero",
	"xz <perf.data; head -c 8 /dev/zero",
	"xz <perf.data; head -c 512 /dev/zero",
	/* A skippable frame, as pzstd writes. */
	"printf 'P*M\\030\\4\\0\\0\\0size'; zstd <perf.data",
};

TEST_LOOP(compressed_files, may_have_padding, 2 * COUNT_OF(framings))
{
	loop_record((struct scene_options){ .pipe = iteration & 1 }, 3, 2);
	must(run_shell("{ %s; } >packed", framings[iteration / 2]));
	must(convert_by(0, "packed", "--itrace=i1i --strict"));
	expect_lines(render_samples("out.data", "ip"), loop_addresses(6));
}

TEST_LOOP(compressed_files, that_are_cut_or_damaged_say_so, 2)
{
	loop_record((struct scene_options){ .path = "plain.data", .pipe = true }, 3, 2);
	must(run_shell("%s <plain.data | head -c -4 >perf.data", compressors[iteration]));
	assert_contains(must(convert_by(0, "perf.data", "--itrace=i1i")).err, "is cut short");
	expect_lines(render_samples("out.data", "ip"), loop_addresses(6));
	must(run_shell("rm out.data"));
	patch_u64("perf.data", 100, 0x5555555555555555);
	assert_contains(refusal_of(""), "perf.data+0x");
}

/* Version 0 has no count, so there the next magic ends a block. */
TEST_LOOP(coresight_metadata, may_have_any_version_and_more_words_for_each_cpu, 5)
{
	struct scene *scene = scene_new((struct scene_options){ .cpus = 2, .per_cpu = true });

	for (unsigned cpu = 0; cpu < 2; cpu++)
		scene->units[cpu].extra_words = 3;
	scene->started = true;
	capture_cs_etm_info(scene->capture, iteration, false, scene->units, 2);
	loop_start(scene);
	scene->now.cpu = 1;
	loop_run(scene, 1);
	scene_finish(scene);
	ck_assert_str_eq(injected("--itrace=i1i", "cpu ip"), "1 1000\n1 1004\n");
}

static const struct {
	unsigned feature;
	const char *bytes;
} bad_features[] = {
	{ 1, "0000000000000000" }, /* tracing data without its magic */
	{ 8, "" },
	{ 8, "00000000" },
	{ 8, "ffffff7f00000000" },
	{ 11, "ffffff0004000000616263" },
	{ 13, "01000000ffffff7f" },
	{ 14, "01000000000000000000000000000000000000000000000004000000787878" },
	{ 16, "0100000009000000ffffff7f" },
	{ 20, "0200000000000000" }, /* caches of an unknown version */
	{ 22, "020000000000000000000000000000000000000000000000" },
	{ 25, "010000000010000000000000" },
	{ 26, "0100000001000000ffffff7f" },
};

TEST_LOOP(header_features, that_perf_cannot_parse_do_not_hide_compression, COUNT_OF(bad_features))
{
	struct scene *scene = scene_new((struct scene_options){ 0 });
	const uint64_t memory_kib = 16 << 20;
	struct blob bytes = { 0 };

	/* After an empty feature 8, perf takes this for the length of its string. */
	capture_omit_feature(scene->capture, RIG_FEATURE_CPUID);
	capture_feature(scene->capture, 10, &memory_kib, sizeof(memory_kib));
	blob_hex(&bytes, bad_features[iteration].bytes);
	capture_feature(scene->capture, bad_features[iteration].feature, bytes.data, bytes.size);
	loop_start(scene);
	loop_run(scene, 2);
	scene_finish(scene);

	const char *said = must(convert_by(0, "perf.data", "--itrace=i1i -z")).err;

	ck_assert_int_eq(strstr(said, "is left out") != NULL, bytes.size != 0);
	ck_assert_str_eq(script_of("out.data", "-F ip"), loop_addresses(2));
	blob_free(&bytes);
}

/* As a perf that was killed leaves it: with no data size, and no features after the records. */
static void record_killed_brbe(void)
{
	struct scene *scene = brbe_scene_new((struct brbe_options){ 0 });

	loop_start(scene);
	BRBE_SAMPLE(scene, 0x1000, brbe_entry(0x1004, 0x1000, BRBE_NEW_TYPE(11)),
		    brbe_entry(0x1004, 0x1000, BRBE_TYPE(COND)));

	uint64_t size = capture_offset(scene->capture);

	scene_finish(scene);
	must(run_shell("truncate -s %ju perf.data", (uintmax_t)size));
	patch_u64("perf.data", HEADER_AT_DATA_SIZE, 0);
}

TEST(killed_brbe, is_mended_and_expanded_where_the_code_is_a64)
{
	record_killed_brbe();
	assert_contains(must(convert_by(0, "perf.data", "--itrace=bi --summary summary.json")).err,
			"does not say its architecture");
	ck_assert_str_eq(summary_says(".brbe.types_mended"), "1");
	ck_assert_str_eq(render_event_samples("out.data", "branches", "ip addr"),
			 "1004 1000\n1004 1000\n");
	ck_assert_str_eq(render_event_samples("out.data", "instructions", "ip"), "1000\n1004\n");
}

TEST_LOOP(killed_brbe, gives_only_branches_where_it_may_be_another_machines, 2)
{
	record_killed_brbe();
	/* The ELF header's machine becomes x86-64. */
	must(run_shell(iteration ? "printf '\\076' | dd of=app bs=1 seek=18 conv=notrunc"
				 : "rm app"));
	ck_assert_str_eq(summary_after("--itrace=bi", "[.brbe.types_mended, .samples.total]"),
			 "[0,2]");
	ck_assert_str_eq(render_event_samples("out.data", "branches", "addr"), "1000\n1000\n");
}

TEST(killed_brbe, of_another_machine_still_finds_its_files)
{
	record_killed_brbe();
	must(run_shell("printf '\\076' | dd of=app bs=1 seek=18 conv=notrunc"));
	ck_assert_ptr_null(
		strstr(must(convert_by(0, "perf.data", "-b -v")).err, "another machine"));
}
