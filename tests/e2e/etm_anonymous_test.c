/* Code in anonymous memory: from a JIT, or a program's text on huge pages. */
#include <elf.h>

#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

#define APP_LAP "1000, 1004"
#define JIT_NAME "hot /node_modules/@scope/a.cold"

enum {
	JIT_TEXT = 0x900000,
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	CODE_DEBUG_INFO = 2
};

static void map_anonymous(struct scene *scene, uint64_t start, uint64_t size)
{
	scene->now.time += 100;
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){
			      .start = start, .size = size, .offset = start, .path = "//anon" });
	scene->now.time += 100;
}

static void run_lap(struct scene *scene, uint64_t address)
{
	trace_at(scene, address, "N");
	scene->now.time += 100;
	scene_aux(scene, 0);
}

static const struct scene_options timings[] = { { .record_times = false },
						{ .record_times = true } };

TEST_LOOP(etm_huge_pages, hold_the_files_code_which_is_called_assumed, COUNT_OF(timings))
{
	struct scene *scene = scene_with_app(timings[iteration], LOOP);

	run_lap(scene, 0x1000);
	/* It is mapped, and then made read-only. */
	map_anonymous(scene, 0, 0x200000);
	map_anonymous(scene, 0, 0x200000);
	run_lap(scene, 0x1000);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", APP_LAP ", " APP_LAP);
	ck_assert_str_eq(summary_value(".ambiguous_mappings, .assumed_code[].path"),
			 rig_format("0, %s", rig_absolute("app")));
	ck_assert_str_eq(perf_script_of_output("-F ip,sym"),
			 "1000 main, 1004 main, 1000 main, 1004 main");
	assert_contains(must(try_decoding("")).err, "huge pages");
	assert_samples("--itrace=i1i --no-code-check", "ip", APP_LAP);
}

TEST(etm_huge_pages, are_inherited_by_a_child)
{
	struct scene *scene = scene_with_app(timings[1], LOOP);

	map_anonymous(scene, 0, 0x200000);
	scene->now.pid = scene->now.tid = 200;
	capture_fork(scene->capture, scene->now, APP_PID, APP_PID);
	run_lap(scene, 0x1000);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "tid ip", "200 1000, 200 1004");
}

TEST(etm_huge_pages, are_not_assumed_where_a_larger_mapping_covers_a_file)
{
	struct scene *scene = scene_with_app(timings[1], LOOP);

	run_lap(scene, 0x1000);
	map_anonymous(scene, 0, 0x8000000);
	run_lap(scene, 0x1000);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", APP_LAP);
	ck_assert_str_eq(summary_value(".assumed_code, .missing_code[].path"), "[], //anon");
	assert_contains(summary_value(".missing_code[0].remedy"), "jitdump");
}

/* Nothing would show that a JIT has taken the place of an unloaded library. */
TEST(etm_huge_pages, are_not_assumed_without_etm_trace)
{
	struct scene *scene = spe_scene_new((struct spe_options){ .scene = SPE_PER_CPU(1) });

	scene_process(scene, APP_PID, "app");
	scene->now.time += 100;
	scene_map(scene, "app", LOOP);
	map_anonymous(scene, 0x1000, 0x1000);
	spe_sample(scene, (struct spe_op){ .pc = 0x1000 });
	spe_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000");
	assert_contains(perf_script_of_output("-F ip,dso"), "/tmp/perf-100.map");
}

static struct blob jitdump_start(void)
{
	const uint32_t header[] = { 0x4a695444, 1, 40, EM_AARCH64, 0, APP_PID, 0, 0, 0, 0 };
	struct blob dump = { 0 };

	blob_put(&dump, header, sizeof(header));
	return dump;
}

static void jitdump_add(struct blob *dump, uint32_t type, uint64_t address, struct tiny_elf code)
{
	size_t size = code.code_count * sizeof(*code.code);

	blob_u32(dump, type);
	blob_u32(dump, type == CODE_MOVE ? 64 : 56 + sizeof(JIT_NAME) + size);
	blob_u64(dump, 50); /* time */
	blob_u32(dump, APP_PID);
	blob_u32(dump, APP_PID);
	blob_u64(dump, address);
	if (type == CODE_MOVE)
		blob_u64(dump, 0x123000);
	blob_u64(dump, address);
	blob_u64(dump, size);
	blob_u64(dump, dump->size); /* index */
	if (type != CODE_MOVE) {
		blob_string(dump, JIT_NAME, 1);
		blob_put(dump, code.code, size);
	}
}

/* The program runs, and then the two functions at JIT_TEXT and 0x100 above. */
static void record_jit(struct scene_options options, const char *dump_path)
{
	struct scene *scene = scene_with_app(options, LOOP);

	map_anonymous(scene, JIT_TEXT, 0x10000);
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){ .start = 0x800000, .size = 0x1000, .path = dump_path });
	run_lap(scene, 0x1000);
	run_lap(scene, JIT_TEXT);
	run_lap(scene, JIT_TEXT + 0x100);
	scene_finish(scene);
}

#define FIRST_FUNCTION APP_LAP ", 900000, 900004"
#define BOTH_FUNCTIONS FIRST_FUNCTION ", 900100, 900104, 900108"

static void save_jitdump(struct blob *dump)
{
	rig_write_file("dumps/jit-100.dump", dump->data, dump->size);
	blob_free(dump);
}

/* The steps of the manual's recipe. */
TEST_LOOP(etm_jit, code_comes_from_the_jitdump, COUNT_OF(timings))
{
	struct blob dump = jitdump_start();

	record_jit(timings[iteration], "/nowhere/jit-100.dump");
	assert_samples("--itrace=i1i", "ip", APP_LAP);
	ck_assert_str_eq(summary_value(".missing_code[].path"), "/nowhere/jit-100.dump");
	jitdump_add(&dump, CODE_LOAD, JIT_TEXT + 0x100, LOOP_OF_3);
	jitdump_add(&dump, CODE_DEBUG_INFO, JIT_TEXT, LOOP_OF_3);
	jitdump_add(&dump, CODE_LOAD, JIT_TEXT, LOOP);
	jitdump_add(&dump, CODE_LOAD, JIT_TEXT, LOOP);
	jitdump_add(&dump, CODE_LOAD, JIT_TEXT + 0x200, LOOP);
	dump.size -= 3;
	save_jitdump(&dump);
	assert_samples("--itrace=i1i --code-dir dumps", "ip", BOTH_FUNCTIONS);
	ck_assert_str_eq(summary_losses(), "");
	assert_contains(perf_script_of_output("-F ip,dso"), "900108 (/tmp/perf-100.map)");
}

TEST(etm_jit, a_saved_jitdump_still_gives_code_and_whole_names)
{
	struct blob dump = jitdump_start();

	record_jit(TIMELESS, "/nowhere/jit-100.dump");
	jitdump_add(&dump, CODE_LOAD, JIT_TEXT, LOOP);
	save_jitdump(&dump);
	rig_write_text("dumps/perf-100.map", "900000 8 hot\n");
	must(run_traceinject("-i perf.data -o out.data --code-dir dumps --save-code saved"));
	must(run_shell("cmp dumps/perf-100.map saved/jit/perf.data/perf-100.map && rm -r dumps"));
	assert_contains(
		must(run_traceinject("-i perf.data --format=functions --code-dir saved")).out,
		"\n" JIT_NAME ",");
}

TEST_LOOP(etm_jit, an_address_that_held_other_code_too_is_not_guessed, 2)
{
	struct blob dump = jitdump_start();

	record_jit(TIMELESS, "/nowhere/jit-100.dump");
	jitdump_add(&dump, CODE_LOAD, JIT_TEXT, LOOP);
	jitdump_add(&dump, CODE_LOAD, JIT_TEXT + 0x100, LOOP_OF_3);
	jitdump_add(&dump, iteration ? CODE_MOVE : CODE_LOAD, JIT_TEXT + 0xfc, LOOP);
	save_jitdump(&dump);
	assert_samples("--itrace=i1i --code-dir dumps", "ip", FIRST_FUNCTION);
	assert_contains(summary_value(".missing_code[0].reason"), "several versions");
}

TEST(etm_jit, another_file_of_that_name_is_no_jitdump)
{
	record_jit(TIMELESS, "/nowhere/jit-100.dump");
	write_code("dumps/jit-100.dump", LOOP);
	assert_samples("--itrace=i1i --code-dir dumps", "ip", APP_LAP);
	assert_contains(summary_value(".missing_code[0].reason"), "not a jitdump");
}

TEST(etm_jit, a_jitdump_of_another_machine_is_not_used)
{
	struct blob dump = jitdump_start();

	record_jit(TIMELESS, "/nowhere/jit-100.dump");
	jitdump_add(&dump, CODE_LOAD, JIT_TEXT, LOOP);
	dump.data[12] = EM_X86_64;
	save_jitdump(&dump);
	assert_samples("--itrace=i1i --code-dir dumps", "ip", APP_LAP);
	assert_contains(summary_value(".missing_code[0].reason"), "another machine");
}

TEST(etm_jit, files_that_perf_inject_made_on_another_machine_are_used)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);
	struct tiny_elf function = placed_at(JIT_TEXT, LOOP);

	function.machine = EM_X86_64;
	scene_map(scene, "jitted-100-1.so", function);
	run_lap(scene, 0x1000);
	run_lap(scene, JIT_TEXT);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", FIRST_FUNCTION);
}
