/* Where user code is found, and that it is never guessed. */
#include <elf.h>

#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/zip_writer.h"

#define LIBRARY "/nowhere/libdemo.so"
#define LIBRARY_CODE identified(BUILD_ID_A, LOOP_OF_3)
#define CACHE_LINK ".build-id/aa/112233445566778899aabbccddeeff00112233"

#define WITH_LIBRARY "1000, 1004, 71000, 71004, 71008, 1000, 1004"
#define WITHOUT_LIBRARY "1000, 1004, 1000, 1004"

enum id_place {
	ID_IN_MMAP2,
	ID_IN_TABLE,
	ID_NOWHERE
};

/* The program, then a file that is mapped whole with its code at 71000, then the program. */
static void record_visit(const char *path, enum id_place place)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);
	struct rig_mapping mapping = { .start = 0x70000,
				       .size = 0x2000,
				       .path = path,
				       .build_id = place == ID_IN_MMAP2 ? BUILD_ID_A : NULL };

	capture_mmap2(scene->capture, scene->now, mapping);
	if (place == ID_IN_TABLE)
		capture_build_id(scene->capture, path, BUILD_ID_A, PERF_RECORD_MISC_USER);
	trace_at(scene, 0x1000, "N");
	trace_at(scene, 0x71000, "N");
	trace_at(scene, 0x1000, "N");
	scene_finish(scene);
}

/* As `perf buildid-cache` does: a folder for the file, and a link to it named by the ID. */
static void put_in_cache(const char *cache, const char *path, const char *leaf)
{
	write_code(rig_format("%s/%s/" BUILD_ID_A "/%s", cache, path, leaf), LIBRARY_CODE);
	must(run_shell("cd '%s' && mkdir -p .build-id/aa && ln -s '../../%s/" BUILD_ID_A
		       "' " CACHE_LINK,
		       cache, path));
}

static void assert_missing(const char *options, const char *path)
{
	assert_samples(rig_format("--itrace=i1i %s", options), "ip", WITHOUT_LIBRARY);
	ck_assert_str_eq(summary_losses(), "missing_code=1");
	ck_assert_str_eq(summary_value(".missing_code[] | .path, .gaps"),
			 rig_format("%s, 1", path));
}

static void assert_found(const char *options)
{
	assert_samples(rig_format("--itrace=i1i %s", options), "ip", WITH_LIBRARY);
	ck_assert_str_eq(summary_value(".missing_code"), "[]");
}

TEST(etm_code, that_is_missing_is_named_with_the_option_that_supplies_it)
{
	record_visit(LIBRARY, ID_IN_MMAP2);
	assert_missing("", LIBRARY);
	ck_assert_str_eq(summary_value(".missing_code[0].build_id"), BUILD_ID_A);

	const char *message = must(try_decoding("")).err;

	assert_contains(message, LIBRARY);
	assert_contains(message, "--symfs");
}

TEST_LOOP(etm_code, is_found_under_symfs, 3)
{
	record_visit(LIBRARY, iteration);
	write_code("root" LIBRARY, LIBRARY_CODE);
	must(run_shell("mkdir -p \"root$(pwd -P)\" && cp app \"root$(pwd -P)\""));
	assert_found("--symfs root");
}

TEST_LOOP(etm_code, is_found_in_the_cache_at_home, 2)
{
	record_visit(LIBRARY, iteration);
	put_in_cache(".debug", LIBRARY, "elf");
	assert_found("");
}

TEST(etm_code, is_found_in_another_cache)
{
	record_visit(LIBRARY, ID_IN_TABLE);
	put_in_cache("cache", LIBRARY, "elf");
	assert_missing("", LIBRARY);
	assert_found("--buildid-dir cache");
}

TEST(etm_code, is_found_in_a_cache_of_the_old_layout)
{
	record_visit(LIBRARY, ID_IN_TABLE);
	write_code(".debug/" CACHE_LINK, LIBRARY_CODE);
	assert_found("");
}

static const char *local_library(void)
{
	return rig_format("%s/lib.so", rig_absolute("."));
}

TEST_LOOP(etm_code, with_another_build_id_is_missing_until_the_cache_has_the_right_one, 2)
{
	record_visit(local_library(), iteration);
	write_code("lib.so", identified(BUILD_ID_B, LOOP));
	assert_missing("", local_library());
	assert_contains(summary_value(".missing_code[0].reason"), "build ID");
	put_in_cache(".debug", local_library(), "elf");
	assert_found("");
}

TEST(etm_code, without_the_recorded_build_id_is_missing)
{
	record_visit(local_library(), ID_IN_MMAP2);
	write_code("lib.so", LOOP_OF_3);
	assert_missing("", local_library());
}

TEST_LOOP(etm_code, for_another_machine_is_missing, 3)
{
	struct tiny_elf foreign = LIBRARY_CODE;

	foreign.machine = EM_X86_64;
	record_visit(local_library(), iteration);
	write_code("lib.so", foreign);
	assert_missing("", local_library());
}

TEST(etm_code, without_a_recorded_build_id_need_not_be_elf)
{
	struct tiny_elf loop = LOOP_OF_3;
	struct blob dump = { 0 };

	record_visit(local_library(), ID_NOWHERE);
	blob_zeros(&dump, 0x1000);
	blob_put(&dump, loop.code, loop.code_count * sizeof(*loop.code));
	rig_write_file("lib.so", dump.data, dump.size);
	blob_free(&dump);
	assert_found("");
}

TEST(etm_code, that_was_hit_has_its_build_id_in_the_output)
{
	record_visit(local_library(), ID_NOWHERE);
	write_code("lib.so", LIBRARY_CODE);
	assert_found("");
	assert_contains(must(run_perf("buildid-list -i out.data")).out,
			rig_format(BUILD_ID_A " %s", local_library()));
}

TEST_LOOP(etm_code, of_the_vdso_is_never_this_machines, 3)
{
	record_visit("[vdso]", iteration);
	assert_missing("", "[vdso]");
	assert_contains(must(try_decoding("")).err, "[vdso]");
}

TEST(etm_code, of_the_vdso_is_found_in_the_cache)
{
	record_visit("[vdso]", ID_IN_TABLE);
	put_in_cache(".debug", "[vdso]", "vdso");
	assert_found("");
}

TEST(etm_code, of_the_vdso_is_found_under_symfs)
{
	record_visit("[vdso]", ID_NOWHERE);
	write_code("root/[vdso]", LIBRARY_CODE);
	must(run_shell("mkdir -p \"root$(pwd -P)\" && cp app \"root$(pwd -P)\""));
	assert_found("--symfs root");
}

/* The steps of the manual's recipe. */
TEST_LOOP(etm_code, of_the_vdso_is_found_as_a_copy_from_the_targets_cache, 3)
{
	record_visit("[vdso]", iteration);
	put_in_cache("target", "[vdso]", "vdso");
	must(run_shell("mkdir code && cp target/\\[vdso\\]/*/vdso 'code/[vdso]'"));
	assert_found("--code-dir code");
}

TEST_LOOP(etm_code, is_found_below_a_code_dir_by_build_id_under_any_name, 2)
{
	record_visit(LIBRARY, iteration);
	write_code("one/libdemo.so", identified(BUILD_ID_B, LOOP));
	write_code("two/deep/er/renamed", LIBRARY_CODE);
	assert_missing("--code-dir one", LIBRARY);
	assert_found("--code-dir one --code-dir two");
	ck_assert_str_eq(summary_value(".assumed_code"), "[]");
}

TEST(etm_code, without_a_build_id_is_found_below_a_code_dir_by_name_and_called_assumed)
{
	record_visit(LIBRARY, ID_NOWHERE);
	write_code("build/a/libdemo.so", LOOP_OF_3);
	write_code("build/b/libdemo.so", LOOP_OF_3);
	rig_write_file("build/c/libdemo.so", "#!/bin/sh\n", 10);
	must(run_shell("ln -s .. build/a/circle && mkfifo build/libdemo.so"));
	assert_found("--code-dir build");
	ck_assert_str_eq(summary_value(".assumed_code[].path"), LIBRARY);
	assert_contains(must(try_decoding("--code-dir build")).err, "Assumed  " LIBRARY);
}

TEST(etm_code, of_one_name_is_told_apart_by_its_folders_or_else_not_used)
{
	record_visit(LIBRARY, ID_NOWHERE);
	write_code("build/debug/libdemo.so", LOOP);
	write_code("build/release/libdemo.so", LOOP_OF_3);
	assert_missing("--code-dir build", LIBRARY);
	ck_assert_str_eq(summary_value(".missing_code[0].tried | sort[]"),
			 "build/debug/libdemo.so, build/release/libdemo.so");
	must(run_shell("mv build/release build/nowhere"));
	assert_found("--code-dir build");
}

TEST_LOOP(etm_code, from_a_code_dir_has_symbols_after_the_next_commands, 3)
{
	const char *options = "--itrace=i1i --code-dir 'my build'";

	record_visit(LIBRARY, iteration);
	write_code("my build/libdemo.so", named("demo", LIBRARY_CODE));
	must(run_traceinject("-i perf.data -o out.data %s 2>said", options));
	assert_contains(must(run_shell("sed -n 's/^Next *//p' said | sh -e")).out, "[.] demo");
}

TEST(etm_code, is_found_under_a_flat_symfs)
{
	record_visit(LIBRARY, ID_NOWHERE);
	write_code("a,b/libdemo.so", LIBRARY_CODE);
	must(run_shell("cp app a,b"));
	assert_found("--symfs a,b,flat");
	assert_contains(try_decoding("--symfs a,b,hierarchy").err, "tried a,b/");
}

TEST(etm_code, is_never_looked_for_outside_symfs)
{
	record_visit("/../lib.so", ID_NOWHERE);
	write_code("lib.so", LIBRARY_CODE);
	must(run_shell("mkdir -p \"root$(pwd -P)\" && cp app \"root$(pwd -P)\""));
	assert_missing("--symfs root", "/../lib.so");
}

TEST(etm_code, is_found_in_the_cache_that_perf_is_configured_with)
{
	record_visit(LIBRARY, ID_IN_TABLE);
	put_in_cache("elsewhere", LIBRARY, "elf");
	must(run_perf("config --user buildid.dir=$PWD/elsewhere"));
	assert_found("");
	must(run_shell("mkdir empty"));
	assert_missing("--buildid-dir empty", LIBRARY);
}

TEST(etm_code, advice_shows_what_was_tried_and_repeats_no_option)
{
	const char *all = "--symfs root --buildid-dir cache --code-dir build";

	record_visit(LIBRARY, ID_IN_MMAP2);
	must(run_shell("mkdir -p cache build \"root$(pwd -P)\" && cp app \"root$(pwd -P)\""));
	assert_missing("--symfs root", LIBRARY);
	ck_assert_str_eq(summary_value(".missing_code[0] | .tried[], .option"),
			 "root" LIBRARY ", --code-dir DIR or --buildid-dir DIR");
	assert_contains(must(try_decoding(all)).err, "not found; tried cache/" CACHE_LINK
						     ", root" LIBRARY ", build/**/libdemo.so\n");
	write_code("root" LIBRARY, identified(BUILD_ID_B, LOOP));
	assert_contains(must(try_decoding(all)).err, "another build ID; tried root" LIBRARY "\n");
}

TEST(etm_code, a_folder_that_does_not_exist_is_pointed_out)
{
	record_visit(LIBRARY, ID_IN_MMAP2);
	assert_contains(must(try_decoding("--buildid-dir=~/cache")).err,
			"~/cache: No such file or directory; a shell leaves a ~");
	ck_assert_int_eq(try_decoding("--code-dir absent").status, 1);
	assert_contains(summary_value(".error"), "absent: No such file");
}

#define APK_ENTRY "lib/arm64-v8a/libdemo.so"

static const char *const apk_options[] = { "--symfs root", "--symfs root/data,flat",
					   "--code-dir root/data" };

TEST_LOOP(etm_code, is_found_inside_an_apk, 2 * COUNT_OF(apk_options))
{
	const char *options = apk_options[iteration / 2];

	record_visit("/data/base.apk!/" APK_ENTRY, iteration % 2 ? ID_IN_TABLE : ID_NOWHERE);
	write_code("entry", LIBRARY_CODE);
	zip_write("root/data/base.apk", APK_ENTRY, rig_map_file("entry"));
	must(run_shell(
		"mkdir -p \"root$(pwd -P)\" && cp app \"root$(pwd -P)\" && cp app root/data"));
	assert_found(options);
	zip_write("root/data/base.apk", "classes.dex", rig_map_file("entry"));
	assert_missing(options, "/data/base.apk!/" APK_ENTRY);
	must(run_shell("truncate -s 100 root/data/base.apk"));
	assert_missing(options, "/data/base.apk!/" APK_ENTRY);
	ck_assert_str_eq(summary_value(".missing_code[0].reason"), "not readable");
}

TEST_LOOP(etm_code, that_was_deleted_is_known_by_its_build_id, 2)
{
	const char *path = rig_format("%s (deleted)", local_library());

	record_visit(path, iteration);
	write_code("lib.so", identified(BUILD_ID_B, LOOP));
	assert_missing("", path);
	write_code("lib.so", LIBRARY_CODE);
	assert_found("");
}

TEST(etm_code, that_was_deleted_and_has_no_build_id_must_be_supplied)
{
	const char *path = rig_format("%s (deleted)", local_library());

	record_visit(path, ID_NOWHERE);
	write_code("lib.so", LOOP);
	write_code("old/lib.so", LOOP_OF_3);
	assert_missing("", path);
	assert_contains(summary_value(".missing_code[0].reason"), "deleted");
	assert_found("--code-dir old");
	assert_contains(summary_value(".assumed_code[0].reason"), "deleted");
}

/* As two containers have it, or a program that is rebuilt between two runs. */
static void record_two_files_of_one_path(bool ids_in_mappings)
{
	static const char *const ids[] = { BUILD_ID_A, BUILD_ID_B };
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	trace_at(scene, 0x1000, "N");
	for (unsigned i = 0; i < 2; i++) {
		uint64_t start = 0x70000 + 0x10000 * i;

		capture_mmap2(scene->capture, scene->now,
			      (struct rig_mapping){ .start = start,
						    .size = 0x2000,
						    .path = LIBRARY,
						    .build_id = ids_in_mappings ? ids[i] : NULL });
		capture_build_id(scene->capture, LIBRARY, ids[i], PERF_RECORD_MISC_USER);
		trace_at(scene, start + 0x1000, "N");
	}
	scene_finish(scene);
	write_code("build/a/libdemo.so", LIBRARY_CODE);
	write_code("build/b/libdemo.so", identified(BUILD_ID_B, LOOP));
}

TEST(etm_code, of_two_files_with_one_path_is_told_apart_by_the_mappings)
{
	record_two_files_of_one_path(true);
	assert_samples("--itrace=i1i --code-dir build", "ip",
		       "1000, 1004, 71000, 71004, 71008, 81000, 81004");
}

TEST(etm_code, of_two_files_with_one_path_is_not_guessed)
{
	record_two_files_of_one_path(false);
	assert_samples("--itrace=i1i --code-dir build", "ip", "1000, 1004");
	assert_contains(summary_value(".missing_code[0].reason"), "several build IDs");
	assert_contains(summary_value(".missing_code[0].remedy"), "--buildid-mmap");
}

TEST(etm_code, that_is_missing_ends_at_the_next_address)
{
	struct scene *scene = scene_with_app(TIMELESS, APP(ASM_BLR(1), ASM_B_NE(-4)));
	struct etm_writer *etm = scene_etm(scene);

	trace_at(scene, 0x1000, "E");
	etm_address(etm, 0x50000);
	etm_atoms(etm, "ENNEE");
	etm_address(etm, 0x1004);
	etm_atom(etm, false);
	scene_finish(scene);
	assert_samples("--itrace=i100il", "ip period", "1000 1, 1004 1");
	assert_samples("--itrace=i1i", "ip", "1000, 1004");
	ck_assert_str_eq(summary_losses(), "missing_code=1");
}

/* What ran had a conditional branch at 100c, and went on to return to 1018. */
TEST(etm_code, that_contradicts_the_trace_is_left_until_the_next_address)
{
	struct scene *scene =
		scene_with_app(TIMELESS, APP(ASM_NOP, ASM_B_NE(-4), ASM_NOP, ASM_B(-12), ASM_NOP,
					     ASM_RET, ASM_B_NE(-24)));

	trace_at(scene, 0x1000, "NNE");
	etm_address(scene_etm(scene), 0x1018);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, 1018");
	ck_assert_str_eq(summary_losses(), "code_mismatch=1");
	assert_samples("--itrace=i1i --no-code-check", "ip",
		       "1000, 1004, 1008, 100c, 1010, 1014, 1018");
	ck_assert_str_eq(summary_losses(), "");
}
