/* Checking and mending the branch stacks of arm64 samples. */
#include <elf.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/brbe_scene.h"

#define KERNEL 0xffff800008000000
#define CHANGES ".brbe | [.types_mended, .reserved_cleared, .entries_removed]"
#define FILTER(name) PERF_SAMPLE_BRANCH_##name

static struct scene *start_with_kernel(void)
{
	return brbe_app((struct brbe_options){
		.filter = FILTER(ANY) | FILTER(USER) | FILTER(KERNEL), .kernel = true });
}

static struct blob sample_bytes(const char *path)
{
	struct readback *file = readback_open(path);
	struct rig_record record;
	struct blob bytes = { 0 };

	while (readback_next_record(file, &record))
		if (record.type == PERF_RECORD_SAMPLE)
			blob_put(&bytes, record.body.data, record.body.size);
	readback_close(file);
	return bytes;
}

static void expect_unchanged(const char *options)
{
	ck_assert_str_eq(summary_after(options, CHANGES), "[0,0,0]");
	expect_lines(render_samples("out.data", "ip branch_flags"),
		     render_samples("perf.data", "ip branch_flags"));

	struct blob before = sample_bytes("perf.data");
	struct blob after = sample_bytes("out.data");

	ck_assert_uint_eq(after.size, before.size);
	ck_assert_mem_eq(after.data, before.data, before.size);
	blob_free(&before);
	blob_free(&after);
}

TEST(brbe_check, sound_samples_pass_unchanged)
{
	struct scene *scene = start_with_kernel();

	BRBE_SAMPLE(scene, 0x1004, brbe_entry(KERNEL + 8, 0x1000, BRBE_TYPE(ERET)),
		    brbe_entry(0x1000, KERNEL, BRBE_TYPE(IRQ) | RIG_BRANCH_FLAG(CYCLES, 65535)),
		    brbe_entry(0x2000, 0x1000, BRBE_TYPE(COND) | RIG_BRANCH_FLAG(MISPREDICTED, 1)));
	BRBE_SAMPLE(scene, KERNEL, brbe_entry(0x1000, KERNEL, BRBE_NEW_TYPE(0)),
		    brbe_entry(0x1000, KERNEL, BRBE_NEW_TYPE(1)),
		    brbe_entry(0x1000, KERNEL, BRBE_NEW_TYPE(2)),
		    brbe_entry(0x1000, KERNEL, BRBE_TYPE(SERROR)),
		    brbe_entry(0x1000, KERNEL, BRBE_TYPE(SYSCALL)));
	brbe_sample(scene, 0x3000, NULL, 0);
	scene_finish(scene);
	expect_unchanged("--strict");
	ck_assert_str_eq(summary_says("[.brbe.entries, .samples.total]"), "[8,0]");
}

/* Its type and flags are read wrongly by a perf that does not know the two `spec` bits. */
static struct rig_branch prototype_fault(void)
{
	return brbe_entry(0x1000, KERNEL,
			  BRBE_NEW_TYPE(PERF_BR_NEW_FAULT_INST) | RIG_BRANCH_FLAG(SPEC, 3) |
				  RIG_BRANCH_FLAG(CYCLES, 9) | BRBE_RUBBISH);
}

TEST(brbe_check, an_instruction_fault_survives_the_clearing_of_rubbish)
{
	struct scene *scene = start_with_kernel();
	struct rig_sample sample;

	BRBE_SAMPLE(scene, KERNEL, prototype_fault());
	scene_finish(scene);
	ck_assert_str_eq(summary_after("", CHANGES), "[0,1,0]");
	assert_contains(must(run_perf("script -i out.data -F brstack")).out, "/P/-/-/9/FAULT_INST");

	struct readback *file = readback_open("out.data");
	uint64_t speculation = RIG_BRANCH_FLAG(SPEC, 3);

	/* 3 is a defined value of `spec`, so it may stay or go. */
	ck_assert(readback_next_sample(file, &sample));
	ck_assert_uint_eq(sample.branches->flags | speculation,
			  prototype_fault().flags & ~BRBE_RUBBISH);
	readback_close(file);
}

static const struct {
	uint32_t opcode;
	const char *type;
} instructions[] = {
	{ ASM_B(0x1000), "uncond" }, { ASM_BL(0x1000), "call" }, { ASM_B_NE(0x1000), "cond" },
	{ ASM_BR(1), "ind" },	     { ASM_BLR(1), "ind_call" }, { ASM_RET, "ret" },
	{ ASM_LDR, "unknown" },
};

TEST_LOOP(brbe_check, an_undefined_type_is_derived_from_the_instruction, COUNT_OF(instructions))
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	scene_map(scene, "app",
		  (struct tiny_elf){ .address = 0x1000, CODE(instructions[iteration].opcode) });
	BRBE_SAMPLE(scene, 0x2000,
		    brbe_entry(0x1000, 0x2000, BRBE_NEW_TYPE(11) | RIG_BRANCH_FLAG(CYCLES, 9)));
	scene_finish(scene);
	ck_assert_str_eq(summary_after("", CHANGES), "[1,0,0]");
	ck_assert_str_eq(render_samples("out.data", "branch_flags"),
			 rig_format("[1000>2000/%s/user/P/9]\n", instructions[iteration].type));
}

TEST(brbe_check, a_file_for_another_machine_gives_no_type)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	scene_map(scene, "app",
		  (struct tiny_elf){ .address = 0x1000, .machine = EM_X86_64, CODE(ASM_RET) });
	BRBE_SAMPLE(scene, 0x2000, brbe_entry(0x1000, 0x2000, BRBE_NEW_TYPE(11)));
	scene_finish(scene);
	ck_assert_str_eq(injected("", "branch_types"), "[1000>2000/unknown]\n");
}

TEST_LOOP(brbe_check, an_undefined_type_without_code_becomes_unknown, 8)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	BRBE_SAMPLE(scene, 0x2000, brbe_entry(0x1000, 0x2000, BRBE_NEW_TYPE(8 + iteration)));
	scene_finish(scene);
	ck_assert_str_eq(injected("", "branch_types"), "[1000>2000/unknown]\n");

	const char *script = must(run_perf("script -i out.data -F brstack")).out;

	assert_contains(script, "0x1000/0x2000/P/");
	ck_assert_ptr_null(strstr(script, "(null)"));
}

TEST(brbe_check, kernel_entries_and_returns_leave_a_stack_of_user_calls)
{
	struct scene *scene =
		brbe_app((struct brbe_options){ .filter = FILTER(ANY_CALL) | FILTER(USER) });

	BRBE_SAMPLE(scene, 0x5000, brbe_entry(0x4000, 0x5000, BRBE_TYPE(CALL)),
		    brbe_entry(0x3000, 0x4000, BRBE_TYPE(RET)),
		    brbe_entry(KERNEL, KERNEL + 0x100, BRBE_TYPE(CALL)),
		    brbe_entry(KERNEL + 0x200, KERNEL + 4, BRBE_TYPE(RET)),
		    brbe_entry(0x1000, 0x2000, BRBE_TYPE(IND_CALL)));
	BRBE_SAMPLE(scene, 0x4000, brbe_entry(0x3000, 0x4000, BRBE_TYPE(RET)));
	scene_finish(scene);
	ck_assert_str_eq(summary_after("", CHANGES), "[0,0,4]");
	ck_assert_str_eq(summary_says(".brbe | [.samples, .entries]"), "[2,6]");
	ck_assert_str_eq(render_samples("out.data", "time ip period branch_types"),
			 "1000 5000 100000 [4000>5000/call 1000>2000/ind_call]\n"
			 "2000 4000 100000 []\n");
}

#define COND "1>11"
#define UNCOND "2>12"
#define IND "3>13"
#define CALL "4>14"
#define IND_CALL "5>15"
#define RET "6>16"
#define SYSCALL "7>ffff800008000000"
#define KERNEL_CALL "ffff800008000008>ffff800008000018"
#define ERET "ffff800008000009>19"
#define USER_ONLY COND " " UNCOND " " IND " " CALL " " IND_CALL " " RET
#define BOTH_LEVELS (FILTER(USER) | FILTER(KERNEL))

static const struct {
	struct brbe_options options;
	const char *kept;
} filters[] = {
	{ { .filter = FILTER(ANY) | FILTER(USER) }, USER_ONLY },
	{ { .filter = FILTER(ANY) | FILTER(USER), .kernel = true }, USER_ONLY },
	{ { .filter = FILTER(COND) | FILTER(USER) }, COND },
	{ { .filter = FILTER(IND_JUMP) | FILTER(USER) }, IND },
	{ { .filter = FILTER(CALL) | FILTER(USER) }, CALL },
	{ { .filter = FILTER(IND_CALL) | FILTER(USER) }, IND_CALL },
	{ { .filter = FILTER(ANY_RETURN) | FILTER(COND) | FILTER(USER) }, COND " " RET },
	{ { .filter = FILTER(ANY_CALL) | BOTH_LEVELS, .kernel = true },
	  CALL " " IND_CALL " " SYSCALL " " KERNEL_CALL },
	{ { .filter = FILTER(ANY_RETURN) | BOTH_LEVELS, .kernel = true }, RET " " ERET },
	{ { .filter = FILTER(CALL) | FILTER(KERNEL), .kernel = true }, KERNEL_CALL },
	/* The filter's levels hold, where it has any, and else the event's. */
	{ { .filter = FILTER(CALL) | BOTH_LEVELS }, CALL " " KERNEL_CALL },
	{ { .filter = FILTER(ANY) }, USER_ONLY },
	{ { .filter = FILTER(ANY), .kernel = true },
	  USER_ONLY " " SYSCALL " " KERNEL_CALL " " ERET },
	{ { .filter = FILTER(CALL), .kernel = true, .exclude_user = true }, KERNEL_CALL },
	/* Under VHE, the hypervisor's level is the kernel's. */
	{ { .filter = FILTER(CALL) | FILTER(HV), .kernel = true }, KERNEL_CALL },
};

TEST_LOOP(brbe_check, each_filter_keeps_its_own_entries, COUNT_OF(filters))
{
	struct scene *scene = brbe_app(filters[iteration].options);

	BRBE_SAMPLE(scene, 0x11, brbe_entry(1, 0x11, BRBE_TYPE(COND)),
		    brbe_entry(2, 0x12, BRBE_TYPE(UNCOND)), brbe_entry(3, 0x13, BRBE_TYPE(IND)),
		    brbe_entry(4, 0x14, BRBE_TYPE(CALL)), brbe_entry(5, 0x15, BRBE_TYPE(IND_CALL)),
		    brbe_entry(6, 0x16, BRBE_TYPE(RET)), brbe_entry(7, KERNEL, BRBE_TYPE(SYSCALL)),
		    brbe_entry(KERNEL + 8, KERNEL + 0x18, BRBE_TYPE(CALL)),
		    brbe_entry(KERNEL + 9, 0x19, BRBE_TYPE(ERET)));
	scene_finish(scene);
	ck_assert_str_eq(injected("", "branches"), rig_format("[%s]\n", filters[iteration].kept));
}

TEST(brbe_check, half_records_of_a_kernel_only_session_stay)
{
	struct scene *scene = brbe_app((struct brbe_options){
		.filter = FILTER(ANY) | FILTER(KERNEL), .kernel = true, .exclude_user = true });

	BRBE_SAMPLE(scene, KERNEL, brbe_entry(0, KERNEL, BRBE_TYPE(IRQ)),
		    brbe_entry(KERNEL + 8, 0, BRBE_TYPE(ERET)),
		    brbe_entry(0, KERNEL, BRBE_TYPE(SYSCALL)),
		    /* Where software zeroed the address, the flags of that side are still set. */
		    { KERNEL + 8, 0, brbe_entry(KERNEL + 8, 0x1000, BRBE_TYPE(ERET)).flags },
		    { 0, KERNEL, brbe_entry(0x1000, KERNEL, BRBE_NEW_TYPE(1)).flags });
	scene_finish(scene);
	expect_unchanged("");
}

TEST(brbe_check, half_records_of_the_prototypes_user_only_session_stay)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	BRBE_SAMPLE(scene, 0x1004, brbe_entry(0, 0x1004, BRBE_TYPE(ERET)),
		    brbe_entry(0x1000, 0, BRBE_TYPE(SYSCALL)),
		    brbe_entry(0, 0xff0, BRBE_TYPE(ERET)),
		    brbe_entry(0xff0, 0, BRBE_NEW_TYPE(PERF_BR_NEW_FAULT_DATA)));
	scene_finish(scene);
	expect_unchanged("");
}

/* One entry of each fault, under `any,u`. */
static void finish_with_faults(struct scene *scene)
{
	BRBE_SAMPLE(scene, 0x4000, brbe_entry(0x3000, 0x4000, BRBE_NEW_TYPE(11)),
		    brbe_entry(KERNEL, KERNEL + 8, BRBE_TYPE(CALL)),
		    brbe_entry(0x1000, 0x2000, BRBE_TYPE(COND) | BRBE_RUBBISH));
	scene_finish(scene);
}

#define MENDED "[3000>4000/unknown/user/P/0 1000>2000/cond/user/P/0]"

TEST(brbe_check, keep_turns_mending_off)
{
	finish_with_faults(brbe_app((struct brbe_options){ 0 }));
	ck_assert_str_eq(summary_after("", CHANGES), "[1,1,1]");
	expect_unchanged("--brbe=keep");
}

TEST(brbe_check, stacks_of_another_architecture_pass_unchanged)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	capture_string_feature(scene->capture, RIG_FEATURE_ARCH, "x86_64");
	finish_with_faults(scene);
	expect_unchanged("");
}

TEST(brbe_check, stacks_that_perf_synthesized_pass_unchanged)
{
	struct scene *scene = scene_new((struct scene_options){ 0 });

	scene_process(scene, 100, "app");
	scene_map(scene, "app",
		  (struct tiny_elf){ .address = 0x1000, CODE(ASM_NOP, ASM_B_NE(-4)) });
	etm_start(scene_etm(scene), 0x1000, AT_EL(0));
	etm_atoms(scene_etm(scene), "EEEN");
	scene_finish(scene);
	assert_contains(injected_by_perf("--itrace=i2il", "branches"), "1004>1000");
	must(run_shell("mv perf-out.data perf.data"));
	expect_unchanged("");
}

TEST_LOOP(brbe_check, fields_around_a_shortened_stack_are_kept, 2)
{
	static const uint64_t chain[] = { PERF_CONTEXT_USER, 0x2000, 0x9000 };
	const struct rig_branch entries[] = { brbe_entry(KERNEL, KERNEL + 8, BRBE_TYPE(CALL)),
					      brbe_entry(0x1000, 0x2000, BRBE_TYPE(CALL)) };
	struct scene *scene = brbe_app((struct brbe_options){
		.filter = FILTER(ANY) | FILTER(USER) | (iteration ? FILTER(HW_INDEX) : 0),
		.more_fields = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR });

	capture_sample(scene->capture, &(struct rig_sample){ .cpumode = PERF_RECORD_MISC_USER,
							     .ip = 0x2000,
							     .time = 1000,
							     .callchain = chain,
							     .callchain_count = COUNT_OF(chain),
							     .raw = "abcde",
							     .raw_size = 5,
							     .branches = entries,
							     .branch_count = COUNT_OF(entries),
							     .weight = 42,
							     .data_src = 0x142,
							     .phys_addr = 0x8000 });
	scene_finish(scene);
	ck_assert_str_eq(injected("", "chain branches weight data_src phys_addr"),
			 "[user 2000 9000] [1000>2000] 42 142 8000\n");
}

TEST(brbe_check, a_pipe_is_mended_too)
{
	finish_with_faults(brbe_app((struct brbe_options){ .pipe = true }));
	must(run_shell("cat perf.data | '%s' | cat >out.data", traceinject_path()));
	ck_assert_str_eq(render_samples("out.data", "branch_flags"), MENDED "\n");
}

TEST(brbe_check, mended_samples_need_no_more_mending)
{
	finish_with_faults(brbe_app((struct brbe_options){ 0 }));
	ck_assert_str_eq(injected("", "branch_flags"), MENDED "\n");
	must(run_shell("mv out.data perf.data"));
	expect_unchanged("");
}
