/* Finding the code of a recording that was made long ago, or elsewhere. */
#include <elf.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/code_server.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/loop_recording.h"

#define OTHER_BUILD_ID "ffeeddccbbaa99887766554433221100ffeeddcc"

enum id_place {
	ID_IN_MMAP2,
	ID_IN_TABLE,
	ID_IN_PIPE_RECORD,
	ID_PLACE_COUNT
};

/* Records the loop as "gone/app", which does not exist. The program is left as "app". */
static void record_vanished_program(enum id_place place)
{
	struct scene *scene =
		scene_new((struct scene_options){ .pipe = place == ID_IN_PIPE_RECORD });
	struct tiny_elf elf = loop_elf();
	struct rig_mapping mapping = { .start = elf.address,
				       .size = 0x1000,
				       .offset = tiny_elf_write("app", &elf),
				       .path = rig_format("%s/gone/app", rig_absolute(".")),
				       .build_id = place == ID_IN_MMAP2 ? LOOP_BUILD_ID : NULL };

	scene_process(scene, LOOP_PID, "app");
	if (place != ID_IN_MMAP2)
		capture_build_id(scene->capture, mapping.path, LOOP_BUILD_ID,
				 PERF_RECORD_MISC_USER);
	capture_mmap2(scene->capture, scene->now, mapping);
	loop_run(scene, 2);
	scene_finish(scene);
}

/* A later build of the program, in which the trace would take another path. */
static void write_other_build(const char *path)
{
	tiny_elf_write(path, &(struct tiny_elf){ .address = LOOP_ADDRESS,
						 CODE(ASM_NOP, ASM_NOP, ASM_B_NE(-8)),
						 .build_id = OTHER_BUILD_ID });
}

/* Copies a file into a build-ID cache, at this place under the folder of its path. */
static void put_in_cache(const char *cache, const char *file, const char *inner_name)
{
	must(run_shell("mkdir -p %s/.build-id/00 && install -D %s %s/bin/app/%s%s && "
		       "ln -sfn ../../bin/app/%s %s/.build-id/00/%s",
		       cache, file, cache, LOOP_BUILD_ID, inner_name, LOOP_BUILD_ID, cache,
		       &LOOP_BUILD_ID[2]));
}

static void assert_code_is_found(const char *options)
{
	ck_assert_str_eq(injected(rig_format("--itrace=i1i %s", options), "ip"), loop_addresses(2));
}

static void assert_code_is_missing(void)
{
	assert_contains(refusal_of("--itrace=i1i --summary summary.json"), "gone/app");
	ck_assert_str_eq(summary_says("[.instructions, .missing_code[].build_id]"),
			 "[0,\"" LOOP_BUILD_ID "\"]");
}

TEST_LOOP(code_search, the_cache_at_home_serves_an_id_from_any_place, ID_PLACE_COUNT)
{
	record_vanished_program(iteration);
	assert_code_is_missing();
	put_in_cache(".debug", "app", "/elf");
	assert_code_is_found("");
}

TEST_LOOP(code_search, another_build_at_the_path_is_never_used, ID_PLACE_COUNT)
{
	record_vanished_program(iteration);
	write_other_build("gone/app");
	assert_code_is_missing();
	put_in_cache("unpacked", "app", "/elf");
	assert_code_is_found("--buildid-dir unpacked");
}

TEST(code_search, the_cache_of_an_old_perf_links_to_the_file_itself)
{
	record_vanished_program(ID_IN_TABLE);
	put_in_cache(".debug", "app", "");
	assert_code_is_found("");
}

TEST(code_search, a_cache_entry_with_another_id_is_never_used)
{
	record_vanished_program(ID_IN_TABLE);
	write_other_build("other");
	put_in_cache(".debug", "other", "/elf");
	assert_code_is_missing();
}

TEST(code_search, a_debug_file_is_not_mistaken_for_the_program)
{
	record_vanished_program(ID_IN_TABLE);
	/* Real debug data makes the file reach past the offset of the code. */
	must(run_shell("mkdir gone && aarch64-linux-gnu-objcopy --only-keep-debug app gone/app && "
		       "truncate -s 64K gone/app"));
	put_in_cache(".debug", "gone/app", "/debug");
	put_in_cache(".debug", "gone/app", "/elf");
	assert_code_is_missing();
	put_in_cache(".debug", "app", "/elf");
	assert_code_is_found("");
}

static const char *lacks_perf_archive(void)
{
	if (!program_is_installed("bzip2"))
		return "bzip2";
	return access("/usr/lib/perf-core/perf-archive", X_OK) ? "perf archive" : NULL;
}

TEST_WITH(code_search, perf_archive_packs_the_code_of_the_output, .lacks = lacks_perf_archive)
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	assert_code_is_found("");
	must(run_perf("buildid-cache --add app"));
	must(run_perf("archive out.data"));
	must(run_shell(
		"rm -r app .debug && mkdir unpacked && tar -xf out.data.tar.bz2 -C unpacked"));
	assert_code_is_found("--buildid-dir unpacked");
}

TEST_LOOP(code_search, the_output_lists_the_ids_of_the_code_that_was_hit, 2)
{
	struct scene *scene = scene_new((struct scene_options){ 0 });
	struct tiny_elf elf = loop_elf();
	struct rig_mapping mapping = { .start = elf.address,
				       .size = 0x1000,
				       .offset = tiny_elf_write("app", &elf),
				       /* Otherwise only the file itself has the ID. */
				       .build_id = iteration ? LOOP_BUILD_ID : NULL };

	mapping.path = rig_absolute("app");
	scene_process(scene, LOOP_PID, "app");
	capture_mmap2(scene->capture, scene->now, mapping);
	scene_map(
		scene, "idle",
		(struct tiny_elf){ .address = 0x8000, CODE(ASM_RET), .build_id = OTHER_BUILD_ID });
	loop_run(scene, 2);
	scene_finish(scene);
	assert_code_is_found("");
	ck_assert_str_eq(must(run_perf("buildid-list -i out.data")).out,
			 rig_format("%s %s\n", LOOP_BUILD_ID, mapping.path));

	must(convert_by(TO_PIPE, "perf.data", ""));
	ck_assert_uint_eq(count_records("out.data", RIG_RECORD_BUILD_ID), 1);
}

TEST(code_search, an_id_that_the_input_lists_is_listed_once)
{
	record_vanished_program(ID_IN_TABLE);
	put_in_cache(".debug", "app", "/elf");
	assert_code_is_found("");

	struct readback *input = readback_open("perf.data"), *output = readback_open("out.data");

	ck_assert_uint_eq(output->features[RIG_FEATURE_BUILD_ID].size,
			  input->features[RIG_FEATURE_BUILD_ID].size);
	readback_close(input);
	readback_close(output);
}

static const struct {
	const char *suffix, *compressor;
} modules[] = { { "", "cat" }, { ".xz", "xz -C crc32" }, { ".gz", "gzip" }, { ".zst", "zstd" } };

static void record_module(const char *path)
{
	const uint64_t start = 0xffff800001000000;
	struct scene *scene = scene_new((struct scene_options){ .kernel = true });
	struct stamp kernel = { .pid = -1, .event = SCENE_DUMMY_EVENT };

	scene_kernel(scene, "vmlinux",
		     (struct tiny_elf){ .address = 0xffff800008000000, CODE(ASM_RET) }, 0);
	capture_mmap(scene->capture, kernel,
		     (struct rig_mapping){ .start = start,
					   .size = 0x1000,
					   .path = path,
					   .cpumode = PERF_RECORD_MISC_KERNEL });
	capture_build_id(scene->capture, path, LOOP_BUILD_ID, PERF_RECORD_MISC_KERNEL);
	scene_process(scene, LOOP_PID, "app");
	etm_start(scene_etm(scene), start, AT_EL(2));
	etm_atoms(scene_etm(scene), "N");
	scene_finish(scene);
}

TEST_LOOP(code_search, a_module_is_read_however_it_is_compressed, 2 * COUNT_OF(modules))
{
	const char *path =
		rig_format("%s/driver.ko%s", rig_absolute("."), modules[iteration / 2].suffix);
	struct tiny_elf module = loop_elf();

	module.address = 0;
	module.type = ET_REL;
	tiny_elf_write("plain", &module);
	must(run_shell("%s <plain >'%s'", modules[iteration / 2].compressor, path));
	record_module(path);
	/* perf caches a module as it is, under a name that does not tell the format. */
	if (iteration % 2) {
		put_in_cache(".debug", "driver.ko*", "/elf");
		ck_assert_int_eq(unlink(path), 0);
	}
	ck_assert_str_eq(injected("--itrace=i1i", "mode ip"),
			 "kernel ffff800001000000\nkernel ffff800001000004\n");
}

TEST_LOOP(code_search, a_damaged_module_is_missing, COUNT_OF(modules) - 1)
{
	const char *path =
		rig_format("%s/driver.ko%s", rig_absolute("."), modules[iteration + 1].suffix);

	must(run_shell("seq 10000 | %s | head -c 100 >'%s'", modules[iteration + 1].compressor,
		       path));
	record_module(path);
	assert_contains(refusal_of("--itrace=i1i"), "driver.ko");
}

static const char *requests(void)
{
	return (const char *)rig_read_file("requests").data;
}

TEST_WITH(code_search, debuginfod_supplies_missing_code, .lacks = lacks_debuginfod, .iterations = 2)
{
	record_vanished_program(iteration);
	code_server_use(LOOP_BUILD_ID, "app");
	assert_code_is_found("");
	ck_assert_str_eq(requests(), "/buildid/" LOOP_BUILD_ID "/executable\n");
}

TEST_WITH(code_search, debuginfod_is_not_asked_for_code_at_hand, .lacks = lacks_debuginfod)
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	code_server_use(LOOP_BUILD_ID, "app");
	assert_code_is_found("");
	ck_assert_str_eq(requests(), "");
}

TEST_WITH(code_search, debuginfod_may_not_know_the_id, .lacks = lacks_debuginfod)
{
	record_vanished_program(ID_IN_TABLE);
	code_server_use(OTHER_BUILD_ID, "app");
	assert_code_is_missing();
	assert_contains(requests(), LOOP_BUILD_ID);
}

TEST_WITH(code_search, what_debuginfod_sends_is_checked, .lacks = lacks_debuginfod)
{
	record_vanished_program(ID_IN_TABLE);
	write_other_build("other");
	code_server_use(LOOP_BUILD_ID, "other");
	assert_code_is_missing();
	assert_contains(requests(), LOOP_BUILD_ID);
}

TEST_LOOP(code_search, among_many_builds_of_one_name_tries_only_the_recorded_one, 2)
{
	struct outcome outcome;

	record_vanished_program(ID_IN_MMAP2);
	write_other_build("other");
	must(run_shell(
		"for build in $(seq 40); do mkdir -p builds/$build && cp other builds/$build/app; done"));
	must(run_shell("mv app %s", iteration ? "elsewhere" : "builds/17/app"));
	outcome = run_traceinject(
		"-v -i perf.data -o out.data --code-dir builds 2>&1 | grep -c 'trying builds/'");
	ck_assert_str_eq(outcome.out, iteration ? "8\n" : "1\n");
	ck_assert_int_eq(access("out.data", F_OK), iteration ? -1 : 0);
}
