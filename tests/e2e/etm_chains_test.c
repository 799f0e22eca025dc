/* Call chains, in scripted cases that no emulated program can produce. */
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

/* 1000 calls 1008, which runs this instruction, then a branch at 100c and a return at 1010. */
#define CALLER_OF(opcode) APP(ASM_BL(8), ASM_B_NE(-4), (opcode), ASM_B_NE(-4), ASM_RET)

#define CHAINS "--itrace=i1ig -k vmlinux"

static struct scene *scene_in_callee(struct tiny_elf code, struct tiny_elf kernel)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, code);

	scene_kernel(scene, "vmlinux", kernel, 0);
	trace_at(scene, 0x1000, "E");
	return scene;
}

TEST(etm_chains, lose_the_frame_of_a_trap_that_the_kernel_emulates)
{
	struct scene *scene = scene_in_callee(CALLER_OF(ASM_MRS), HANDLER);

	handle_exception(scene, EXC_TRAP, 0x1008, 0x100c);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples(CHAINS, "chain",
		       "[user 1000], [kernel K+00 user 1008 1004], [kernel K+04 user 1008 1004], "
		       "[user 100c 1004]");
}

TEST(etm_chains, survive_an_instruction_stepped_out_of_line)
{
	struct scene *scene = scene_in_callee(CALLER_OF(ASM_BRK), HANDLER);

	scene_map(scene, "slot", placed_at(0x9000, APP(ASM_LDR, ASM_BRK)));
	handle_exception(scene, EXC_INSTRUCTION_DEBUG, 0x1008, 0x9000);
	handle_exception(scene, EXC_INSTRUCTION_DEBUG, 0x9004, 0x100c);
	etm_atoms(scene_etm(scene), "NE");
	etm_address(scene_etm(scene), 0x1004);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples(CHAINS, "chain",
		       "[user 1000], [kernel K+00 user 1008 1004], [kernel K+04 user 1008 1004], "
		       "[user 9000 1008 1004], [kernel K+00 user 9004 1008 1004], "
		       "[kernel K+04 user 9004 1008 1004], [user 100c 1004], [user 1010 1004], "
		       "[user 1004]");
}

TEST(etm_chains, show_nested_exceptions)
{
	struct scene *scene =
		scene_in_callee(CALLER_OF(ASM_SVC), KERNEL(ASM_BL(8), ASM_ERET, ASM_NOP, ASM_RET));
	struct etm_writer *etm = scene_etm(scene);

	etm_exception(etm, EXC_CALL, 0x100c);
	etm_address_context(etm, KERNEL_TEXT, AT_EL(1));
	etm_atom(etm, true);
	etm_exception(etm, EXC_IRQ, KERNEL_TEXT + 12);
	etm_address(etm, KERNEL_TEXT + 4);
	return_from_exception(scene, KERNEL_TEXT + 12, 1);
	etm_atom(etm, true);
	etm_address(etm, KERNEL_TEXT + 4);
	return_from_exception(scene, 0x100c, 0);
	etm_atom(etm, false);
	scene_finish(scene);
	assert_samples(CHAINS, "chain",
		       "[user 1000], [user 1008 1004], [kernel K+00 user 100c 1004], "
		       "[kernel K+08 K+04 user 100c 1004], [kernel K+04 K+0c K+04 user 100c 1004], "
		       "[kernel K+0c K+04 user 100c 1004], [kernel K+04 user 100c 1004], "
		       "[user 100c 1004]");
}

TEST(etm_chains, have_no_frame_for_a_stub_or_a_tail_call)
{
	struct scene *scene = scene_with_app(
		TIMELESS, APP(ASM_BL(8), ASM_B_NE(-4), ASM_BR(17), ASM_B(8), ASM_NOP, ASM_RET));
	struct etm_writer *etm = scene_etm(scene);

	trace_at(scene, 0x1000, "EE");
	etm_address(etm, 0x100c);
	etm_atoms(etm, "EE");
	etm_address(etm, 0x1004);
	etm_atom(etm, false);
	scene_finish(scene);
	assert_samples("--itrace=i1ig", "chain",
		       "[user 1000], [user 1008 1004], [user 100c 1004], [user 1014 1004], "
		       "[user 1004]");
}

TEST(etm_chains, keep_the_innermost_frames_of_a_deep_recursion)
{
	enum {
		DEPTH = 3000
	};
	struct scene *scene = scene_with_app(
		TIMELESS, APP(ASM_BL(8), ASM_B_NE(-4), ASM_CBZ(0, 8), ASM_BL(-4), ASM_RET));
	struct etm_writer *etm = scene_etm(scene);

	trace_at(scene, 0x1000, "E");
	for (unsigned i = 0; i < DEPTH; i++)
		etm_atoms(etm, "NE");
	etm_atom(etm, true);
	for (unsigned i = 0; i < DEPTH; i++) {
		etm_atom(etm, true);
		etm_address(etm, 0x1010);
	}
	scene_finish(scene);

	/* The deepest instruction, and the last: a return with two frames left. */
	assert_samples("--itrace=i6002ig3", "chain", "[user 1008 1010 1010]");
	assert_samples("--itrace=i9002ig", "chain", "[user 1010 1010 1004]");
}

static struct scene *scene_in_system_call(struct scene_options options)
{
	struct scene *scene = scene_with_app(options, CALLER_OF(ASM_SVC));

	scene_map(scene, "lib", placed_at(0x2000, APP(ASM_NOP, ASM_SVC)));
	trace_at(scene, 0x1000, "E");
	etm_exception(scene_etm(scene), EXC_CALL, 0x100c);
	return scene;
}

#define UP_TO_THE_CALL "[user 1000], [user 1008 1004], "

TEST(etm_chains, survive_a_system_call_and_the_end_of_an_aux_record)
{
	struct scene *scene = scene_in_system_call(TIMELESS);

	scene_aux(scene, 0);
	trace_at(scene, 0x100c, "N");
	scene_finish(scene);
	assert_samples("--itrace=i1ig", "chain", UP_TO_THE_CALL "[user 100c 1004]");
}

TEST(etm_chains, go_on_from_a_signal_handler_to_the_interrupted_address)
{
	struct scene *scene = scene_in_system_call(TIMELESS);

	etm_resume(scene_etm(scene), 0x2000, AT_EL(0));
	etm_exception(scene_etm(scene), EXC_CALL, 0x2008);
	etm_resume(scene_etm(scene), 0x100c, AT_EL(0));
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples("--itrace=i1ig", "chain",
		       UP_TO_THE_CALL
		       "[user 2000 100c 1004], [user 2004 100c 1004], [user 100c 1004]");
}

TEST(etm_chains, are_forgotten_with_lost_trace)
{
	struct scene *scene = scene_in_system_call(TIMELESS);

	etm_overflow(scene_etm(scene));
	trace_at(scene, 0x100c, "N");
	scene_finish(scene);
	assert_samples("--itrace=i1ig", "chain", UP_TO_THE_CALL "[user 100c]");
}

TEST(etm_chains, are_forgotten_at_exec)
{
	struct scene *scene = scene_in_system_call((struct scene_options){ .record_times = true });

	scene->now.time = 1000;
	scene_aux(scene, 0);
	scene->now.time = 2000;
	start_app(scene, CALLER_OF(ASM_SVC));
	trace_at(scene, 0x100c, "N");
	scene->now.time = 3000;
	scene_finish(scene);
	assert_samples("--itrace=i1ig", "chain", UP_TO_THE_CALL "[user 100c]");
}

TEST(etm_chains, hide_older_frames_until_the_thread_returns_to_one)
{
	struct scene *scene = scene_with_app(
		TIMELESS, APP(ASM_BL(8), ASM_B_NE(-4), ASM_BL(8), ASM_RET, ASM_RET, ASM_RET));
	static const uint64_t targets[] = { 0x1014, 0x100c, 0x1004 };

	trace_at(scene, 0x1000, "EE");
	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		etm_atom(scene_etm(scene), true);
		etm_address(scene_etm(scene), targets[i]);
	}
	scene_finish(scene);
	assert_samples("--itrace=i1ig", "chain",
		       "[user 1000], [user 1008 1004], [user 1010 100c 1004], [user 1014], "
		       "[user 100c 1004]");
}

/* The thread leaves CPU 1 for CPU 0, whose AUX record is written first. */
TEST(etm_chains, follow_a_thread_to_another_cpu_by_trace_time)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(2), CALLER_OF(ASM_SVC));

	trace_between(scene, 0x100c, "N", 3000, 3100);
	scene_aux(scene, 0);
	scene->now.cpu = 1;
	trace_between(scene, 0x1000, "E", 1000, 1100);
	etm_exception(scene_etm(scene), EXC_CALL, 0x100c);
	etm_timestamp(scene_etm(scene), 1200);
	scene->now.time = 4000;
	scene_finish(scene);
	assert_samples("--itrace=i1ig", "cpu chain",
		       "0 [user 100c 1004], 1 [user 1000], 1 [user 1008 1004]");
}

#define CALLS_A_LOOP APP(ASM_BL(8), ASM_NOP, ASM_NOP, ASM_NOP, ASM_B_NE(-8))

TEST(etm_chains, and_branch_stacks_never_mix_threads)
{
	struct scene *scene = scene_with_app(
		(struct scene_options){ .per_cpu = true, .context_ids = true }, CALLS_A_LOOP);
	struct etm_writer *etm = scene_etm(scene);

	scene_map(scene, "lib", placed_at(0x2000, CALLS_A_LOOP));
	scene_thread(scene, 101, "worker");
	trace_at(scene, 0x1000, "EEEN");
	etm_address_context(etm, 0x2000, AT_EL_TID(0, 101));
	etm_atoms(etm, "EEEN");
	etm_address_context(etm, 0x1014, AT_EL_TID(0, 100));
	scene_map(scene, "more", placed_at(0x1014, LOOP));
	etm_atoms(etm, "EEEEN");
	scene->now.time = 1000;
	scene_finish(scene);
	assert_samples("--itrace=i10ig16l64", "ip tid chain branches",
		       "1010 100 [user 1010 1004] [1010>1008 1010>1008 1000>1008], "
		       "2010 101 [user 2010 2004] [2010>2008 2010>2008 2000>2008], "
		       "1018 100 [user 1018 1004] [1018>1014 1018>1014 1018>1014 1018>1014]");
}

/* From the system call at the current address to the point where the kernel switches threads. */
static void switch_in_kernel(struct scene *scene, uint64_t preferred_return, int next_tid)
{
	struct etm_writer *etm = scene_etm(scene);

	etm_exception(etm, EXC_CALL, preferred_return);
	etm_address_context(etm, KERNEL_TEXT, current_context(scene, 1));
	etm_atoms(etm, "EE");
	scene->now.tid = next_tid;
	etm_context(etm, current_context(scene, 1));
	etm_atom(etm, true);
	etm_address(etm, KERNEL_TEXT + 4);
}

TEST(etm_chains, change_with_the_thread_inside_the_kernel)
{
	struct scene *scene = scene_with_app(
		(struct scene_options){ .per_cpu = true, .context_ids = true, .kernel = true },
		CALLER_OF(ASM_SVC));

	scene_kernel(scene, "vmlinux", KERNEL(ASM_BL(8), ASM_ERET, ASM_ISB, ASM_RET), 0);
	scene_map(scene, "lib", placed_at(0x2000, APP(ASM_SVC)));
	scene_thread(scene, 101, "worker");
	trace_at(scene, 0x1000, "E");
	switch_in_kernel(scene, 0x100c, 101);
	return_from_exception(scene, 0x2000, 0);
	switch_in_kernel(scene, 0x2004, 100);
	return_from_exception(scene, 0x100c, 0);
	etm_atom(scene_etm(scene), false);
	scene->now.time = 1000;
	scene_finish(scene);
	assert_samples(CHAINS, "tid chain",
		       "100 [user 1000], 100 [user 1008 1004], 100 [kernel K+00 user 100c 1004], "
		       "100 [kernel K+08 K+04 user 100c 1004], "
		       "100 [kernel K+0c K+04 user 100c 1004], 100 [kernel K+04 user 100c 1004], "
		       "100 [user 100c 1004], "
		       "101 [kernel K+0c], 101 [kernel K+04], 101 [user 2000], "
		       "101 [kernel K+00 user 2004], 101 [kernel K+08 K+04 user 2004]");
}
