/* What lets an output be read in a year: its code, and the record of how it was made. */
#include <elf.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/loop_recording.h"

static const char *names_in(const char *output)
{
	return must(run_perf("--buildid-dir saved report -i %s --stdio --sort sym", output)).out;
}

static void record_linked(void)
{
	run_to_etm(linked_run(CROSS_GCC, 1), (struct run_etm_options){ 0 });
	must(run_shell("mkdir in && cp perf.data in/a && cp perf.data in/b"));
}

TEST(saved_code, perf_names_the_functions_with_the_binaries_gone)
{
	record_linked();
	must(run_traceinject("-o out --save-code saved in"));
	ck_assert_str_eq(run_shell("find saved -name elf | wc -l").out, "4\n");
	must(run_shell("rm app libeach.so"));
	assert_contains(names_in("out/b"), "[.] classify");
	assert_contains(names_in("out/b"), "[.] for_each");
	must(run_traceinject("-i perf.data -o again --buildid-dir saved --strict"));
}

TEST(saved_code, perf_archive_packs_it)
{
	record_linked();
	assert_contains(must(run_traceinject("-i perf.data -o out.data --save-code saved")).err,
			"Next     perf --buildid-dir saved report -i out.data\n");
	must(run_shell("rm app libeach.so"));
	must(run_perf("--buildid-dir \"$PWD/saved\" archive out.data"));
	must(run_shell("rm -r saved && mkdir saved && tar xf out.data.tar.bz2 -C saved"));
	assert_contains(names_in("out.data"), "[.] classify");
}

TEST_LOOP(saved_code, the_debug_file_of_a_stripped_program_is_saved_too, 2)
{
	must(run_shell("cp '%s' app", program_path("dynamic")));
	run_to_etm(run_record((const char *[]){ "./app", NULL }, UINT64_MAX),
		   (struct run_etm_options){ 0 });
	must(run_shell(
		"mkdir -p debug .debug && aarch64-linux-gnu-objcopy --only-keep-debug app %s && "
		"aarch64-linux-gnu-objcopy --strip-all %s app",
		iteration ? "debug/any" : "app.dbg",
		iteration ? "" : "--add-gnu-debuglink=app.dbg"));
	must(run_traceinject("-i perf.data -o out.data --save-code saved --code-dir debug"));
	must(run_shell("rm -rf app app.dbg debug"));
	assert_contains(names_in("out.data"), "[.] compare_words");
}

TEST(saved_code, a_kernel_keeps_its_names)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);
	struct tiny_elf kernel = KERNEL(ASM_NOP, ASM_NOP, ASM_B_NE(-4), ASM_NOP);

	kernel.symbols = (const struct tiny_symbol[]){ { "_text", 0, 4 },
						       { "spin", 4, 8 },
						       { "_etext", 12, 4 } };
	kernel.symbol_count = 3;
	scene_kernel(scene, "image", identified(BUILD_ID_A, kernel), 0x200000);
	etm_start(scene_etm(scene), KERNEL_TEXT + 0x200004, current_context(scene, 1));
	etm_atoms(scene_etm(scene), "EEN");
	scene_finish(scene);
	must(run_shell("aarch64-linux-gnu-strip -K _text -K _etext image -o stripped"));
	must(run_traceinject("-i perf.data -o out.data -k stripped --save-code saved"));
	must(run_traceinject("-i perf.data -o out.data -k image --save-code saved && rm image"));
	assert_contains(names_in("out.data"), "[k] spin");
	must(run_traceinject("-i perf.data -o again --buildid-dir saved --strict"));
}

static void record_own_sample(void)
{
	struct capture *capture = traceless_capture("perf.data", CAPTURE_FILE);

	clock_sample(capture, 0, 2000, LOOP_ADDRESS);
	capture_finish(capture);
}

TEST(saved_code, the_recordings_own_samples_count)
{
	record_own_sample();
	must(run_traceinject("-i perf.data -o out.data --save-code saved && rm app"));
	assert_contains(names_in("out.data"), "[.] main");
}

TEST(saved_code, a_file_without_a_build_id_is_named)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	trace_at(scene, 0x1000, "EN");
	scene_finish(scene);
	assert_contains(must(try_decoding("--save-code saved")).err,
			"/app\n         it has no build ID\n");
	ck_assert_str_eq(summary_says(".unsaved_code[].reason"), "it has no build ID");
	assert_contains(must(run_traceinject("-o out/ --save-code saved perf.data")).err,
			"Unsaved  ");
}

TEST(saved_code, a_recorded_path_cannot_lead_out_of_the_folder)
{
	struct scene *scene = scene_new(TIMELESS);
	struct tiny_elf elf = loop_elf();

	scene_process(scene, APP_PID, "app");
	capture_mmap2(scene_capture(scene), scene->now,
		      (struct rig_mapping){ .start = APP_TEXT,
					    .size = 0x1000,
					    .offset = tiny_elf_write("code/app", &elf),
					    .path = "/../.build-id//x",
					    .build_id = LOOP_BUILD_ID });
	trace_at(scene, 0x1000, "EN");
	scene_finish(scene);
	must(try_decoding("--code-dir code --save-code saved"));
	ck_assert_str_eq(run_shell("find . -name elf").out,
			 "./saved/_./_build-id/x/" LOOP_BUILD_ID "/elf\n");
}

static const char *modes_of_copies(void)
{
	return one_line(
		must(run_shell(
			     "stat -c %%a saved saved/.build-id/*/*/elf && rm -r saved/.build-id saved/*"))
			.out);
}

TEST(saved_code, is_no_more_public_than_the_program)
{
	umask(022);
	loop_record(TIMELESS, 1, 2);
	must(run_shell("chmod 755 app"));
	must(try_decoding("--save-code saved"));
	/* The test's own folder is private. */
	ck_assert_str_eq(modes_of_copies(), "700, 600");
	must(run_shell("chmod 755 . .. saved && chmod 750 app"));
	must(try_decoding("--save-code saved"));
	ck_assert_str_eq(modes_of_copies(), "755, 600");
}

TEST(saved_code, a_public_program_stays_public_in_a_folder_that_is)
{
	char folder[] = "/tmp/traceinject-XXXXXX";

	umask(022);
	ck_assert_ptr_nonnull(mkdtemp(folder));
	loop_record(TIMELESS, 1, 2);
	must(run_shell("mkdir saved && chmod 755 %s app && mv app %s", folder, folder));
	try_decoding(rig_format("--save-code saved --code-dir %s", folder));
	must(run_shell("rm -r %s", folder));
	ck_assert_str_eq(modes_of_copies(), "755, 644");
}

static bool output_has_build_id(void)
{
	return strstr(run_perf("buildid-list -i out.data").out, LOOP_BUILD_ID);
}

TEST(saved_code, this_machines_file_of_the_same_path_is_not_taken_for_the_one_that_ran)
{
	record_own_sample();
	must(run_shell("cp app other && mv other app"));
	assert_contains(must(try_decoding("--save-code saved")).err, "may be another");
	ck_assert_str_eq(run_shell("find . -name elf").out, "");
	ck_assert(!output_has_build_id());
	must(try_decoding("--save-code saved --symfs /"));
	ck_assert_str_eq(summary_says(".unsaved_code"), "[]");
	ck_assert(output_has_build_id());
}

TEST(saved_code, a_file_for_another_machine_is_not_saved)
{
	struct tiny_elf other = loop_elf();

	record_own_sample();
	other.machine = EM_X86_64;
	write_code("app", other);
	must(try_decoding("--save-code saved --code-dir ."));
	ck_assert_str_eq(summary_says(".unsaved_code[].reason"), "it was not found");
	ck_assert(!output_has_build_id());
}

TEST(saved_code, a_build_id_of_one_byte_is_named)
{
	struct scene *scene = scene_with_app(TIMELESS, identified("ab", LOOP));

	trace_at(scene, 0x1000, "EN");
	scene_finish(scene);
	must(try_decoding("--save-code saved"));
	assert_contains(summary_says(".unsaved_code[].reason"), "too short");
}

#define STORED "saved/.build-id/00/*/elf"

static const char *const spoilers[] = { "aarch64-linux-gnu-strip", "truncate -s -100" };

TEST_LOOP(saved_code, a_better_copy_replaces_a_worse_and_never_the_other_way, COUNT_OF(spoilers))
{
	const char *spoil = spoilers[iteration];

	loop_record(TIMELESS, 1, 2);
	must(try_decoding("--save-code saved"));
	must(run_shell("%s " STORED " && ! cmp app " STORED, spoil));
	must(try_decoding("--save-code saved"));
	must(run_shell("cmp app " STORED " && cp app whole && %s app", spoil));
	must(try_decoding("--save-code saved"));
	must(run_shell("cmp whole " STORED));
}

TEST(saved_code, a_cut_copy_is_used_only_for_want_of_a_whole_one_and_is_not_saved)
{
	loop_record(TIMELESS, 1, 2);
	must(run_shell("mkdir code && cp app code/renamed && truncate -s -100 app"));
	must(try_decoding("--save-code saved"));
	ck_assert_str_eq(summary_value(".instructions, .unsaved_code[].reason"),
			 "4, the file found is cut short");
	must(try_decoding("--save-code saved --code-dir code"));
	must(run_shell("cmp code/renamed " STORED));
}

TEST(saved_code, a_link_in_the_store_is_replaced_and_not_written_through)
{
	loop_record(TIMELESS, 1, 2);
	must(try_decoding("--save-code saved"));
	must(run_shell("echo mine > notes && ln -sf \"$PWD/notes\" " STORED));
	must(try_decoding("--save-code saved"));
	must(run_shell("cmp app " STORED " && grep -x mine notes"));
}

static const char *command_line(void)
{
	return must(run_perf(
			    "report --header-only -i out.data | sed -n 's/^# cmdline : [^ ]* //p'"))
		.out;
}

TEST(provenance, perf_shows_the_version_options_and_losses_after_the_command_line)
{
	struct scene *scene = scene_new(TIMELESS);
	struct blob words = { 0 };

	blob_u32(&words, 2);
	for (int i = 0; i < 2; i++) {
		blob_u32(&words, 8);
		blob_string(&words, i ? "record" : "perf", 8);
	}
	capture_feature(scene->capture, RIG_FEATURE_CMDLINE, words.data, words.size);
	blob_free(&words);
	start_app(scene, identified(BUILD_ID_A, LOOP));
	trace_at(scene, 0x1000, "EN");
	trace_at(scene, 0x9000, "EN");
	scene_finish(scene);
	must(try_decoding("--itrace=i2i --strip --threads 2 --code-dir ."));
	assert_contains(command_line(),
			"record ; traceinject-" TRACEINJECT_VERSION " --itrace=i2i --strip [lost ");
	assert_contains(command_line(), "% of the trace: missing_code=1] \n");
	ck_assert_str_eq(summary_says("[.traceinject, .options, .used_code[].build_id]"),
			 "[\"" TRACEINJECT_VERSION
			 "\",[\"--itrace=i2i\",\"--strip\",\"--code-dir=.\"],\"" BUILD_ID_A "\"]");
}

TEST(provenance, a_pipe_has_the_losses_at_its_end)
{
	loop_record(TIMELESS, 1, 2);
	must(run_traceinject("-i perf.data --itrace=b | '%s' -o out.data", traceinject_path()));
	ck_assert_str_eq(command_line(),
			 "--itrace=b [lost nothing] ; traceinject-" TRACEINJECT_VERSION
			 " [lost nothing] \n");
}
