/* In a format that adds recordings up, each counts once. */
#include <unistd.h>

#include "tests/e2e/cli_captures.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/loop_recording.h"

static uint64_t instructions_in(const char *arguments)
{
	must(run_traceinject("--format=folded -o - --summary summary.json %s", arguments));
	return summary_number(".instructions");
}

TEST(sums, count_a_recording_once_under_all_its_names)
{
	loop_record(TIMELESS, 1, 50);
	must(run_shell(
		"mkdir -p in/dir/kcore_dir && cp perf.data in/run && cp perf.data in/dir/data"
		" && ln -s run in/latest && ln in/run in/kept && cp -rl in/dir in/backup && "
		"ln -s dir in/newest && ln -s in other"));
	ck_assert_uint_eq(instructions_in("in"), 200);
	ck_assert_uint_eq(summary_number(".links"), 4);
	ck_assert_uint_eq(instructions_in("in other in/latest"), 200);

	uint64_t total = 0;

	for (int shard = 1; shard <= 5; shard++)
		total += instructions_in(rig_format("--shard %d/5 in", shard));
	ck_assert_uint_eq(total, 200);
}

TEST(sums, take_a_recording_inside_a_directory_recording_which_has_no_output_of_its_own)
{
	loop_record(TIMELESS, 1, 50);
	must(run_shell("mkdir -p in/dir/kcore_dir && cp perf.data in/dir/data && "
		       "cp perf.data in/dir/more"));
	ck_assert_uint_eq(instructions_in("in"), 200);
	assert_contains(run_traceinject("-o out in").err, "in/dir/more: it lies in a directory");
	assert_contains(must(run_traceinject("-o out.data in/dir")).err,
			"in/dir/more is no part of the recording");
}

TEST(sums, take_recordings_that_are_only_named_like_parts)
{
	loop_record(TIMELESS, 1, 50);
	must(run_shell("mkdir in && cp perf.data in/data && cp perf.data in/data.1"));
	ck_assert_uint_eq(instructions_in("in"), 200);
}

static const char *samples_in(const char *arguments)
{
	return must(run_traceinject("--format=folded -o - %s | cut -d' ' -f2", arguments)).out;
}

TEST(sums, leave_earlier_outputs_out_unless_they_are_meant)
{
	record_brbe_stack();
	must(run_shell("mkdir in && cp perf.data in/a && cp perf.data in/b"));
	must(run_traceinject("-o in/converted in"));
	must(run_traceinject("-i in/a -o - | tee in/piped | gzip > in/packed"));
	ck_assert_str_eq(samples_in("--summary summary.json in"), "2\n");
	ck_assert_uint_eq(summary_number(".earlier_outputs"), 4);
	ck_assert_str_eq(samples_in("in/converted"), "2\n");
	ck_assert_str_eq(samples_in("in in/piped"), "3\n");
	must(run_traceinject("-o again --summary summary.json in"));
	ck_assert_str_eq(summary_value(".recordings[].input"), "in/a, in/b, in/packed");
}

static const char *const sum_formats[] = { "folded", "functions", "llvm", "bolt --binary app" };

TEST_LOOP(sums, a_shard_does_not_replace_anothers, COUNT_OF(sum_formats))
{
	const char *run = rig_format("--format=%s -o out in --shard", sum_formats[iteration]);

	loop_record(TIMELESS, 1, 50);
	must(run_shell("mkdir in && for name in $(seq 9); do cp perf.data in/$name; done"));
	must(run_traceinject("%s 1/3 && cp -r out first", run));

	struct outcome second = run_traceinject("%s 2/3", run);

	ck_assert_int_eq(second.status, 1);
	assert_contains(second.err, "another shard's sum");
	must(run_traceinject("%s 1/3 && diff -r -x .traceinject out first", run));
	must(run_traceinject("%s 2/4 && rm -r out", run));
	must(run_traceinject("%s 3/4", run));
}

/* Runs the manual's block of commands that has this text. */
static void follow_recipe(const char *text)
{
	must(run_shell(
		"awk -v RS= '/^    / && index($0, \"%s\")' '%s' > recipe && [ -s recipe ] && "
		"sh -e recipe",
		text, source_path("docs/archives.md")));
}

static const struct {
	const char *format, *ending;
} recipes[] = { { "llvm --binary app", "counts" },
		{ "autofdo --binary app", "counts" },
		{ "functions", "csv" },
		{ "folded", "folded" } };

TEST_LOOP(sums, shards_add_up_by_the_manuals_recipe, COUNT_OF(recipes))
{
	const char *format = recipes[iteration].format, *ending = recipes[iteration].ending;
	const char *add_repeats = "awk '{ n = $NF; $NF = \"\"; sum[$0] += n } "
				  "END { for (stack in sum) print stack sum[stack] }'";

	run_to_etm(linked_run(CROSS_GCC, 1),
		   (struct run_etm_options){ .scene = { .per_cpu = true, .virtual_time = true } });
	must(run_shell("mkdir in shards && for name in $(seq 4); do cp perf.data in/$name; done"));
	/* More shards than recordings leave some empty. */
	for (int shard = 1; shard <= 5; shard++)
		must(run_traceinject("--format=%s -o shards/%d.%s --shard %d/5 in", format, shard,
				     ending, shard));
	follow_recipe(rig_format("> app.%s", ending));
	expect_lines(
		sort_lines(must(run_shell("%s app.%s",
					  strcmp(ending, "folded") ? "cat" : add_repeats, ending))
				   .out),
		sort_lines(must(run_traceinject("--format=%s -o - in", format)).out));
}

static const struct {
	const char *options, *cause;
} empty_runs[] = {
	{ "-i converted --format=folded", "use the original recording" },
	{ "-i converted --format=functions", "use the original recording" },
	{ "-i converted --format=llvm", "use the original recording" },
	{ "-i converted --format=bolt --binary app", "use the original recording" },
	{ "-i converted --format=timeline", "needs ETM trace" },
	{ "converted plain --format=folded --shard 1/1", "use the original recording" },
	{ "-i plain --format=folded", "holds no Arm trace" },
	{ "-i perf.data --format=folded --pid 1", "nothing in the trace passes the filters" },
	{ "-i perf.data --format=timeline --pid 1", "nothing in the trace passes the filters" },
	{ "-i perf.data --format=timeline --min-duration 1s", "no call lasts as long" },
};

TEST_LOOP(sums, a_format_that_gets_nothing_fails_with_the_cause, COUNT_OF(empty_runs))
{
	capture_finish(traceless_capture("plain", CAPTURE_FILE));
	loop_record(TIMED, 1, 50);
	must(run_traceinject("-i perf.data -o converted"));

	struct outcome outcome = run_traceinject("-o out %s", empty_runs[iteration].options);

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, empty_runs[iteration].cause);
	ck_assert_int_ne(access("out", F_OK), 0);
}
