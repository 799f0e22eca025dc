/* SPE branch records, and the stack that --itrace=l makes of them. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/spe_scene.h"

static void put_branch(struct scene *scene, uint64_t pc, unsigned payload)
{
	spe_sample(scene,
		   (struct spe_op){ pc, .operation = SPE_BRANCH | payload, .target = 0x9000 });
}

static void record_outcomes(void)
{
	static const struct spe_op ops[] = {
		{ 0x1000, .operation = SPE_BRANCH | SPE_CONDITIONAL, .latency = 3,
		  .target = 0x2000 },
		{ 0x2000, .operation = SPE_BRANCH | SPE_CONDITIONAL, .events = SPE_NOT_TAKEN,
		  .latency = 5, .target = 0x2004, .previous_target = 0x1ff0 },
		{ 0x3000, .operation = SPE_BRANCH | SPE_CONDITIONAL,
		  .events = SPE_NOT_TAKEN | SPE_MISPREDICTED, .latency = 20, .target = 0x3004 },
		{ 0x4000, .operation = SPE_BRANCH | SPE_INDIRECT,
		  .events = SPE_MISPREDICTED | SPE_IN_TRANSACTION, .latency = 65535,
		  .target = 0x5000 },
		{ 0x5008, .operation = SPE_LOAD, .address = 0x80, .previous_target = 0x5000 },
		{ 0x6000, .operation = SPE_OTHER },
	};
	struct scene *scene = spe_app();

	for (size_t i = 0; i < COUNT_OF(ops); i++)
		spe_sample(scene, ops[i]);
	spe_finish(scene);
}

TEST(spe_branches, taken_and_untaken_branches_keep_their_flags)
{
	record_outcomes();
	must(run_traceinject("-i perf.data -o out.data --itrace=bl"));
	ck_assert_str_eq(render_event_samples("out.data", "branch", "ip addr branch_flags"),
			 "1000 2000 [1000>2000/cond/user/P/3]\n"
			 "2000 2004 [2000>2004/cond/user/PN/5 0>1ff0/unknown/-/-/0]\n"
			 "3000 3004 [3000>3004/cond/user/MN/20]\n"
			 "4000 5000 [4000>5000/ind/user/MX/65535]\n");
	ck_assert_str_eq(render_event_samples("out.data", "branch-miss", "branches"),
			 "[3000>3004]\n[4000>5000]\n");
}

TEST(spe_branches, any_record_shows_its_previous_target)
{
	record_outcomes();
	ck_assert_str_eq(
		injected("--itrace=il", "branches"),
		"[1000>2000]\n[2000>2004 0>1ff0]\n[3000>3004]\n[4000>5000]\n[0>5000]\n[]\n");
}

TEST(spe_branches, a_depth_of_1_keeps_the_newest_entry)
{
	record_outcomes();
	ck_assert_str_eq(injected("--itrace=il1", "branches"),
			 "[1000>2000]\n[2000>2004]\n[3000>3004]\n[4000>5000]\n[0>5000]\n[]\n");
}

TEST(spe_branches, there_is_no_stack_unless_asked_for)
{
	record_outcomes();
	ck_assert_str_eq(injected("--itrace=M", "ip branches"), "5008 []\n");
}

TEST(spe_branches, perf_shows_the_stack)
{
	record_outcomes();
	must(run_traceinject("-i perf.data -o out.data --itrace=il"));

	const char *script = must(run_perf("script -i out.data -F ip,brstack")).out;

	assert_contains(script, "0x1000/0x2000/P/-/-/3/COND");
	assert_contains(script, "0x4000/0x5000/M/X/-/65535/IND");
	assert_contains(script, "0x0/0x5000/-/-/-/0/");
}

static const struct {
	unsigned payload;
	const char *type;
} stated[] = {
	{ 0, "unknown" },
	{ SPE_CONDITIONAL, "cond" },
	{ SPE_INDIRECT, "ind" },
	{ SPE_IS_CALL, "call" },
	{ SPE_IS_CALL | SPE_INDIRECT, "ind_call" },
	{ SPE_IS_CALL | SPE_CONDITIONAL, "cond_call" },
	{ SPE_IS_RETURN | SPE_INDIRECT, "ret" },
	{ SPE_IS_RETURN | SPE_INDIRECT | SPE_CONDITIONAL, "cond_ret" },
	{ SPE_IS_NEITHER, "uncond" },
	{ SPE_IS_NEITHER | SPE_CONDITIONAL, "cond" },
	{ SPE_IS_NEITHER | SPE_INDIRECT, "ind" },
};

TEST_LOOP(spe_branches, without_code_the_type_is_what_the_record_states, COUNT_OF(stated))
{
	struct scene *scene = spe_app();

	put_branch(scene, 0x1000, stated[iteration].payload);
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=bl --strict", "branch_types"),
			 rig_format("[1000>9000/%s]\n", stated[iteration].type));
}

/* On a core that does not state calls and returns. */
static void record_every_instruction_kind(void)
{
	struct scene *scene = spe_app();

	scene_map(scene, "app",
		  (struct tiny_elf){ .address = 0x1000,
				     CODE(ASM_B(0x8000), ASM_BL(0x7ffc), ASM_CBZ(0, 0x7ff8),
					  ASM_BR(16), ASM_BLR(1), ASM_BLRAAZ(1), ASM_RET,
					  ASM_RETAA) });
	put_branch(scene, 0x1000, 0);
	put_branch(scene, 0x1004, 0);
	put_branch(scene, 0x1008, SPE_CONDITIONAL);
	for (uint64_t pc = 0x100c; pc <= 0x101c; pc += 4)
		put_branch(scene, pc, SPE_INDIRECT);
	spe_finish(scene);
}

TEST(spe_branches, with_code_the_type_comes_from_the_instruction)
{
	record_every_instruction_kind();
	ck_assert_str_eq(injected("--itrace=bl", "branch_types"),
			 "[1000>9000/uncond]\n[1004>9000/call]\n[1008>9000/cond]\n[100c>9000/ind]\n"
			 "[1010>9000/ind_call]\n[1014>9000/ind_call]\n[1018>9000/ret]\n"
			 "[101c>9000/ret]\n");
}

TEST(spe_branches, calls_and_returns_can_be_kept_alone)
{
	record_every_instruction_kind();
	ck_assert_str_eq(injected("--itrace=c", "event ip"),
			 "branch 1004\nbranch 1010\nbranch 1014\n");
	ck_assert_str_eq(injected("--itrace=r", "ip"), "1018\n101c\n");
	ck_assert_str_eq(injected("--itrace=cr", "ip"), "1004\n1010\n1014\n1018\n101c\n");
}

TEST(spe_branches, the_instruction_is_the_one_mapped_at_that_time)
{
	struct scene *scene = spe_app();

	scene_map(scene, "first", (struct tiny_elf){ .address = 0x1000, CODE(ASM_RET) });
	put_branch(scene, 0x1000, SPE_INDIRECT);
	scene_map(scene, "second", (struct tiny_elf){ .address = 0x1000, CODE(ASM_BLR(1)) });
	put_branch(scene, 0x1000, SPE_INDIRECT);
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=bl", "branch_types"),
			 "[1000>9000/ret]\n[1000>9000/ind_call]\n");
}

TEST(spe_branches, kernel_branches_have_whole_addresses)
{
	struct spe_options options = { .scene = SPE_PER_CPU(1) };

	options.scene.kernel = true;

	struct scene *scene = spe_scene_new(options);

	spe_sample(scene, (struct spe_op){ .pc = 0xffff800008001000,
					   .el = 2,
					   .operation = SPE_BRANCH,
					   .target = 0xffff800008002000,
					   .previous_target = 0xffff800008000ff0 });
	spe_finish(scene);
	ck_assert_str_eq(
		injected("--itrace=bl", "addr branches"),
		"ffff800008002000 [ffff800008001000>ffff800008002000 0>ffff800008000ff0]\n");
}
