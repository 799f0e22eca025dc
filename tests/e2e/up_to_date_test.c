/* An output is up to date exactly while a fresh run would make the same. */
#include <stdlib.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/code_server.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/loop_recording.h"

static const char *status_after(const char *options)
{
	run_traceinject("-o out --summary summary.json --code-dir code %s in", options);
	return summary_says(".recordings[0].status");
}

static void start(const char *options)
{
	must(run_shell("mkdir -p in code && mv perf.data in/a"));
	ck_assert_str_eq(status_after(options), "converted");
	ck_assert_str_eq(status_after(options), "up_to_date");
}

static void expect_ignored(const char *change, const char *options)
{
	must(run_shell("%s", change));
	ck_assert_str_eq(status_after(options), "up_to_date");
}

static void expect_noticed(const char *change, const char *options)
{
	must(run_shell("%s", change));
	ck_assert_str_eq(status_after(options), "converted");
	must(run_traceinject("-i in/a -o fresh --code-dir code %s && diff -r fresh out/a",
			     options));
	ck_assert_str_eq(status_after(options), "up_to_date");
}

static void record(struct tiny_elf code)
{
	struct scene *scene = scene_with_app(TIMED, code);

	trace_between(scene, APP_TEXT, "EEN", 1000, 2000);
	scene_finish(scene);
}

TEST(up_to_date, not_with_other_code_for_a_file_without_a_build_id)
{
	record(LOOP);
	write_code("other", LOOP_OF_3);
	start("");
	expect_ignored("cp other code/unrelated", "");
	expect_noticed("mkdir code/bin && cp other code/bin/app", "");
	expect_noticed("touch -r code/bin/app app && cp -p app code/bin/app", "");
	expect_noticed("rm code/bin/app", "");
	expect_noticed("mv other app", "");
}

TEST(up_to_date, still_when_another_build_joins_the_one_that_was_recorded)
{
	record(identified(BUILD_ID_A, LOOP));
	write_code("other", identified(BUILD_ID_B, LOOP_OF_3));
	must(run_shell("mkdir -p code/1 code/2 && mv app code/1"));
	start("");
	expect_ignored("mv other code/2/app", "");
}

static const char *const debug_places[] = {
	"app.dbg", ".debug/app.dbg", "code/any",
	".debug/.build-id/00/112233445566778899aabbccddeeff00112233/debug"
};

TEST_LOOP(up_to_date, not_with_a_new_debug_file, COUNT_OF(debug_places))
{
	record(identified(LOOP_BUILD_ID, named("hot_loop", LOOP)));
	must(run_shell("cp app app.dbg && aarch64-linux-gnu-objcopy --strip-all "
		       "--add-gnu-debuglink=app.dbg app && mv app.dbg hidden"));
	start("--format=timeline");
	expect_noticed(rig_format("install -D hidden %s", debug_places[iteration]),
		       "--format=timeline");
	must(run_shell("grep hot_loop out/a"));
}

static void record_with_missing_library(void)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	scene_map(scene, "lib", identified(BUILD_ID_A, placed_at(0x9000, LOOP)));
	trace_at(scene, 0x1000, "EN");
	trace_at(scene, 0x9000, "EEEN");
	scene_finish(scene);
	must(run_shell("mv lib hidden"));
}

static const char *const arrivals[] = {
	"mv hidden lib",
	"mv hidden code/renamed",
	"install -D hidden .debug/.build-id/aa/112233445566778899aabbccddeeff00112233/elf",
	("install -D hidden cache/.build-id/aa/112233445566778899aabbccddeeff00112233/elf && "
	 "printf '[buildid]\\ndir = %s/cache\\n' \"$PWD\" > .perfconfig"),
};

TEST_LOOP(up_to_date, with_missing_code_until_it_turns_up, COUNT_OF(arrivals))
{
	record_with_missing_library();
	start("");
	ck_assert_str_eq(summary_value(".missing_code[].build_id, .loss.bytes > 0"),
			 BUILD_ID_A ", true");
	expect_noticed(arrivals[iteration], "");
	ck_assert_str_eq(summary_says("[.missing_code, .loss.bytes]"), "[[],0]");
}

TEST_WITH(up_to_date, with_missing_code_until_a_server_has_it, .lacks = lacks_debuginfod)
{
	record_with_missing_library();
	code_server_use(BUILD_ID_B, "hidden");
	start("");
	code_server_use(BUILD_ID_A, "hidden");
	/* The library remembers a refusal for some minutes. */
	expect_noticed("rm -r downloads", "");
	expect_ignored("rm -r downloads", "");
}

TEST(up_to_date, with_a_gap_that_nothing_could_fill)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){ .start = 0x9000, .size = 0x1000, .path = "//anon" });
	trace_at(scene, 0x1000, "EN");
	trace_at(scene, 0x9000, "EN");
	scene_finish(scene);
	start("");
	ck_assert_str_eq(summary_value(".missing_code[].path"), "//anon");
}

#define STORED "saved/.build-id/00/*/elf"

static const char *const store_changes[] = {
	"rm -r saved", "rm saved/.build-id/00/*", "aarch64-linux-gnu-strip " STORED,
	"truncate -s 500 " STORED,
	"dd if=/dev/zero bs=4 seek=1024 count=1 conv=notrunc of=$(echo " STORED ")"
};

TEST_LOOP(up_to_date, not_with_a_damaged_store, COUNT_OF(store_changes))
{
	loop_record(TIMELESS, 1, 2);
	start("--save-code saved");
	expect_noticed(store_changes[iteration], "--save-code saved");
	must(run_shell("cmp app " STORED));
}

TEST(up_to_date, at_once_if_the_store_is_the_cache)
{
	loop_record(TIMELESS, 1, 2);
	start("--save-code saved --buildid-dir saved");
}

TEST(up_to_date, and_still_says_what_is_unsaved)
{
	record(LOOP);
	start("--save-code saved");
	ck_assert_str_eq(summary_says(".unsaved_code[].reason"), "it has no build ID");
}

static const char *const output_changes[] = {
	"size=$(stat -c %s out/a) && truncate -s 0 out/a && truncate -s $size out/a",
	"dd if=/dev/zero of=out/a bs=8 seek=90 count=1 conv=notrunc",
	"truncate -s 0 out/a",
	"truncate -s 50 out/a",
	"touch -r out/a other && cp -p other out/a",
	"for stamp in out/.traceinject/*; do truncate -s -1 $stamp; done",
	("for stamp in out/.traceinject/*; do "
	 "printf 'version 0.1.0\\ninput a\\nsize 1\\nchanged 1\\noutput 1\\n' > $stamp; done"),
};

TEST_LOOP(up_to_date, not_if_the_output_or_its_stamp_is_another, COUNT_OF(output_changes))
{
	loop_record(TIMELESS, 1, 5);
	must(run_traceinject("-i perf.data -o other --itrace=i2i"));
	start("--itrace=i1i");
	expect_noticed(output_changes[iteration], "--itrace=i1i");
}

TEST(up_to_date, not_with_another_recording_behind_a_link)
{
	loop_record(TIMELESS, 1, 4);
	must(run_shell("mv perf.data first"));
	loop_record(TIMELESS, 1, 5);
	must(run_shell("mv perf.data second && touch first second && ln -s ../first perf.data"));
	start("");
	expect_noticed("ln -sf ../second in/a", "");
}

TEST(up_to_date, not_with_another_kcore)
{
	loop_record(TIMELESS, 1, 4);
	must(run_shell("mv perf.data data && mkdir -p perf.data/kcore_dir && mv data perf.data"));
	start("");
	expect_noticed("cp app in/a/kcore_dir/kcore", "");
	expect_noticed("mv in/a/data data && rm -r in/a fresh && mv data in/a", "");
}

TEST(up_to_date, not_for_another_release)
{
	loop_record(TIMELESS, 1, 4);
	start("");
	must(run_shell("sed 's/" TRACEINJECT_VERSION "/9.9.9/g' '%s' > later && chmod +x later && "
		       "./later -o out --summary summary.json --code-dir code in",
		       traceinject_path()));
	ck_assert_str_eq(summary_says("[.traceinject, .converted]"), "[\"9.9.9\",1]");
}

static const char *const departures[] = { "rm lib", "mv other lib" };

TEST_LOOP(up_to_date, and_no_worse_once_a_program_is_deleted_or_upgraded, 8)
{
	const char *options = iteration & 2 ? "--save-code saved --strict" : "";
	struct scene *scene = scene_with_app(TIMELESS, LOOP);
	struct tiny_elf library = placed_at(0x9000, LOOP);

	scene_map(scene, "lib", iteration & 4 ? identified(BUILD_ID_A, library) : library);
	trace_at(scene, 0x1000, "EN");
	trace_at(scene, 0x9000, "EEEN");
	scene_finish(scene);
	write_code("lib", identified(BUILD_ID_A, library));
	write_code("other", identified(BUILD_ID_B, placed_at(0x9000, APP(ASM_B(0), ASM_B(0)))));
	start(options);
	must(run_shell("cp out/a first && %s", departures[iteration & 1]));
	ck_assert_str_ne(status_after(options), "failed");
	ck_assert_str_eq(summary_says("[.missing_code, .loss.bytes]"), "[[],0]");
	must(run_shell("cmp first out/a"));
	ck_assert_str_eq(status_after(options), "up_to_date");
	ck_assert_str_eq(summary_says(".notes"), "[]");
}

TEST(up_to_date, not_if_a_program_is_gone_from_the_store_too)
{
	loop_record(TIMELESS, 1, 2);
	start("--save-code saved");
	must(run_shell("cp out/a first && rm -r app saved"));
	ck_assert_str_eq(status_after("--save-code saved"), "failed");
	must(run_shell("cmp first out/a"));
}

TEST(up_to_date, with_an_output_below_the_code_that_is_named_like_its_program)
{
	record(LOOP);
	must(run_shell("mkdir in code && mv perf.data in/app && mv app code"));
	for (int run = 0; run < 2; run++)
		must(run_traceinject("-o out --summary summary.json --code-dir . in"));
	ck_assert_uint_eq(summary_number(".up_to_date"), 1);
}
