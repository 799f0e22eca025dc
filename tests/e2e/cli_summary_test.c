/* What a run says about itself: --summary, --strict, -q and -v. */
#include <unistd.h>

#include "tests/e2e/cli_captures.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"

#define BUILD_ID "00112233445566778899aabbccddeeff00112233"

static void expect_every_key(void)
{
	static const char *const keys[][2] = {
		{ ".", "version input output error input_cut trace instructions spe_records period "
		       "time samples gaps ambiguous_mappings ambiguous_threads spe_collisions "
		       "missing_code assumed_code brbe "
		       "dropped_records notes" },
		{ ".trace",
		  "bytes fragments lost_bytes unknown_source_bytes unclaimed_bytes unsynced_bytes "
		  "opencsd_bytes" },
		{ ".samples", "total by_event" },
		{ ".gaps", "trace_on overflow truncated bad_trace missing_code code_mismatch "
			   "untraced_path" },
		{ ".brbe", "samples entries types_mended reserved_cleared entries_removed" },
	};

	ck_assert_str_eq(summary_says(".version"), "1");
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		ck_assert_str_eq(summary_says(rig_format("(\"%s\" | split(\" \")) - (%s | keys)",
							 keys[i][1], keys[i][0])),
				 "[]");
}

static void (*const recorders[])(void) = { record_etm_loop, record_spe_load, record_brbe_stack };

TEST_LOOP(cli_summary, has_every_documented_key, COUNT_OF(recorders))
{
	recorders[iteration]();
	ck_assert_str_eq(summary_after("", "[.input, .output, .error, .input_cut, .missing_code]"),
			 "[\"perf.data\",\"out.data\",null,false,[]]");
	expect_every_key();
}

TEST(cli_summary, counts_a_clean_run)
{
	record_etm_loop();
	ck_assert_str_eq(summary_after("", "[.instructions, .trace.fragments, .time, .samples]"),
			 "[4,1,\"none\",{\"total\":4,\"by_event\":{\"instructions\":4}}]");
	ck_assert_str_eq(summary_says("[(.gaps | add), .trace.lost_bytes, .trace.bytes > 0]"),
			 "[0,0,true]");
}

static const char *const spoilers[] = { "rm perf.data", "echo rubbish >perf.data", "rm app" };

TEST_LOOP(cli_summary, is_written_when_the_run_fails, COUNT_OF(spoilers))
{
	record_etm_loop();
	must(run_shell("%s", spoilers[iteration]));

	struct outcome outcome = try_options("--summary summary.json");

	ck_assert_int_eq(outcome.status, 1);
	expect_every_key();
	ck_assert_str_eq(summary_says(".error | type"), "string");
	assert_contains(outcome.err, summary_says(".error"));
}

TEST(cli_summary, goes_to_standard_output_on_request)
{
	record_etm_loop();
	must(try_options("--summary - >summary.json"));
	ck_assert_str_eq(summary_says(".samples.total"), "4");
}

TEST(cli_summary, goes_to_a_descriptor_that_the_caller_holds)
{
	record_etm_loop();
	assert_contains(must(try_options("--summary /dev/stdout")).out, "\"total\": 4");
}

TEST(cli_summary, cannot_share_standard_output_with_the_recording)
{
	record_etm_loop();

	struct outcome outcome = run_traceinject("-i perf.data --summary -");

	ck_assert_int_eq(outcome.status, 2);
	ck_assert_str_eq(outcome.out, "");
}

TEST(cli_summary, cannot_be_the_output_or_the_input)
{
	record_etm_loop();
	must(run_shell("cp perf.data before.data"));
	ck_assert_int_eq(try_options("--summary out.data").status, 2);
	ck_assert_int_eq(try_options("--summary perf.data").status, 1);
	must(run_shell("cmp perf.data before.data"));
}

TEST(cli_summary, a_file_that_cannot_be_written_fails_the_run)
{
	record_etm_loop();

	struct outcome outcome = try_options("--summary absent/summary.json");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "absent/summary.json");
}

TEST(cli_summary, any_path_is_valid_json)
{
	static const char path[] = "a \"b\"\\\t\n\xc3\xa9.data";

	record_etm_loop();
	must(run_traceinject("-i perf.data -o '%s' --summary summary.json", path));
	ck_assert_str_eq(summary_says(".output"), path);
	must(run_traceinject("-i perf.data -o '\xff.data' --summary summary.json"));
	must(run_shell("iconv -f UTF-8 -t UTF-8 summary.json"));
}

static void enter_missing_library(struct scene *scene)
{
	capture_mmap2(scene_capture(scene), scene->now,
		      (struct rig_mapping){ .start = 0x9000,
					    .size = 0x1000,
					    .path = "/absent/libgone.so",
					    .build_id = BUILD_ID });
	etm_resume(scene_etm(scene), 0x9000, AT_EL(0));
	etm_atoms(scene_etm(scene), "E");
}

static void record_loop_and(void (*more)(struct scene *scene))
{
	struct scene *scene = start_etm_loop((struct scene_options){ 0 });

	more(scene);
	scene_finish(scene);
}

TEST(cli_summary, names_missing_code_and_the_option_that_supplies_it)
{
	record_loop_and(enter_missing_library);

	const char *text = must(try_options("--summary summary.json")).err;

	ck_assert_str_eq(
		summary_says(".missing_code[] | [.path, .build_id, .gaps, (.reason | type)]"),
		"[\"/absent/libgone.so\",\"" BUILD_ID "\",1,\"string\"]");
	assert_contains(summary_says(".missing_code[0].option"), "--");
	assert_contains(text, "/absent/libgone.so");
	assert_contains(text, BUILD_ID);
	assert_contains(text, summary_says(".missing_code[0].option"));
}

TEST(cli_summary, the_text_ends_with_the_command_to_run_next)
{
	record_etm_loop();

	struct outcome outcome = must(try_options(""));

	assert_contains(outcome.err, "perf report -i out.data");
	ck_assert_uint_le(count_lines(outcome.err), 10);
	ck_assert_str_eq(outcome.out, "");
}

static void pause_tracing(struct scene *scene)
{
	etm_resume(scene_etm(scene), 0x4a1000, AT_EL(0));
	etm_atoms(scene_etm(scene), "N");
}

static void overflow(struct scene *scene)
{
	etm_overflow(scene_etm(scene));
	etm_start(scene_etm(scene), 0x4a1000, AT_EL(0));
	etm_atoms(scene_etm(scene), "N");
}

static void fill_the_buffer(struct scene *scene)
{
	scene_aux(scene, PERF_AUX_FLAG_TRUNCATED);
}

static void contradict_the_code(struct scene *scene)
{
	etm_atoms(scene_etm(scene), "N");
}

static void lose_a_buffer(struct scene *scene)
{
	struct stamp stamp = scene->now;

	scene_aux(scene, 0);
	stamp.event = SCENE_TRACE_EVENT;
	capture_aux(scene->capture, stamp, 0x10000, 64, 0);
}

static const struct {
	void (*add)(struct scene *scene);
	const char *key;
	const char *count;
} losses[] = {
	{ overflow, ".gaps.overflow", "1" },
	{ fill_the_buffer, ".gaps.truncated", "1" },
	{ enter_missing_library, ".gaps.missing_code", "1" },
	{ contradict_the_code, ".gaps.code_mismatch", "1" },
	{ lose_a_buffer, ".trace.lost_bytes", "64" },
};

TEST_LOOP(cli_summary, strict_fails_on_lost_trace_and_writes_no_output, COUNT_OF(losses))
{
	record_loop_and(losses[iteration].add);

	struct outcome outcome = try_options("--strict --summary summary.json");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "--strict");
	ck_assert_int_ne(access("out.data", F_OK), 0);
	ck_assert_str_eq(summary_says(losses[iteration].key), losses[iteration].count);
	ck_assert_str_eq(summary_after("", ".error"), "null");
}

TEST(cli_summary, strict_accepts_a_pause_in_tracing)
{
	record_loop_and(pause_tracing);
	ck_assert_str_eq(summary_after("--strict", "[.gaps.trace_on, .samples.total]"), "[1,6]");
}

static const char *const quiet[] = { "-q", "--quiet" };

TEST_LOOP(cli_summary, quiet_says_nothing_unless_the_run_fails, COUNT_OF(quiet))
{
	record_loop_and(enter_missing_library);
	ck_assert_str_eq(must(try_options(rig_format("%s --itrace=i1iM", quiet[iteration]))).err,
			 "");
	ck_assert_str_eq(render_samples("out.data", "ip"), LOOP_SAMPLES);
	ck_assert_int_eq(unlink("perf.data"), 0);
	assert_contains(try_options(quiet[iteration]).err, "perf.data");
}

static const char *const verbose[] = { "-v", "--verbose", "-vv" };

TEST_LOOP(cli_summary, verbose_says_more_and_writes_the_same, COUNT_OF(verbose))
{
	record_loop_and(enter_missing_library);

	size_t usual = count_lines(must(try_options("")).err);
	struct outcome outcome =
		must(run_traceinject("-i perf.data -o told.data %s", verbose[iteration]));

	ck_assert_uint_gt(count_lines(outcome.err), usual);
	ck_assert_str_eq(outcome.out, "");
	must(run_shell("cmp out.data told.data"));
}
