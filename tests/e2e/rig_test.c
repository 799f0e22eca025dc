/* Stock perf must decode what the rig writes; otherwise the rig is no reference. */
#include <stdlib.h>

#include "tests/rig/check/samples.h"
#include "tests/rig/check/truth.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/test.h"
#include "tests/rig/write/repeat.h"

static const struct scene_options scripted[] = {
	{ .unit = UNIT_ETMV4 },
	{ .unit = UNIT_ETE, .raw = true },
	{ .metadata = METADATA_V0 },
	{ .snapshot = true },
	{ .per_cpu = true, .cpus = 2, .virtual_time = true, .context_ids = true },
};

TEST_LOOP(rig, perf_decodes_a_scripted_loop, COUNT_OF(scripted))
{
	struct scene *scene = scene_new(scripted[iteration]);
	struct etm_writer *etm = scene_etm(scene);

	scene_process(scene, 100, "app");
	scene_map(scene, "app",
		  (struct tiny_elf){ .address = 0x1000,
				     CODE(ASM_NOP, ASM_B_NE(-4), ASM_SVC),
				     SYMBOLS({ "loop", 0, 0 }, { "leave", 8, 0 }),
				     .build_id = "00112233445566778899aabbccddeeff00112233" });
	etm_start(etm, 0x1000, AT_EL_TID(0, 100));
	etm_timestamp(etm, 1000);
	etm_atoms(etm, "EN");
	etm_exception(etm, EXC_CALL, 0x100c);
	etm_timestamp(etm, 2000);
	scene->now.time = 3000;
	scene_finish(scene);

	ck_assert_str_eq(
		injected_by_perf("--itrace=i1i", "tid mode ip"),
		"100 user 1000\n100 user 1004\n100 user 1000\n100 user 1004\n100 user 1008\n");
	ck_assert_str_eq(
		squeeze(must(run_perf("script --itrace=i1i -F comm,ip,sym")).out),
		"app 1000 loop\napp 1004 loop\napp 1000 loop\napp 1004 loop\napp 1008 leave\n");
}

TEST(rig, perf_reads_scripted_samples)
{
	static const uint64_t chain[] = { PERF_CONTEXT_USER, 0x1004, 0x2000 };
	static const struct rig_branch branch = { 0x1ffc, 0x1000,
						  RIG_BRANCH_FLAG(TYPE, PERF_BR_CALL) |
							  RIG_BRANCH_FLAG(PREDICTED, 1) |
							  RIG_BRANCH_FLAG(CYCLES, 7) };
	struct capture *capture = capture_create("perf.data", CAPTURE_FILE);
	struct rig_event event = { .name = "cycles" };

	event.attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN |
				 PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT;
	event.attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_HW_INDEX;
	capture_add_event(capture, &event);
	capture_sample(capture, &(struct rig_sample){ .cpumode = PERF_RECORD_MISC_USER,
						      .ip = 0x1004,
						      .pid = 5,
						      .tid = 6,
						      .callchain = chain,
						      .callchain_count = COUNT_OF(chain),
						      .raw = "abcde",
						      .raw_size = 5,
						      .branches = &branch,
						      .branch_count = 1,
						      .weight = 42 });
	capture_finish(capture);

	const char *script = squeeze(must(run_perf("script -F tid,ip,brstack,weight")).out);

	assert_contains(script, "6 42\n1004\n2000\n");
	assert_contains(script, "0x1ffc/0x1000/P/-/-/7/CALL");
	ck_assert_str_eq(render_samples("perf.data", "event tid chain branch_flags weight"),
			 "cycles 6 [user 1004 2000] [1ffc>1000/call/-/P/7] 42\n");
}

TEST(rig, perf_decodes_a_relocated_kernel)
{
	const uint64_t text = 0xffff800008000000;
	struct scene *scene = scene_new((struct scene_options){ .kernel = true });

	scene_kernel(scene, "vmlinux",
		     (struct tiny_elf){ .address = text, CODE(ASM_NOP, ASM_B(-4)) }, 0x200000);
	scene_process(scene, 100, "app");
	etm_start(scene_etm(scene), text + 0x200000, AT_EL(2));
	etm_atoms(scene_etm(scene), "E");
	scene_finish(scene);
	ck_assert_str_eq(injected_by_perf("--itrace=i1i -k vmlinux", "mode ip"),
			 "kernel ffff800008200000\nkernel ffff800008200004\n");
}

static const struct {
	const char *program;
	struct run_etm_options options;
} emulated[] = {
	{ "loops", { .scene = { .unit = UNIT_ETMV4 } } },
	{ "loops", { .scene = { .unit = UNIT_ETE, .raw = true }, .aux_size = 100 } },
	{ "loops", { .scene = { .branch_broadcast = true, .metadata = METADATA_V0 } } },
	{ "dynamic", { .build_ids = BUILD_IDS_IN_MMAP2 } },
	{ "dynamic", { .scene = { .return_stack = true, .cycle_threshold = 4 } } },
	{ "calls", { .scene = { .return_stack = true }, .aux_size = 500 } },
	{ "calls",
	  { .scene = { .cpus = 3, .virtual_time = true, .per_cpu = true },
	    .processes = 5,
	    .turn_steps = 1000 } },
	{ "branchy", { .scene = { .return_stack = true } } },
	{ "branchy",
	  { .scene = { .unit = UNIT_ETE,
		       .raw = true,
		       .cpus = 4,
		       .per_cpu = true,
		       .virtual_time = true },
	    .turn_steps = 3000 } },
	{ "threads",
	  { .scene = { .cpus = 2, .per_cpu = true, .virtual_time = true, .vmids = true },
	    .turn_steps = 500 } },
};

TEST_LOOP(rig, perf_finds_the_instructions_that_ran, COUNT_OF(emulated))
{
	struct run *run = run_program(emulated[iteration].program, NULL);
	struct run_etm_options options = emulated[iteration].options;
	struct run_etm_totals totals = run_to_etm(run, options);

	must(run_perf("inject --itrace=i1i -i perf.data -o out.data"));
	ck_assert_uint_eq(
		check_instructions("out.data", run, options.processes ? options.processes : 1),
		totals.instructions);
}

TEST(rig, perf_finds_the_branches_that_ran)
{
	struct run *run = run_program("calls", NULL);

	run_to_etm(run, (struct run_etm_options){ 0 });
	must(run_perf("inject --itrace=b -i perf.data -o out.data"));
	ck_assert_uint_gt(check_branches("out.data", run, 1), 1000);
}

/* The functions that hold these addresses, one to a line. */
static const char *functions_at(const char *program, const uint64_t *addresses, size_t count)
{
	struct blob list = { 0 };

	for (size_t i = 0; i < count; i++)
		blob_printf(&list, " %#llx", (unsigned long long)addresses[i] - 4);
	return must(run_shell("aarch64-linux-gnu-addr2line -f -e '%s'%s | sed -n 'p;n'", program,
			      blob_to_text(&list)))
		.out;
}

TEST(rig, the_true_stack_survives_longjmp_and_signals)
{
	struct run *run = run_program("calls", "1");
	struct truth truth = truth_of(run, 0);
	struct truth_branch branch;
	const char *callers = "";

	/* The program takes its signal after all its other kinds of call. */
	while (truth_next_branch(&truth, &branch))
		if (truth.step.block->syscall == RUN_SYSCALL_SIGRETURN)
			callers = functions_at(program_path("calls"), truth.stack, truth.depth);
	truth_free(&truth);
	assert_contains(
		callers,
		"main\nmain\ndive_and_signal\ndive_and_signal\ndive_and_signal\ndive_and_signal\n");
}

TEST(rig, mkcapture_encodes_and_repeats_a_saved_run)
{
	const char *tool = tool_path("mkcapture");

	must(run_shell("'%s' run -o loops.run '%s' 1", tool, program_path("loops")));
	must(run_shell("'%s' etm -o once.data loops.run", tool));
	assert_contains(render_records("once.data"), "AUX EXIT AUXTRACE FINISHED_ROUND");

	uint64_t copies = repeat_aux_data("once.data", "perf.data", 20000);

	must(run_perf("inject --itrace=i1i -i perf.data -o out.data"));
	ck_assert_uint_gt(copies, 1);
	ck_assert_uint_eq(count_records("out.data", PERF_RECORD_SAMPLE),
			  copies * run_instruction_count(run_load("loops.run")));
}

/* perf 6.12 decodes neither pipe mode nor a per-thread recording of several threads. */
static const char *lacks_perf_6_1(void)
{
	return strstr(run_perf("--version").out, "version 6.1.") ? NULL : "perf 6.1";
}

TEST_WITH(rig, perf_decodes_a_buffer_for_each_thread, .lacks = lacks_perf_6_1)
{
	struct run *run = run_program("threads", NULL);

	run_to_etm(run, (struct run_etm_options){ .scene = { .cpus = 2 }, .turn_steps = 500 });
	must(run_perf("inject --itrace=i1i -i perf.data -o out.data"));
	ck_assert_uint_eq(check_instructions("out.data", run, 1), run_instruction_count(run));
}

TEST_WITH(rig, perf_decodes_pipe_mode, .lacks = lacks_perf_6_1)
{
	struct run *run = run_program("loops", "1");

	run_to_etm(run, (struct run_etm_options){ .scene = { .pipe = true } });
	ck_assert_str_eq(render_events("perf.data"), "cs_etm//u dummy:u");

	/* It takes a true pipe: perf loses its place in a redirected file. */
	struct outcome lines = run_shell(
		"cat perf.data | \"${PERF:-perf}\" script --itrace=i1i -F ip -i - | wc -l");

	ck_assert_uint_eq(strtoull(lines.out, NULL, 10), run_instruction_count(run));
}
