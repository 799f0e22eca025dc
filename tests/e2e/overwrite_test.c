/* No file of the user's is replaced, unless its name was typed and it is no input. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/zip_writer.h"

#define NOT_OURS "traceinject did not write this"

static void record_archive(void)
{
	loop_record(TIMED, 1, 50);
	must(run_shell("mv perf.data original"));
	loop_record(TIMED, 1, 5);
	must(run_shell("mkdir in out && cp perf.data in/a && cp perf.data in/b"));
}

static const char *state_of(const char *path)
{
	return must(run_shell("find %s -printf '%%p %%i %%s %%C@\\n'", path)).out;
}

/* The command must fail with that cause, and leave the path alone. */
static void expect_kept(const char *path, const char *options, const char *cause)
{
	const char *before = state_of(path);
	struct outcome outcome = run_traceinject("%s", options);

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, cause);
	ck_assert_str_eq(state_of(path), before);
}

static const char *const foreign_files[] = {
	"cp original out/a",
	"gzip -c original > out/a",
	"echo notes > out/a",
	"rm -f out/a && ln -s b out/a",
	"rm -f out/a && mkfifo out/a",
	"rm -f out/a && mkdir -p out/a/kcore_dir && cp original out/a/data",
};

TEST_LOOP(overwrite, a_folder_run_leaves_what_it_did_not_write, 2 * COUNT_OF(foreign_files))
{
	record_archive();
	if (iteration % 2)
		must(run_traceinject("-o out in"));
	must(run_shell("%s", foreign_files[iteration / 2]));
	expect_kept("out/a", "-o out --summary summary.json in", NOT_OURS);
	ck_assert_str_eq(summary_says("[.converted + .up_to_date, .failed]"), "[1,1]");
}

TEST(overwrite, an_original_in_an_output_folder_below_the_input_stays)
{
	record_archive();
	must(run_shell("mkdir in/new && cp original in/new/a"));
	expect_kept("in/new/a", "-o in/new in", NOT_OURS);
}

/* As after a kill between the two, or after a copy that left hidden files out. */
TEST(overwrite, its_own_outputs_are_known_without_their_stamps)
{
	record_archive();
	must(run_shell("mkdir -p in/c/kcore_dir && cp perf.data in/c/data"));
	for (int run = 0; run < 4; run++) {
		must(run_traceinject("-o out --format=%s --summary summary.json in",
				     run % 2 ? "timeline" : "perf"));
		ck_assert_str_eq(summary_says(".converted"), "3");
		must(run_shell("rm -r out/.traceinject"));
	}
}

static const char *const clashing_summaries[] = {
	"-o out --summary out/a", "-o out --summary ./x/../out/a", "-o new/out --summary new/out/b",
	"-o out --summary out/a --shard 1/2", "-o out --summary out/a --shard 2/2"
};

TEST_LOOP(overwrite, the_summary_is_no_recordings_output, COUNT_OF(clashing_summaries))
{
	record_archive();
	must(run_traceinject("-o out in && mkdir x"));
	expect_kept("out", rig_format("%s in", clashing_summaries[iteration]),
		    "the summary and an output cannot be one file");
}

TEST(overwrite, the_summary_is_no_profile)
{
	record_archive();
	assert_contains(run_traceinject("--format=llvm -o out --summary out/app.llvm in").err,
			"another output of this run");
	assert_contains(run_shell("cat out/app.llvm").out, "1000-1004:10\n");
}

static const char *const onto_the_program[] = {
	"-i in/a -o app",
	"-i in/a -o app --format=folded",
	"-i in/a -o x --summary app",
	"-i absent -o x --summary app",
	"-o app --format=functions in",
	"-o out --summary app in",
};

TEST_LOOP(overwrite, a_traced_program_stays, COUNT_OF(onto_the_program))
{
	record_archive();
	expect_kept("app", onto_the_program[iteration], "never overwritten");
}

static const char *const onto_the_archive[] = { "-i perf.data -o app.apk",
						"-i perf.data -o x --summary app.apk",
						"-o out/ --summary app.apk perf.data" };

TEST_LOOP(overwrite, code_that_is_no_elf_file_stays, COUNT_OF(onto_the_archive))
{
	struct scene *scene = scene_new(TIMELESS);
	struct tiny_elf code = LOOP;
	uint64_t offset = tiny_elf_write("lib.so", &code);

	zip_write("app.apk", "lib.so", rig_map_file("lib.so"));
	scene_process(scene, APP_PID, "app");
	capture_mmap2(
		scene_capture(scene), scene->now,
		(struct rig_mapping){ .start = APP_TEXT,
				      .size = 0x1000,
				      .offset = offset,
				      .path = rig_format("%s!/lib.so", rig_absolute("app.apk")) });
	trace_at(scene, APP_TEXT, "EN");
	scene_finish(scene);
	/* The folder's run then reads no code. */
	must(run_traceinject("-o out/ perf.data"));
	expect_kept("app.apk", onto_the_archive[iteration], "never overwritten");
}

static const char *const profile_names[] = { "out/app.llvm", "out/index.csv" };

TEST_LOOP(overwrite, a_folder_of_profiles_leaves_what_it_did_not_write, 2 * COUNT_OF(profile_names))
{
	const char *name = profile_names[iteration / 2];

	record_archive();
	if (iteration % 2)
		must(run_traceinject("--format=llvm -o out in"));
	rig_write_text(name, "1\n10-20:3\n0\n");
	expect_kept(name, "--format=llvm -o out in", NOT_OURS);
}

TEST(overwrite, a_folder_of_profiles_takes_any_format_again)
{
	record_archive();
	/* Release 0.1.0 left only the index. */
	must(run_traceinject("--format=llvm -o out in && rm -r out/.traceinject"));
	must(run_traceinject("--format=bolt -o out in"));
	must(run_traceinject("--format=llvm -o out original"));
	must(run_traceinject("--format=bolt -o out original"));
	assert_contains(run_shell("cat out/app.llvm").out, "1000-1004:50\n");
}

#define DEAD_DRAFT ".traceinject-0123456789abcdef"

static const char *drafts(void)
{
	return one_line(run_shell("find . -name '.traceinject-*' | sort").out);
}

TEST(drafts, of_killed_runs_are_cleared_and_those_of_live_ones_stay)
{
	record_archive();
	must(run_traceinject("-o out --save-code saved in"));
	must(run_shell("mkdir -p profiles out/.traceinject-ffffffffffffffff/kcore_dir && "
		       "for folder in out profiles saved/.build-id/*/*; do "
		       "echo part > $folder/" DEAD_DRAFT "; done && rm saved/.build-id/*/*/elf"));
	must(run_shell("flock out/" DEAD_DRAFT " '%s' -o out --save-code saved in",
		       traceinject_path()));
	must(run_traceinject("--format=llvm -o profiles in"));
	ck_assert_str_eq(drafts(), "./out/" DEAD_DRAFT);
	must(run_traceinject("-o out --save-code saved in"));
	ck_assert_str_eq(drafts(), "");
}

/* Its output is a directory, whose draft has a name from the start. */
static void record_long_kcore_recording(void)
{
	loop_record(TIMELESS, 30, 10000);
	must(run_shell("mkdir -p in/a/kcore_dir && mv perf.data in/a/data && "
		       "cp app in/a/kcore_dir/kcore"));
}

#define AWAIT_DRAFT "until [ -s out/.traceinject-*/data ] || [ -e out/a ]; do :; done; "

static const char *const overlapping[] = { "-o out in", "-o out/a -i in/a" };

TEST_LOOP(drafts, of_a_run_that_overlaps_are_never_published, COUNT_OF(overlapping))
{
	const char *run = rig_format("setsid '%s' -q --threads 1 --itrace=i1i -z9 %s",
				     traceinject_path(), overlapping[iteration]);

	record_long_kcore_recording();
	must(run_traceinject("-i in/a -o alone --itrace=i1i -z9 && mkdir out"));
	must(run_shell("%s & first=$!; " AWAIT_DRAFT "kill -STOP -$first; "
		       "%s & sleep 0.1; kill -9 $!; kill -CONT -$first; wait $first",
		       run, run));
	must(run_shell("diff -r alone out/a"));
	must(run_shell("%s", run));
	ck_assert_str_eq(drafts(), "");
}

TEST(drafts, two_runs_at_once_share_the_work)
{
	record_long_kcore_recording();
	must(run_shell(
		"for run in 1 2; do '%s' -q --itrace=i1i -z9 -o out --summary $run.json in & "
		"done; wait",
		traceinject_path()));
	ck_assert_str_eq(run_shell("jq -sc 'map([.converted, .up_to_date]) | sort' ?.json").out,
			 "[[0,1],[1,0]]\n");
}

TEST(overwrite, a_directory_stays_until_the_file_that_replaces_it_is_whole)
{
	loop_record(TIMELESS, 1, 5);
	must(run_shell("mkdir -p in/a/kcore_dir && mv perf.data in/a/data && "
		       "cp app in/a/kcore_dir/kcore"));
	must(run_traceinject("-o out in && mv in/a/data whole && rm -r in/a"));
	must(run_shell("head -c 120 whole > in/a"));
	expect_kept("out/a", "-o out in", "in/a");
	expect_kept("out/a", "-o out/a -i whole", "is a directory");
	must(run_shell("mv whole in/a"));
	must(run_traceinject("-o out in && test -f out/a"));
	ck_assert_str_eq(drafts(), "");
}

TEST(overwrite, the_output_of_a_recording_that_is_gone_stays)
{
	record_archive();
	must(run_traceinject("-o out in && mv in moved"));
	must(run_traceinject("-o out moved && rm -r moved && mkdir new && cp original new/a"));
	expect_kept("out/a", "-o out new", "is all that is left of another recording");
}
