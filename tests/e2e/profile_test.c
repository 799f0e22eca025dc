/* The profile formats, and what is said when there can be no profile. */
#include <unistd.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"
#include "tests/rig/write/brbe_scene.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/spe_scene.h"

#define CALLER APP(ASM_BL(12), ASM_B_NE(-4), ASM_SVC, ASM_NOP, ASM_RET)

static const char *profile(const char *format, const char *options)
{
	return one_line(
		must(run_traceinject("--format=%s --summary summary.json %s", format, options))
			.out);
}

static void record_calls(const char *path, const char *build_id)
{
	struct scene *scene = scene_with_app((struct scene_options){ .path = path },
					     identified(build_id, CALLER));

	trace_at(scene, 0x1000, "EE");
	etm_address(scene_etm(scene), 0x1004);
	etm_atoms(scene_etm(scene), "EEE");
	etm_address(scene_etm(scene), 0x1004);
	etm_atoms(scene_etm(scene), "N");
	etm_exception(scene_etm(scene), EXC_CALL, 0x100c);
	scene_finish(scene);
}

#define APP_OPTIONS "-i perf.data --binary app"

TEST(profile, each_format_has_its_own_layout)
{
	record_calls(NULL, BUILD_ID_A);
	ck_assert_str_eq(profile("bolt", APP_OPTIONS),
			 "B 1000 100c 2 0, B 1004 1000 1 0, B 1010 1004 2 0, "
			 "F 1000 1000 2, F 1000 1004 1, F 1000 1008 1, F 100c 1010 2");
	ck_assert_str_eq(profile("llvm", APP_OPTIONS),
			 "4, 1000-1000:2, 1004-1004:1, 1004-1008:1, 100c-1010:2, "
			 "3, 1000->100c:2, 1004->1000:1, 1010->1004:2");
	assert_contains(profile("autofdo", APP_OPTIONS), ":2, 0, 3, ");
}

TEST(profile, a_return_to_where_no_call_was_starts_its_own_range)
{
	struct scene *scene = scene_with_app(TIMELESS, APP(ASM_RET, ASM_NOP, ASM_NOP, ASM_B(-12)));

	trace_at(scene, 0x1000, "E");
	etm_address(scene_etm(scene), 0x1008);
	etm_atoms(scene_etm(scene), "E");
	scene_finish(scene);
	assert_contains(profile("bolt", APP_OPTIONS), "F 1000 1000 1, F 1008 100c 1");
}

TEST(profile, the_summary_gives_the_share)
{
	record_calls(NULL, BUILD_ID_A);
	assert_contains(must(run_traceinject(APP_OPTIONS " --format=llvm")).err,
			"/app, with 100.0% of the instructions\n");
}

TEST(profile, the_binary_supplies_its_code_under_any_name)
{
	record_calls(NULL, BUILD_ID_A);
	must(run_shell("mv app unstripped"));
	assert_contains(profile("bolt", "-i perf.data --binary unstripped"), "B 1000 100c 2 0");
}

TEST(profile, a_kernel_has_the_addresses_of_its_vmlinux)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	scene_kernel(scene, "vmlinux", HANDLER, 0x200000);
	trace_at(scene, 0x1000, "E");
	etm_exception(scene_etm(scene), EXC_IRQ, 0x1004);
	etm_address_context(scene_etm(scene), KERNEL_TEXT + 0x200000, current_context(scene, 1));
	return_from_exception(scene, 0x1004, 0);
	etm_atoms(scene_etm(scene), "N");
	scene_finish(scene);
	ck_assert_str_eq(profile("llvm", "-i perf.data --binary vmlinux"), "1, K+00-K+04:1, 0");
	ck_assert_str_eq(profile("llvm", APP_OPTIONS " -k vmlinux"),
			 "3, 1000-1000:1, 1000-1004:1, 1004-1004:1, 1, 1004->1000:1");
}

TEST(profile, a_call_into_missing_code_leads_outside)
{
	struct scene *scene = scene_with_app(TIMELESS, APP(ASM_NOP, ASM_BLR(1)));

	trace_at(scene, 0x1000, "E");
	etm_address(scene_etm(scene), 0x9000);
	etm_atoms(scene_etm(scene), "EE");
	scene_finish(scene);
	ck_assert_str_eq(profile("llvm", APP_OPTIONS), "1, 1000-1004:1, 1, 1004->0:1");
}

static void expect_no_profile(const char *options, const char *cause)
{
	struct outcome outcome = run_traceinject("--format=bolt -o app.txt %s", options);

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, cause);
	ck_assert_int_ne(access("app.txt", F_OK), 0);
}

TEST(profile, a_binary_that_never_ran_is_an_error_that_names_those_that_did)
{
	record_calls(NULL, BUILD_ID_A);
	write_code("other", identified(BUILD_ID_B, LOOP));
	expect_no_profile("-i perf.data --binary other", "it did not run; these ran: ");
	expect_no_profile("-i perf.data --binary other", "/app (build ID " BUILD_ID_A ")");
	expect_no_profile(APP_OPTIONS " --pid 7", "did not run in what the filters keep");
	expect_no_profile("-i perf.data --binary perf.data", "not an ELF file");
	expect_no_profile("-i perf.data --binary absent", "No such file");
	expect_no_profile("-i perf.data --pid 7", "no binary has a profile");
}

TEST(profile, another_build_is_an_error)
{
	record_calls(NULL, BUILD_ID_A);
	write_code("new/app", identified(BUILD_ID_B, CALLER));
	expect_no_profile("-i perf.data --binary new/app", "its build ID is not the recorded one");
	must(run_shell("cp new/app app"));
	expect_no_profile(APP_OPTIONS, "its build ID is not the recorded one");
	expect_no_profile(APP_OPTIONS, BUILD_ID_A);
}

TEST(profile, code_that_the_trace_contradicts_is_an_error)
{
	record_calls(NULL, NULL);
	write_code("app", APP(ASM_BL(12), ASM_B(-4), ASM_SVC, ASM_NOP, ASM_RET));
	expect_no_profile(APP_OPTIONS, "the trace contradicts its code");
}

TEST(profile, recordings_add_up_by_build_id)
{
	record_calls("old.data", BUILD_ID_B);
	record_calls("a.data", BUILD_ID_A);
	must(run_shell("mkdir many && gzip -c a.data > many/b && cp a.data many/c"));
	assert_contains(profile("bolt", "--binary app a.data old.data many"), "B 1000 100c 6 0");
	ck_assert_str_eq(summary_says("[.binaries[] | [.build_id[:2], .left_out]]"),
			 "[[\"aa\",null],[\"bb\",\"it is another build\"]]");
	assert_contains(must(run_traceinject("--format=bolt --binary app old.data a.data")).err,
			"/app, build ID " BUILD_ID_B ": it is another build\n");
}

TEST(profile, a_bad_recording_is_named_and_the_others_add_up)
{
	record_calls("a.data", BUILD_ID_A);
	must(run_shell("head -c 50 a.data > b.data"));

	struct outcome outcome = run_traceinject("-q --format=bolt --binary app a.data b.data");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "traceinject: b.data");
	assert_contains(outcome.err, "1 of 2 recordings failed; the output holds the others");
	assert_contains(outcome.out, "B 1000 100c 2 0");
}

TEST(profile, a_folder_has_a_profile_for_each_build_and_an_index)
{
	record_calls("a.data", BUILD_ID_A);
	must(run_shell("mkdir code && mv app code/first"));
	record_calls("b.data", BUILD_ID_B);
	must(run_traceinject("--format=llvm -o out --code-dir code a.data b.data"));
	ck_assert_str_eq(one_line(must(run_shell("cut -d, -f1,3- out/index.csv; ls out")).out),
			 "profile,build_id,instructions,spe_records, app.llvm," BUILD_ID_A ",9,0, "
			 "app@2.llvm," BUILD_ID_B ",9,0, app.llvm, app@2.llvm, index.csv");
}

TEST(profile, a_recorded_name_stays_text)
{
	struct scene *scene = scene_new(TIMELESS);

	scene_process(scene, APP_PID, "app");
	scene_map(scene, ".a,\"b\033", LOOP);
	trace_at(scene, 0x1000, "EN");
	scene_finish(scene);
	ck_assert_ptr_null(
		strchr(must(run_traceinject("-i perf.data --format=llvm -o out")).err, 033));
	assert_contains(must(run_shell("cat out/index.csv out/_a__b_.llvm")).out,
			"/.a,\"\"b\\x1b\",,4,0\n");
}

TEST(profile, spe_gives_addresses_and_mispredicts)
{
	struct scene *scene = spe_app();
	struct spe_op branch = { .pc = 0x1004, .operation = SPE_BRANCH, .target = 0x1000 };

	scene_map(scene, "app", APP(ASM_NOP, ASM_B_NE(-4), ASM_RET));
	spe_sample(scene, (struct spe_op){ .pc = 0x1000 });
	spe_sample(scene, branch);
	branch.events = SPE_MISPREDICTED;
	spe_sample(scene, branch);
	branch.events = SPE_NOT_TAKEN;
	spe_sample(scene, branch);
	spe_finish(scene);
	ck_assert_str_eq(profile("bolt", APP_OPTIONS),
			 "B 1004 1000 2 1, B 1004 1008 1 0, F 1000 1004 2, F 1008 1008 1");
	ck_assert_str_eq(profile("llvm", APP_OPTIONS),
			 "2, 1000-1004:2, 1008-1008:1, 1, 1004->1000:2");
	assert_contains(profile("autofdo", APP_OPTIONS), ":1, 2, ");
	must(run_shell("rm app"));
	expect_no_profile("-i perf.data", "no binary has a profile; these ran: ");
}

static struct spe_op spe_jump(unsigned kind, uint64_t from, uint64_t to)
{
	return (struct spe_op){ .pc = from, .operation = SPE_BRANCH | kind, .target = to };
}

TEST(profile, a_run_after_an_spe_branch_ends_at_a_branch_or_where_the_code_does)
{
	struct scene *scene = spe_app();

	scene_map(scene, "app",
		  APP(ASM_BR(1), ASM_NOP, ASM_SVC, ASM_ISB, ASM_B_NE(8), ASM_SVC, 0, ASM_NOP));
	for (uint64_t target = 0x1000; target <= 0x1020; target += 2)
		spe_sample(scene, spe_jump(SPE_INDIRECT, 0x1000, target));
	spe_finish(scene);
	assert_contains(profile("llvm", APP_OPTIONS),
			"7, 1000-1000:1, 1004-1010:1, 1008-1010:1, 100c-1010:1, 1010-1010:1, "
			"1014-1014:1, 101c-101c:1, ");
}

/* Older cores do not tell a return from a jump, and here the code does not either. */
TEST(profile, spe_shows_a_return_from_missing_code)
{
	struct scene *scene = spe_app();

	scene_map(scene, "app", APP(ASM_BLR(1), ASM_NOP, ASM_RET));
	spe_sample(scene, spe_jump(SPE_INDIRECT, 0x9000, 0x1004));
	spe_sample(scene, spe_jump(SPE_INDIRECT | SPE_IS_NEITHER, 0x9000, 0x1004));
	spe_finish(scene);
	ck_assert_str_eq(profile("bolt", APP_OPTIONS),
			 "B 0 1004 2 0, F 1000 1008 1, F 1004 1008 1");
}

TEST(profile, an_spe_branch_that_did_not_retire_leads_nowhere)
{
	struct scene *scene = spe_app();
	struct spe_op speculated = spe_now(scene, spe_jump(SPE_CONDITIONAL, 0x1004, 0x1000));
	const uint8_t events[] = { 0x42, SPE_RETIRED };
	struct blob *bytes = spe_bytes(scene);

	scene_map(scene, "app", LOOP);
	spe_record(bytes, &speculated, (struct spe_style){ 0 });
	((uint8_t *)memmem(bytes->data, bytes->size, events, sizeof(events)))[1] = 0;
	spe_sample(scene, spe_jump(SPE_CONDITIONAL, 0x1004, 0x1000));
	spe_finish(scene);
	ck_assert_str_eq(profile("bolt", APP_OPTIONS), "B 1004 1000 1 0, F 1000 1004 1");
}

/* Two static keys: the file has a NOP where a branch ran, and a branch where a NOP ran. */
static const char patched_kernel[] = ".globl _text; _text: nop\n"
				     "1: nop; nop\n"
				     "2: nop\n"
				     "3: b 1b; b _text\n"
				     ".section __jump_table, \"aw\"\n"
				     ".globl __start___jump_table, __stop___jump_table\n"
				     "__start___jump_table: .word 1b - ., 2b - .; .quad 0\n"
				     ".word 3b - ., 1b - .; .quad 0\n"
				     "__stop___jump_table:\n";

TEST_WITH(profile, spe_shows_what_a_kernel_has_patched, .needs_program = CROSS_GCC)
{
	struct scene *scene = spe_scene_new((struct spe_options){
		.scene = { .per_cpu = true, .timestamps = true, .kernel = true } });
	const struct spe_op ops[] = { spe_jump(0, KERNEL_TEXT + 4, KERNEL_TEXT + 12),
				      { .pc = KERNEL_TEXT + 16 },
				      spe_jump(0, KERNEL_TEXT + 20, KERNEL_TEXT) };

	scene_kernel(scene, "vmlinux", KERNEL(ASM_NOP, ASM_NOP, ASM_NOP, ASM_NOP, ASM_NOP, ASM_NOP),
		     0);
	scene_process(scene, APP_PID, "app");
	for (size_t i = 0; i < COUNT_OF(ops); i++) {
		struct spe_op op = ops[i];

		op.el = 1;
		spe_sample(scene, op);
	}
	spe_finish(scene);
	rig_write_text("kernel.s", patched_kernel);
	must(run_shell(CROSS_GCC " -nostdlib -static -Wl,--build-id=none,-e,_text,-Ttext=%#llx "
				 "-o vmlinux kernel.s",
		       (unsigned long long)KERNEL_TEXT));
	ck_assert_str_eq(profile("llvm", "-i perf.data --binary vmlinux"),
			 "2, K+00-K+04:1, K+0c-K+14:1, 2, K+04->K+0c:1, K+14->K+00:1");
}

static void record_loads(const char *path)
{
	struct scene *scene = spe_app();

	scene_map(scene, "app", identified(BUILD_ID_A, CALLER));
	for (int i = 0; i < 5; i++)
		spe_sample(scene, (struct spe_op){ .pc = 0x100c, .operation = SPE_LOAD });
	spe_finish(scene);
	must(run_shell("mv perf.data %s", path));
}

TEST(profile, spe_without_branches_gives_single_instructions)
{
	record_loads("spe.data");
	ck_assert_str_eq(profile("llvm", "-i spe.data --binary app"), "1, 100c-100c:5, 0");
	ck_assert_str_eq(profile("autofdo", "-i spe.data --binary app"), "0, 1, 100c:5, 0");
	ck_assert_str_eq(summary_says(".notes"), "[]");
	expect_no_profile("-i spe.data --binary app", "BOLT needs branches, and SPE sampled none");
}

TEST_LOOP(profile, spe_and_etm_add_up_with_a_note, 2)
{
	const char *format = iteration ? "autofdo" : "llvm";

	record_loads("spe.data");
	record_calls("etm.data", BUILD_ID_A);
	assert_contains(profile(format, "--binary app spe.data etm.data"),
			"5, 1000-1000:2, 1004-1004:1, 1004-1008:1, 100c-100c:5, 100c-1010:2, ");
	assert_contains(
		must(run_traceinject("--format=%s --binary app etm.data spe.data", format)).err,
		"more than one of ETM, SPE and BRBE were added up");
}

TEST(profile, brbe_gives_ranges_and_no_exceptions)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });
	struct rig_branch missed = brbe_entry(0x1008, 0x1000, BRBE_TYPE(COND));

	missed.flags = (missed.flags & ~3ULL) | 1;
	scene_map(scene, "app", LOOP_OF_3);
	BRBE_SAMPLE(scene, 0x1000, brbe_entry(0x1004, 0, BRBE_TYPE(IRQ)), missed,
		    brbe_entry(0x1008, 0x1000, 0));
	scene_finish(scene);
	ck_assert_str_eq(profile("bolt", APP_OPTIONS),
			 "B 1008 1000 2 1, F 1000 1000 1, F 1000 1008 1");
}
