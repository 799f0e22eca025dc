/* Turning branch stacks into samples of their branches and instructions. */
#include "tests/rig/check/expect.h"
#include "tests/rig/check/samples.h"
#include "tests/rig/emulate/encode_brbe.h"
#include "tests/rig/test.h"

#define KERNEL 0xffff800008000000

static const char *expanded(const char *letters, const char *event, const char *fields)
{
	must(run_traceinject("-i perf.data -o out.data --itrace=%s", letters));
	return render_event_samples("out.data", event, fields);
}

static void finish_with_a_call(struct scene *scene)
{
	BRBE_SAMPLE(scene, 0x1108, brbe_entry(0x100c, 0x1100, BRBE_TYPE(COND)),
		    brbe_entry(0x2008, 0x1004, BRBE_TYPE(RET)),
		    brbe_entry(0x1000, 0x2000, BRBE_TYPE(CALL)));
	scene_finish(scene);
}

static const struct {
	const char *options;
	const char *samples;
} letters[] = {
	{ "", "" },
	{ "--itrace=b", "branches 1000 2000 1\nbranches 2008 1004 1\nbranches 100c 1100 1\n" },
	{ "--itrace=c", "branches 1000 2000 1\n" },
	{ "--itrace=r", "branches 2008 1004 1\n" },
	{ "--itrace=bs2", "branches 100c 1100 1\n" },
	{ "--itrace=i", "instructions 2000 0 1\ninstructions 2004 0 1\ninstructions 2008 0 1\n"
			"instructions 1004 0 1\ninstructions 1008 0 1\ninstructions 100c 0 1\n" },
	{ "--itrace=i2i", "instructions 2004 0 2\ninstructions 1004 0 2\ninstructions 100c 0 2\n" },
};

TEST_LOOP(brbe_expand, samples_come_oldest_first_before_their_source, COUNT_OF(letters))
{
	finish_with_a_call(brbe_app((struct brbe_options){ 0 }));
	ck_assert_str_eq(injected(letters[iteration].options, "event ip addr period"),
			 rig_format("%scycles 1108 0 100000\n", letters[iteration].samples));
}

static const struct {
	uint64_t id_field;
	bool lists_ids;
	bool pipe;
} identities[] = {
	{ 0, true, false },
	{ 0, false, false },
	{ 0, true, true },
	{ PERF_SAMPLE_ID, true, false },
	{ PERF_SAMPLE_IDENTIFIER, true, false },
};

/* With a second event in the file, every record has to say which is its own. */
TEST_LOOP(brbe_expand, perf_tells_the_events_apart_although_the_input_had_one, COUNT_OF(identities))
{
	struct scene *scene =
		brbe_scene_new((struct brbe_options){ .more_fields = identities[iteration].id_field,
						      .pipe = identities[iteration].pipe });

	capture_event(scene->capture, 0)->id_count = identities[iteration].lists_ids;
	scene_process(scene, 100, "app");
	scene_map(scene, "app", (struct tiny_elf){ .address = 0x1000, CODE(ASM_BL(0x1000)) });
	finish_with_a_call(scene);
	must(run_traceinject("-i perf.data -o out.data --itrace=c"));
	ck_assert_str_eq(
		squeeze(must(run_perf("script -i out.data --ns -F comm,tid,time,event,ip,sym | "
				      "sed 's/:u//; s/ *=>.*//'"))
				.out),
		"app 100 0.000001000: branches: 1000 main\n"
		"app 100 0.000001000: cycles: 1108 [unknown]\n");
	ck_assert_str_eq(render_event_samples("out.data", "cycles", "period branches"),
			 "100000 [100c>1100 2008>1004 1000>2000]\n");
}

TEST(brbe_expand, the_count_runs_on_from_stack_to_stack)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	for (uint64_t start = 0x1000; start <= 0x3000; start += 0x1000)
		BRBE_SAMPLE(scene, 0x9000, brbe_entry(start + 8, 0x9000, BRBE_TYPE(UNCOND)),
			    brbe_entry(0x8000, start, BRBE_TYPE(UNCOND)));
	scene_finish(scene);
	ck_assert_str_eq(expanded("i4i", "instructions", "time ip period"),
			 "2000 2000 4\n3000 3004 4\n");
}

/* An interrupt comes before 0x1008, and then 0x100c makes a system call. */
static void record_exceptions(void)
{
	struct scene *scene =
		brbe_app((struct brbe_options){ .filter = PERF_SAMPLE_BRANCH_ANY, .kernel = true });

	BRBE_SAMPLE(scene, KERNEL, brbe_entry(0x100c, KERNEL, BRBE_TYPE(SYSCALL)),
		    brbe_entry(KERNEL + 0x84, 0x1008, BRBE_TYPE(ERET)),
		    brbe_entry(0x1008, KERNEL + 0x80, BRBE_TYPE(IRQ)),
		    brbe_entry(0x2000, 0x1000, BRBE_TYPE(UNCOND)));
	scene_finish(scene);
}

TEST(brbe_expand, an_interrupted_instruction_runs_once_and_at_its_own_level)
{
	record_exceptions();
	ck_assert_str_eq(expanded("i", "instructions", "mode ip"),
			 "user 1000\nuser 1004\nkernel ffff800008000080\nkernel ffff800008000084\n"
			 "user 1008\nuser 100c\n");
}

TEST(brbe_expand, exceptions_are_calls_and_eret_is_a_return)
{
	record_exceptions();
	ck_assert_str_eq(expanded("c", "branches", "mode ip addr"),
			 "user 1008 ffff800008000080\nuser 100c ffff800008000000\n");
	ck_assert_str_eq(expanded("r", "branches", "mode ip addr"),
			 "kernel ffff800008000084 1008\n");
}

TEST(brbe_expand, no_run_crosses_the_half_records_of_a_user_only_session)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	BRBE_SAMPLE(scene, 0x3000, brbe_entry(0x1104, 0x3000, BRBE_TYPE(UNCOND)),
		    brbe_entry(0, 0x1100, BRBE_TYPE(ERET)),
		    brbe_entry(0x1004, 0, BRBE_TYPE(SYSCALL)),
		    brbe_entry(0x2000, 0x1000, BRBE_TYPE(UNCOND)));
	scene_finish(scene);
	ck_assert_str_eq(expanded("i", "instructions", "ip"), "1000\n1004\n1100\n1104\n");
	ck_assert_str_eq(expanded("b", "branches", "ip addr"),
			 "2000 1000\n1004 0\n0 1100\n1104 3000\n");
}

TEST(brbe_expand, no_run_crosses_the_half_records_of_a_kernel_only_session)
{
	struct scene *scene = brbe_app((struct brbe_options){
		.filter = PERF_SAMPLE_BRANCH_ANY, .kernel = true, .exclude_user = true });

	BRBE_SAMPLE(scene, KERNEL, brbe_entry(KERNEL + 0x84, KERNEL, BRBE_TYPE(CALL)),
		    brbe_entry(0, KERNEL + 0x80, BRBE_TYPE(IRQ)),
		    brbe_entry(KERNEL + 4, 0, BRBE_TYPE(ERET)),
		    brbe_entry(0, KERNEL, BRBE_TYPE(SYSCALL)));
	scene_finish(scene);
	ck_assert_str_eq(
		expanded("i", "instructions", "ip"),
		"ffff800008000000\nffff800008000004\nffff800008000080\nffff800008000084\n");
}

TEST(brbe_expand, no_run_crosses_a_removed_entry)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	BRBE_SAMPLE(scene, 0x3000, brbe_entry(0x2004, 0x3000, BRBE_TYPE(UNCOND)),
		    brbe_entry(0x1010, 0x2000, BRBE_TYPE(UNCOND)),
		    brbe_entry(KERNEL, KERNEL + 8, BRBE_TYPE(CALL)),
		    brbe_entry(0x4000, 0x1000, BRBE_TYPE(UNCOND)));
	scene_finish(scene);
	ck_assert_str_eq(expanded("i", "instructions", "ip"), "2000\n2004\n");
	ck_assert_str_eq(expanded("b", "branches", "ip"), "4000\n1010\n2004\n");
}

/* The merged driver leaves no mark where a signal moves a thread. */
static const uint64_t impossible_ends[] = { 0x0ff0, 0xffff00001000 };

TEST_LOOP(brbe_expand, a_run_that_cannot_be_straight_gives_nothing, COUNT_OF(impossible_ends))
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	BRBE_SAMPLE(scene, 0x3000, brbe_entry(0x2000, 0x3000, BRBE_TYPE(UNCOND)),
		    brbe_entry(impossible_ends[iteration], 0x2000, BRBE_TYPE(UNCOND)),
		    brbe_entry(0x4000, 0x1000, BRBE_TYPE(UNCOND)));
	scene_finish(scene);
	ck_assert_str_eq(expanded("i", "instructions", "ip"), "2000\n");
}

static const struct {
	uint32_t between;
	bool can_pass;
} obstacles[] = {
	{ ASM_NOP, true },     { ASM_B_NE(64), true }, { ASM_SVC, true },     { ASM_ISB, true },
	{ ASM_RET, false },    { ASM_B(64), false },   { ASM_BL(64), false }, { ASM_BR(1), false },
	{ ASM_BLR(1), false }, { 0, false },
};

/* A signal in the first instruction would lead to a handler at the third, with no entry. */
TEST_LOOP(brbe_expand, a_run_is_checked_against_the_code, COUNT_OF(obstacles))
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });
	bool can_pass = obstacles[iteration].can_pass;
	const char *all = "1000\n1004\n1008\n100c\n";

	scene_map(scene, "app",
		  (struct tiny_elf){
			  .address = 0x1000,
			  CODE(ASM_SVC, obstacles[iteration].between, ASM_B(4), ASM_B(-12)) });
	BRBE_SAMPLE(scene, 0x1000, brbe_entry(0x100c, 0x1000, BRBE_TYPE(UNCOND)),
		    brbe_entry(0x1008, 0x100c, BRBE_TYPE(UNCOND)),
		    brbe_entry(0x100c, 0x1000, BRBE_TYPE(UNCOND)));
	scene_finish(scene);
	ck_assert_str_eq(expanded("i", "instructions", "ip"), can_pass ? all : "100c\n");
	ck_assert_str_eq(expanded("i --brbe=keep", "instructions", "ip"),
			 can_pass ? all : "100c\n");
	ck_assert_str_eq(summary_after("--itrace=i", ".brbe.runs_refuted"), can_pass ? "0" : "1");
	ck_assert_str_eq(expanded("i --no-code-check", "instructions", "ip"), all);
	ck_assert_str_eq(
		must(run_traceinject("-i perf.data --format=bolt --binary app | grep F")).out,
		can_pass ? "F 1000 1008 1\nF 100c 100c 1\n" : "F 100c 100c 1\n");
}

/* As from the kernel's trampoline for signals back to the program. */
TEST(brbe_expand, no_run_leads_into_another_file)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	scene_map(scene, "first", (struct tiny_elf){ .address = 0x1000, CODE(ASM_SVC) });
	scene_map(scene, "second", (struct tiny_elf){ .address = 0x3000, CODE(ASM_B(4), ASM_RET) });
	BRBE_SAMPLE(scene, 0x1000, brbe_entry(0x3004, 0x1000, BRBE_TYPE(RET)),
		    brbe_entry(0x3000, 0x3004, BRBE_TYPE(UNCOND)),
		    brbe_entry(0x3004, 0x1000, BRBE_TYPE(RET)));
	scene_finish(scene);
	must(run_shell("rm first second"));
	ck_assert_str_eq(expanded("i", "instructions", "ip"), "3004\n");
}

TEST(brbe_expand, instructions_need_the_any_filter)
{
	struct scene *scene = brbe_app((struct brbe_options){
		.filter = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_USER });

	BRBE_SAMPLE(scene, 0x3000, brbe_entry(0x2008, 0x3000, BRBE_TYPE(CALL)),
		    brbe_entry(0x1000, 0x2000, BRBE_TYPE(CALL)));
	scene_finish(scene);
	ck_assert_str_eq(summary_after("--itrace=ib", ".notes | length"), "1");
	ck_assert_str_eq(render_samples("out.data", "event ip"),
			 "branches 1000\nbranches 2008\ncycles 3000\n");
}

TEST(brbe_expand, stacks_of_another_architecture_are_not_expanded)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	capture_string_feature(scene->capture, RIG_FEATURE_ARCH, "x86_64");
	finish_with_a_call(scene);
	ck_assert_str_eq(injected("--itrace=ib", "event"), "cycles\n");
}

static const struct {
	const char *program;
	enum brbe_driver driver;
	unsigned depth;
} emulated[] = {
	{ "branchy", BRBE_MERGED, 64 },	   { "dynamic", BRBE_MERGED, 32 },
	{ "threads", BRBE_MERGED, 8 },	   { "calls", BRBE_PROTOTYPE, 64 },
	{ "threads", BRBE_PROTOTYPE, 16 },
};

TEST_LOOP(brbe_expand, the_expansion_is_the_emulated_run, COUNT_OF(emulated))
{
	struct run *run = run_program(emulated[iteration].program, NULL);
	const char *ran = run_to_brbe(run, emulated[iteration].driver, emulated[iteration].depth);

	expect_lines(expanded("i", "instructions", "tid ip"), ran);
	must(run_traceinject("-i perf.data -o out.data --itrace=b"));
	ck_assert_uint_gt(check_branches("out.data", run, 1), 1000);
}

static const char *const repeatable[] = { "", "--itrace=b", "--itrace=i5icr" };

TEST_LOOP(brbe_expand, a_second_run_changes_no_sample, COUNT_OF(repeatable))
{
	run_to_brbe(run_program("calls", "1"), BRBE_PROTOTYPE, 32);
	must(run_traceinject("-i perf.data -o out.data %s", repeatable[iteration]));
	expect_second_run_changes_nothing("");
	expect_second_run_changes_nothing(repeatable[iteration]);
}

static const char *hottest(const char *report_options)
{
	return squeeze(must(run_perf("report -i out.data --stdio %s >report.txt && "
				     "grep -m1 %% report.txt | cut -d%% -f2",
				     report_options))
			       .out);
}

TEST_LOOP(brbe_expand, perf_report_finds_the_hot_function_and_branch, 4)
{
	run_to_brbe(run_program("loops", "10"), iteration % 2 ? BRBE_PROTOTYPE : BRBE_MERGED, 32);
	must(run_traceinject("-i perf.data -o out.data %s",
			     iteration / 2 ? "--itrace=i100ib" : ""));
	ck_assert_str_eq(hottest("--no-branch-stack"), "loops loops [.] count_primes\n");
	assert_contains(hottest("-b"), "loops loops [.] count_primes [.] count_primes ");
}

/* The sample itself lies elsewhere. */
TEST_LOOP(brbe_expand, says_which_code_of_a_stack_was_assumed, 3)
{
	static const char *const options[] = { "--itrace=i", "--format=llvm",
					       "--format=instructions" };
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	scene_map(scene, "app", (struct tiny_elf){ .address = 0x1000, CODE(ASM_NOP, ASM_B(-4)) });
	BRBE_SAMPLE(scene, 0x9000, brbe_entry(0x1004, 0x1000, BRBE_TYPE(UNCOND)),
		    brbe_entry(0x1004, 0x1000, BRBE_TYPE(UNCOND)));
	scene_finish(scene);
	must(run_shell("mkdir code && cp app code"));
	ck_assert_str_eq(summary_after(rig_format("%s --code-dir code", options[iteration]),
				       ".assumed_code[].path"),
			 rig_absolute("app"));
}
