/* Converting many recordings in one command. */
#include <signal.h>
#include <unistd.h>

#include "tests/e2e/cli_captures.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/zip_writer.h"

static void keep_as(const char *name)
{
	must(run_shell("mkdir -p kinds && mv perf.data kinds/%s", name));
}

/* Eight that convert, and two whose names start with "bad". */
static void record_kinds(void)
{
	struct capture *plain = traceless_capture("perf.data", CAPTURE_FILE);

	clock_sample(plain, 0, 2000, LOOP_ADDRESS);
	capture_finish(plain);
	keep_as("plain");
	record_spe_load();
	keep_as("spe");
	record_brbe_stack();
	keep_as("brbe");
	loop_record((struct scene_options){ .pipe = true }, 40, 300);
	keep_as("pipe");
	loop_record(SYSTEM_WIDE(2), 40, 300);
	keep_as("etm");
	must(run_shell(
		"cd kinds && gzip -c etm > gzip && zstd -qc spe > zstd && "
		"head -c $(($(stat -c %%s pipe) - 100)) pipe > cut && head -c 60 etm > bad-short && "
		"cp etm bad-damaged && printf '\\377\\377\\377\\377\\377\\377' | "
		"dd of=bad-damaged bs=1 seek=26 conv=notrunc"));
}

static const char *const kinds[] = { "plain", "spe",  "brbe", "pipe",	   "etm",
				     "gzip",  "zstd", "cut",  "bad-short", "bad-damaged" };

static const char *path_of(const char *top, unsigned copy, size_t kind)
{
	static const char *const folders[] = { "a b", "-n\n/=x", "é'\"/*/.hidden", "deep/er/est" };

	return rig_format("%s/%s/%u.%s", top, folders[copy % 4], copy, kinds[kind]);
}

/* So many copies of each kind, and three files that are no recordings. */
static void make_archive(unsigned copies)
{
	record_kinds();
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		struct blob file = rig_read_file(rig_format("kinds/%s", kinds[kind]));

		for (unsigned copy = 0; copy < copies; copy++)
			rig_write_file(path_of("in", copy, kind), file.data, file.size);
	}
	must(run_shell("echo text > in/notes.data && gzip -c app > in/app.gz && mkfifo in/fifo"));
}

static const char *convert(const char *options)
{
	run_traceinject("-o out --summary summary.json %s", options);
	return rig_format("[%s,%s,%s]", summary_says(".converted"), summary_says(".up_to_date"),
			  summary_says(".failed"));
}

static void expect_outputs_of_single_runs(unsigned copies, size_t kind)
{
	bool is_bad = run_traceinject("-i kinds/%s -o single", kinds[kind]).status;
	struct blob single = is_bad ? (struct blob){ 0 } : rig_read_file("single");

	ck_assert_int_eq(is_bad, strncmp(kinds[kind], "bad", 3) == 0);
	for (unsigned copy = 0; copy < copies; copy++) {
		const char *path = path_of("out", copy, kind);
		struct blob output = access(path, F_OK) ? (struct blob){ 0 } : rig_read_file(path);

		if (output.size != single.size ||
		    (single.size && memcmp(output.data, single.data, single.size) != 0))
			ck_abort_msg("%s differs from a run on its own", path);
	}
}

TEST(folder, a_thousand_mixed_recordings_convert_as_each_would_alone)
{
	make_archive(100);

	struct outcome outcome = run_traceinject("-o out --summary summary.json in");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err,
			"Files    800 converted, 0 up to date, 200 failed, 3 passed over");
	assert_contains(outcome.err, "traceinject: in/a b/0.bad-short");
	assert_contains(outcome.err, "traceinject: in/-n\\x0a/=x/1.bad-damaged");
	ck_assert_str_eq(summary_says("[.recordings[] | (.status == \"failed\") == "
				      "(.input | contains(\".bad\")) and (.error != null) == "
				      "(.status == \"failed\")] | [length, all]"),
			 "[1000,true]");
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
		expect_outputs_of_single_runs(100, kind);
	ck_assert_str_eq(convert("in"), "[0,800,200]");
}

TEST(folder, a_run_that_is_killed_again_and_again_ends_the_same)
{
	make_archive(100);
	convert("in");
	must(run_shell("mv out whole"));
	for (int files = 1; files < 1200; files += 300) {
		struct outcome killed = run_shell(
			"'%s' -q -o out in & while [ $(find out -type f 2>/dev/null | wc -l) -lt %d ];"
			"do sleep .01; done; kill -9 $!; wait $!",
			traceinject_path(), files);

		ck_assert(files > 1 || killed.status == 128 + 9);
		ck_assert_str_eq(
			run_shell("diff -r -x .traceinject out whole | grep '^Binary\\|^diff'").out,
			"");
	}
	convert("in");
	ck_assert_uint_gt(summary_number(".up_to_date"), 0);
	ck_assert_str_eq(run_shell("diff -r -x .traceinject out whole").out, "");
}

TEST_WITH(folder, shards_under_gnu_parallel_add_up_to_the_whole, .needs_program = "parallel")
{
	make_archive(100);
	convert("in");
	run_shell(
		"parallel --will-cite '%s' -q -o shared --shard {}/3 --summary {}.json in ::: 1 2 3",
		traceinject_path());
	ck_assert_str_eq(run_shell("diff -r -x .traceinject out shared").out, "");
	ck_assert_str_eq(
		one_line(
			must(run_shell(
				     "jq -s 'all(.converted > 200), "
				     "([.[].recordings[].input] | length, (unique | length))' ?.json"))
				.out),
		"true, 1000, 1000");
}

TEST(folder, only_what_needs_it_is_converted_again)
{
	loop_record(TIMELESS, 1, 6);
	must(run_shell("mv perf.data longer"));
	loop_record(TIMELESS, 1, 5);
	must(run_shell("mkdir in && for name in a b c d; do cp perf.data in/$name; done"));
	ck_assert_str_eq(convert("in"), "[4,0,0]");
	ck_assert_str_eq(convert("in --threads 1 -v"), "[0,4,0]");
	must(run_shell("cp longer in/new && touch -r in/a longer && cp -p longer in/a && "
		       "rm out/b && truncate -s 100 out/c"));
	ck_assert_str_eq(convert("in"), "[4,1,0]");
	ck_assert_str_eq(summary_says(".recordings[] | select(.status == \"up_to_date\").input"),
			 "in/d");
	ck_assert_str_eq(convert("in --itrace=b"), "[5,0,0]");
	ck_assert_str_eq(convert("in --itrace=b"), "[0,5,0]");
}

TEST(folder, missing_code_is_named_once_and_tried_again)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	scene_map(scene, "lib", identified(BUILD_ID_A, placed_at(0x9000, LOOP)));
	trace_at(scene, 0x1000, "EN");
	trace_at(scene, 0x9000, "EEEN");
	scene_finish(scene);
	must(run_shell("mkdir in && cp perf.data in/a && cp perf.data in/b && mv lib hidden"));

	const char *text = must(run_traceinject("-o out in")).err;

	assert_contains(text, "/lib, build ID " BUILD_ID_A ", ");
	assert_contains(text, " of trace in 2 recordings\n");
	must(run_shell("mv hidden lib"));
	ck_assert_str_eq(convert("in"), "[2,0,0]");
	ck_assert_str_eq(convert("in"), "[0,2,0]");
}

static const char *outputs(const char *arguments)
{
	must(run_traceinject("-o out %s", arguments));
	return one_line(
		must(run_shell("cd out && find * -type f | LC_ALL=C sort && rm -r ../out")).out);
}

TEST(folder, paths_are_relative_to_the_folder_that_holds_all_operands)
{
	record_brbe_stack();
	must(run_shell("mkdir -p in/x/threads in/y && for to in x/p y/p x/threads/data; do "
		       "cp perf.data in/$to; done && touch in/x/threads/data.0 && "
		       "ln -s ../x/p in/y/link && ln -s .. in/y/circle"));
	ck_assert_str_eq(outputs("in"), "x/p, x/threads, y/link, y/p");
	ck_assert_str_eq(outputs("in/x/ in/y/../x/p"), "p, threads");
	ck_assert_str_eq(outputs("in/x/p ./in/y/p"), "x/p, y/p");
	ck_assert_str_eq(outputs("in/x/. perf.data"), "in/x/p, in/x/threads, perf.data");
	must(run_shell("mkdir out"));
	ck_assert_str_eq(outputs("in/x/threads"), "threads");
	must(run_traceinject("-o one.data in/x/p && test -f one.data"));
}

TEST(folder, inputs_are_never_written)
{
	record_etm_loop();
	must(run_shell("mkdir -p in/in && cp perf.data in/a && cp perf.data in/in/a"));
	assert_contains(run_traceinject("-o in in").err, "never overwritten");
	assert_contains(run_traceinject("-o . in").err, "in/a: this is an input");
	assert_contains(run_traceinject("-o out --summary in/a in").err, "never overwritten");
	assert_contains(run_traceinject("--format=bolt --binary app -o in/a in").err,
			"never overwritten");
	must(run_shell("cmp perf.data in/a && cmp perf.data in/in/a"));
	for (int run = 0; run < 2; run++)
		must(run_traceinject("-o in/out --summary in/out/summary.json in"));
	ck_assert_str_eq(one_line(run_shell("ls in/out").out), "a, in, summary.json");
}

TEST(folder, wrong_operands_are_named)
{
	record_etm_loop();
	must(run_shell("mkdir empty"));
	assert_contains(run_traceinject("-o out empty").err, "there is no recording");
	ck_assert_str_eq(convert("absent perf.data app"), "[1,0,2]");
	must(run_shell("test -f out/perf.data"));
	ck_assert_int_eq(run_traceinject("perf.data perf.data").status, 2);
	ck_assert_int_eq(run_traceinject("--dump=flow perf.data empty").status, 2);
	expect_usage_error("--shard 1/2", "--shard is for");
	for (const char *bad = "0/2\0003/2\0001\0001/\000/2\0001/2/3\000-1/2\000"; *bad;
	     bad += strlen(bad) + 1)
		assert_contains(run_traceinject("-o out --shard '%s' .", bad).err,
				"--shard takes K/N");
}

/* Each is freed after its conversion, and the next one's is likely to take its place in memory. */
TEST(folder, code_that_is_not_shared_is_not_taken_for_an_earlier_recordings)
{
	for (unsigned i = 0; i < 20; i++) {
		struct scene *scene =
			scene_new((struct scene_options){ .path = "perf.data", .kernel = true });
		struct tiny_elf code = i % 2 ? APP(ASM_NOP, ASM_NOP, ASM_B_NE(-8))
					     : APP(ASM_NOP, ASM_B_NE(-4), ASM_NOP);
		uint64_t offset = tiny_elf_write("lib.so", &code);
		const char *apk = rig_format("%s/%u.apk", rig_absolute("."), i);

		zip_write(apk, "lib.so", rig_map_file("lib.so"));
		scene_process(scene, APP_PID, "app");
		capture_mmap2(scene_capture(scene), scene->now,
			      (struct rig_mapping){ .start = APP_TEXT,
						    .size = 0x1000,
						    .offset = offset,
						    .path = rig_format("%s!/lib.so", apk) });
		trace_at(scene, APP_TEXT, "EEEN");
		scene_finish(scene);
		must(run_shell("mkdir -p in && mv perf.data in/%02u", i));
	}
	convert("in --threads 1");
	ck_assert_uint_eq(summary_number(".instructions"), 10 * 4 * 2 + 10 * 4 * 3);
}

/* So many instructions, between two recordings of few. */
static void record_heavy_archive(const char *heavy_names)
{
	struct scene *scene = scene_with_app(TIMELESS, long_loop(1000));

	etm_start(scene_etm(scene), APP_TEXT, AT_EL(0));
	for (unsigned lap = 0; lap < 1000000; lap++)
		etm_atom(scene_etm(scene), true);
	scene_finish(scene);
	must(run_shell("mkdir in && for name in %s; do cp perf.data in/$name; done", heavy_names));
	scene = scene_with_app(TIMELESS, long_loop(1000));
	trace_at(scene, APP_TEXT, "N");
	scene_finish(scene);
	must(run_shell("cp perf.data in/a && cp perf.data in/z"));
}

/* The limit on CPU time sends SIGKILL, as a cgroup's limit on memory does. */
TEST_LOOP(folder, a_recording_that_gets_the_run_killed_is_named_and_the_others_go_on, 2)
{
	record_heavy_archive(iteration ? "m n" : "m");

	struct outcome outcome = run_shell(
		"ulimit -t 1 && '%s' -o out --summary summary.json --itrace=i1i -z19 --threads %d in",
		traceinject_path(), iteration + 1);

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "traceinject: in/m: the conversion was killed");
	ck_assert_str_eq(summary_value(".recordings[] | select(.status == \"failed\").input"),
			 iteration ? "in/m, in/n" : "in/m");
	ck_assert_str_eq(one_line(run_shell("ls -A out").out), ".traceinject, a, z");
}

static const char *const greedy_formats[] = { "perf", "folded" };

TEST_WITH(folder, a_recording_that_runs_out_of_memory_is_named_and_the_others_go_on,
	  .lacks = lacks_unsanitized_product, .iterations = COUNT_OF(greedy_formats))
{
	struct scene *scene = scene_with_app(TIMED, LOOP);

	for (int tid = 1000; tid < 600000; tid++)
		scene_thread(scene, tid, "worker");
	trace_between(scene, APP_TEXT, "EN", 1000, 2000);
	scene_finish(scene);
	must(run_shell("mkdir in && mv perf.data in/m"));
	scene = scene_with_app(TIMED, LOOP);
	trace_between(scene, APP_TEXT, "EN", 1000, 2000);
	scene_finish(scene);
	must(run_shell("cp perf.data in/a && cp perf.data in/z"));

	struct outcome outcome = run_shell(
		"ulimit -d 200000 && '%s' --format=%s -o out --summary summary.json --threads 1 in",
		traceinject_path(), greedy_formats[iteration]);

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "traceinject: in/m: out of memory\n");
	ck_assert_str_eq(summary_says("[.converted + .up_to_date, .failed]"), "[2,1]");
	if (iteration)
		ck_assert_str_eq(run_shell("cut -d' ' -f2 out").out, "8\n");
}

static const int endings[] = { SIGTERM, SIGKILL };

TEST_LOOP(folder, a_signal_ends_all_of_the_run, COUNT_OF(endings))
{
	record_heavy_archive("m");
	ck_assert_int_eq(run_shell("'%s' -o out --itrace=i1i -z19 --threads 1 in & "
				   "until [ -e out/a ]; do sleep 0.01; done; kill -%d $!; wait $!",
				   traceinject_path(), endings[iteration])
				 .status,
			 128 + endings[iteration]);
	/* A process that lived on would keep its recording locked. */
	must(run_shell("cp in/a in/m && timeout 20 '%s' -o out in", traceinject_path()));
}

TEST(folder, an_operand_that_is_not_there_fails_alone)
{
	record_etm_loop();
	must(run_shell("mkdir mon tue && cp perf.data mon && cp perf.data tue"));
	ck_assert_str_eq(convert("tue/perf.data fri/perf.data"), "[1,0,1]");
	ck_assert_str_eq(convert("--format=folded -o sum mon/perf.data wed/perf.data"), "[1,0,1]");
	ck_assert_str_eq(convert("fri/x mon tue"), "[2,0,1]");
	must(run_shell("test -f out/mon/perf.data"));
}

TEST(folder, the_output_folder_among_the_operands_is_not_searched)
{
	record_etm_loop();
	must(run_shell("mkdir in && cp perf.data in/a && ln -s nowhere in/gone"));
	assert_contains(must(run_traceinject("-o out in")).err,
			"in/gone is a link that leads nowhere");
	ck_assert_str_eq(convert("in out --itrace=b"), "[1,0,0]");
	ck_assert_str_eq(one_line(run_shell("ls out").out), "a");
}

TEST(folder, a_stray_file_named_like_a_part_makes_no_recording_of_its_folder)
{
	record_etm_loop();
	must(run_shell(
		"mkdir in && cp perf.data in/data && cp perf.data in/b && echo x > in/data.1"));
	ck_assert_str_eq(convert("in"), "[2,0,0]");
}
