/* An exception is a branch of its own. */
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

static struct scene *scene_with_handler(enum unit_kind unit, struct tiny_elf code)
{
	struct scene *scene =
		scene_with_app((struct scene_options){ .unit = unit, .kernel = true }, code);

	scene_kernel(scene, "vmlinux", HANDLER, 0);
	return scene;
}

static void record_irq_after_branch(const char *atom, uint64_t interrupted)
{
	struct scene *scene = scene_with_handler(
		UNIT_ETMV4, APP(ASM_NOP, ASM_B_NE(8), ASM_NOP, ASM_NOP, ASM_B_NE(-16)));

	trace_at(scene, 0x1000, atom);
	handle_exception(scene, EXC_IRQ, interrupted, interrupted);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
}

TEST(etm_exceptions, invent_no_branch_after_an_untaken_one)
{
	record_irq_after_branch("N", 0x1008);
	assert_samples("--itrace=b -k vmlinux", "mode ip addr",
		       "user 0 1000, user 1008 K+00, kernel K+04 1008, user 1010 0");
	assert_samples("--itrace=i100il -k vmlinux", "period branch_flags",
		       "7 [K+04>1008/eret/user/-/0 1008>K+00/irq/kernel/-/0]");
}

TEST(etm_exceptions, lose_no_branch_after_a_taken_one)
{
	record_irq_after_branch("E", 0x100c);
	assert_samples("--itrace=b -k vmlinux", "ip addr",
		       "0 1000, 1004 100c, 100c K+00, K+04 100c, 1010 0");
	assert_samples("--itrace=i100il -k vmlinux", "period branch_types",
		       "6 [K+04>100c/eret 100c>K+00/irq 1004>100c/cond]");
}

TEST(etm_exceptions, split_a_block_without_repeating_an_instruction)
{
	record_irq_after_branch("N", 0x100c);
	assert_samples("--itrace=i1i -k vmlinux", "mode ip",
		       "user 1000, user 1004, user 1008, kernel K+00, kernel K+04, user 100c, "
		       "user 1010");
}

TEST(etm_exceptions, count_as_calls_and_their_returns_as_returns)
{
	record_irq_after_branch("E", 0x100c);
	assert_samples("--itrace=c -k vmlinux", "ip addr", "0 1000, 100c K+00, 1010 0");
	assert_samples("--itrace=r -k vmlinux", "ip addr", "0 1000, K+04 100c, 1010 0");
}

static const struct {
	enum exception_number number;
	uint32_t opcode;
	const char *entry;
} kinds[] = {
	{ EXC_CALL, ASM_SVC, "1000>K+00/syscall" },
	{ EXC_CALL, ASM_HVC, "1000>K+00/syscall" },
	{ EXC_IRQ, ASM_NOP, "1004>K+00/irq" },
	{ EXC_TRAP, ASM_NOP, "1004>K+00/irq" },
	{ EXC_SYSTEM_ERROR, ASM_NOP, "1004>K+00/serror" },
	{ EXC_ALIGNMENT, ASM_NOP, "1004>K+00/fault_algn" },
	{ EXC_DATA_FAULT, ASM_NOP, "1004>K+00/fault_data" },
	{ EXC_INSTRUCTION_FAULT, ASM_NOP, "1004>K+00/fault_inst" },
	{ EXC_FIQ, ASM_NOP, "1004>K+00/fiq" },
	{ EXC_DEBUG_HALT, ASM_NOP, "1004>K+00/debug_halt" },
	{ EXC_INSTRUCTION_DEBUG, ASM_NOP, "1004>K+00/debug_inst" },
	{ EXC_DATA_DEBUG, ASM_NOP, "1004>K+00/debug_data" },
};

TEST_LOOP(etm_exceptions, have_the_type_of_their_cause, 2 * COUNT_OF(kinds))
{
	size_t kind = iteration / 2;
	struct scene *scene = scene_with_handler(iteration % 2 ? UNIT_ETE : UNIT_ETMV4,
						 APP(kinds[kind].opcode, ASM_B_NE(-4)));

	trace_at(scene, 0x1000, "");
	handle_exception(scene, kinds[kind].number, 0x1004, 0x1004);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples("--itrace=i100il -k vmlinux", "period branch_types",
		       rig_format("4 [K+04>1004/eret %s]", kinds[kind].entry));
}

TEST(etm_exceptions, lead_to_zero_when_the_handler_is_not_traced)
{
	struct scene *scene =
		scene_with_app(TIMELESS, APP(ASM_SVC, ASM_NOP, ASM_NOP, ASM_B_NE(-4)));
	struct etm_writer *etm = scene_etm(scene);

	trace_at(scene, 0x1000, "");
	etm_exception(etm, EXC_CALL, 0x1004);
	etm_resume(etm, 0x1004, AT_EL(0));
	etm_exception(etm, EXC_IRQ, 0x1008);
	etm_resume(etm, 0x1008, AT_EL(0));
	etm_atom(etm, false);
	scene_finish(scene);
	assert_samples("--itrace=b", "ip addr", "0 1000, 1000 0, 0 1004, 1008 0, 0 1008, 100c 0");
	ck_assert_uint_eq(summary_number(".gaps.trace_on"), 2);
	ck_assert_str_eq(summary_losses(), "");
}

TEST(etm_exceptions, can_give_the_target_of_the_branch_before)
{
	struct scene *scene = scene_with_handler(UNIT_ETMV4, APP(ASM_BR(1), ASM_NOP, ASM_B_NE(-4)));

	trace_at(scene, 0x1000, "E");
	etm_exception_at_target(scene_etm(scene), EXC_INSTRUCTION_FAULT, 0x1008);
	etm_address_context(scene_etm(scene), KERNEL_TEXT, AT_EL(1));
	return_from_exception(scene, 0x1008, 0);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples("--itrace=i100il -k vmlinux", "period branch_types",
		       "4 [K+04>1008/eret 1008>K+00/fault_inst 1000>1008/ind]");
}
