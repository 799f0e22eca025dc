/* Branch samples and branch stacks. */
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

static void record_every_kind_of_branch(void)
{
	struct tiny_elf code = APP(ASM_B_EQ(8), ASM_NOP, ASM_B(8), ASM_RET,    /* from 1000 */
				   ASM_BL(-4), ASM_BLR(1), ASM_BR(2), ASM_NOP, /* from 1010 */
				   ASM_ISB, ASM_CBZ(0, -4));
	struct scene *scene = scene_with_app(TIMELESS, code);
	struct etm_writer *etm = scene_etm(scene);
	static const uint64_t targets[] = { 0x1014, 0x100c, 0x1018, 0x1020 };

	trace_at(scene, 0x1000, "EEE");
	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		etm_atom(etm, true);
		etm_address(etm, targets[i]);
	}
	etm_atoms(etm, "EN");
	scene_finish(scene);
}

TEST(etm_branches, are_the_taken_ones_and_both_sides_of_gaps)
{
	record_every_kind_of_branch();
	assert_samples("--itrace=b", "ip addr",
		       "0 1000, 1000 1008, 1008 1010, 1010 100c, 100c 1014, 1014 100c, 100c 1018, "
		       "1018 1020, 1024 0");
	ck_assert_str_eq(summary_value(".samples.by_event"), "{\"branches\":9}");
}

TEST(etm_branches, can_be_limited_to_calls_or_returns)
{
	record_every_kind_of_branch();
	assert_samples("--itrace=c", "ip addr", "0 1000, 1010 100c, 1014 100c, 1024 0");
	assert_samples("--itrace=r", "ip addr", "0 1000, 100c 1014, 100c 1018, 1024 0");
	assert_samples("--itrace=cr", "ip addr",
		       "0 1000, 1010 100c, 100c 1014, 1014 100c, 100c 1018, 1024 0");
}

TEST(etm_branches, can_be_skipped)
{
	record_every_kind_of_branch();
	assert_samples("--itrace=bs7", "ip addr", "1018 1020, 1024 0");
}

TEST(etm_branches, have_their_types_in_a_stack)
{
	record_every_kind_of_branch();
	assert_samples("--itrace=i100il", "ip period branch_types",
		       "1024 9 [1018>1020/ind 100c>1018/ret 1014>100c/ind_call 100c>1014/ret "
		       "1010>100c/call 1008>1010/uncond 1000>1008/cond]");
}

TEST(etm_branches, carry_themselves_as_a_stack)
{
	record_every_kind_of_branch();
	assert_contains(decoded("--itrace=cl", "ip branch_types"),
			"1010 [1010>100c/call], 1014 [1014>100c/ind_call]");
}

TEST(etm_branches, fill_a_stack_only_to_its_depth)
{
	record_every_kind_of_branch();
	assert_samples("--itrace=i100il2", "branches", "[1018>1020 100c>1018]");

	struct readback *file = readback_open("out.data");

	for (size_t i = 0; i < file->event_count; i++)
		ck_assert(!(file->events[i].attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX));
	readback_close(file);
}

TEST(etm_branches, fill_64_entries_unless_told_otherwise)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	trace_at(scene, 0x1000, "");
	for (unsigned left = 2000; left--;)
		etm_atom(scene_etm(scene), left);
	scene_finish(scene);

	const size_t entry = strlen("1004>1000 ");

	ck_assert_uint_eq(strlen(decoded("--itrace=i4000il", "branches")), 64 * entry + 1);
	ck_assert_uint_eq(strlen(decoded("--itrace=i4000il1024", "branches")), 1024 * entry + 1);
}

TEST(etm_branches, stay_in_the_stack_of_every_sample_in_a_long_block)
{
	struct scene *scene = scene_with_app(TIMELESS, APP(ASM_NOP, ASM_B(0xffc)));
	struct blob expected = { 0 };

	scene_map(scene, "lib", placed_at(0x2000, long_loop(20)));
	trace_at(scene, 0x1000, "EN");
	scene_finish(scene);
	blob_printf(&expected, "1004 2 []");
	for (unsigned i = 0; i < 10; i++)
		blob_printf(&expected, ", %x 2 [1004>2000]", 0x2004 + 8 * i);

	const char *text = blob_to_text(&expected);

	assert_samples("--itrace=i2il16", "ip period branches", text);
}

TEST(etm_branches, are_flushed_with_the_remainder_at_each_gap)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	trace_at(scene, 0x1000, "EEN");
	etm_resume(scene_etm(scene), 0x1000, AT_EL(0));
	etm_atoms(scene_etm(scene), "EN");
	scene_aux(scene, 0);
	trace_at(scene, 0x1000, "N");
	scene_finish(scene);

	/* The second window is exactly one period long, and so has no remainder. */
	assert_samples("--itrace=i4il", "ip period branches",
		       "1004 4 [1004>1000], 1004 2 [1004>1000 1004>1000], 1004 4 [1004>1000], "
		       "1004 2 []");
	ck_assert_str_eq(summary_losses(), "");
}

TEST(etm_branches, are_not_interrupted_by_a_periodic_sync_point)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	trace_at(scene, 0x1000, "E");
	etm_sync(scene_etm(scene), 0x1000, AT_EL(0));
	etm_atoms(scene_etm(scene), "EN");
	scene_finish(scene);
	assert_samples("--itrace=i100il", "ip period branches", "1004 6 [1004>1000 1004>1000]");
	assert_samples("--itrace=b", "ip addr", "0 1000, 1004 1000, 1004 1000, 1004 0");
	ck_assert_uint_eq(summary_number(".gaps.trace_on"), 0);
}

TEST(etm_branches, have_the_cycles_since_the_branch_before)
{
	struct scene *scene = scene_with_app((struct scene_options){ .cycle_threshold = 4 }, LOOP);
	static const uint32_t cycles[] = { 7, 12, 300, 70000 };

	trace_at(scene, 0x1000, "");
	for (size_t i = 0; i < COUNT_OF(cycles); i++) {
		etm_atom(scene_etm(scene), true);
		etm_cycles(scene_etm(scene), cycles[i]);
	}
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples("--itrace=i100il", "branch_flags",
		       "[1004>1000/cond/user/-/65535 1004>1000/cond/user/-/300 "
		       "1004>1000/cond/user/-/12 1004>1000/cond/user/-/7]");
}

/* A direct call, from 1000 to 1008, and a return. */
static struct scene *scene_with_return_stack(void)
{
	struct scene *scene =
		scene_with_app((struct scene_options){ .return_stack = true, .kernel = true },
			       APP(ASM_BL(8), ASM_B_NE(-4), ASM_SVC, ASM_RET));

	scene_kernel(scene, "vmlinux", HANDLER, 0);
	trace_at(scene, 0x1000, "E");
	return scene;
}

#define INTERRUPTED_TWICE \
	"0 1000, 1000 1008, 1008 K+00, K+04 100c, 100c K+00, K+04 100c, 100c 1004, 1004 0"

TEST(etm_return_stack, survives_an_exception_right_after_an_exception_return)
{
	struct scene *scene = scene_with_return_stack();

	handle_exception(scene, EXC_CALL, 0x100c, 0x100c);
	handle_exception(scene, EXC_IRQ, 0x100c, 0x100c);
	etm_atoms(scene_etm(scene), "EN");
	scene_finish(scene);
	assert_samples("--itrace=b -k vmlinux", "ip addr", INTERRUPTED_TWICE);
}

/* OpenCSD 1.3.3 pops the stack for this exception return, so it is no reference here. */
TEST(etm_return_stack, is_not_popped_when_an_exception_gives_the_target)
{
	struct scene *scene = scene_with_return_stack();
	struct etm_writer *etm = scene_etm(scene);

	etm_exception(etm, EXC_CALL, 0x100c);
	etm_address_context(etm, KERNEL_TEXT, AT_EL(1));
	etm_atom(etm, true);
	etm_exception_return(etm);
	etm_context(etm, AT_EL(0));
	etm_exception_at_target(etm, EXC_IRQ, 0x100c);
	etm_address_context(etm, KERNEL_TEXT, AT_EL(1));
	return_from_exception(scene, 0x100c, 0);
	etm_atoms(etm, "EN");
	scene_finish(scene);
	assert_native_samples("--itrace=b -k vmlinux", "ip addr", INTERRUPTED_TWICE);
}

TEST(etm_return_stack, gives_the_target_of_a_return_that_an_exception_follows)
{
	struct scene *scene = scene_with_return_stack();

	etm_atom(scene_etm(scene), true);
	handle_exception(scene, EXC_IRQ, 0x1004, 0x1004);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples("--itrace=b -k vmlinux", "ip addr",
		       "0 1000, 1000 1008, 100c 1004, 1004 K+00, K+04 1004, 1004 0");
}

TEST(etm_return_stack, leaves_the_target_to_a_sync_point_before_the_next_atom)
{
	struct scene *scene = scene_with_return_stack();

	etm_atom(scene_etm(scene), true);
	etm_sync(scene_etm(scene), 0x1004, AT_EL(0));
	etm_atoms(scene_etm(scene), "EEEN");
	scene_finish(scene);
	assert_samples("--itrace=b", "ip addr",
		       "0 1000, 1000 1008, 100c 1004, 1004 1000, 1000 1008, 100c 1004, 1004 0");
	ck_assert_str_eq(summary_losses(), "");
}

/* The distance of a compare-and-branch is in the same bits whatever it compares. */
#define COMPARE_AND_BRANCH(opcode, distance) ((opcode) | ASM_DISTANCE(distance, 9) << 5)

/* Each stands at 1008 and goes to 1000. */
static const struct {
	uint32_t opcode;
	bool is_indirect;
	const char *type;
} newer_branches[] = {
	{ ASM_BC_NE(-8), false, "cond" },
	{ COMPARE_AND_BRANCH(0x74000000, -8), false, "cond" }, /* cbgt w0, w0 */
	{ COMPARE_AND_BRANCH(0xf4c10002, -8), false, "cond" }, /* cbeq x2, x1 */
	{ COMPARE_AND_BRANCH(0x74008000, -8), false, "cond" }, /* cbbgt */
	{ COMPARE_AND_BRANCH(0x74e0c000, -8), false, "cond" }, /* cbhne */
	{ COMPARE_AND_BRANCH(0x751f8000, -8), false, "cond" }, /* cbgt w0, #63 */
	{ COMPARE_AND_BRANCH(0xf5200000, -8), false, "cond" }, /* cblt x0, #0 */
	{ ASM_RETAA, true, "ret" },
	{ 0x5500005f, true, "ret" }, /* retaasppc .-8 */
	{ 0x5520005f, true, "ret" }, /* retabsppc .-8 */
	{ 0xd65f0be3, true, "ret" }, /* retaasppcr x3 */
	{ 0xd65f0fe3, true, "ret" }, /* retabsppcr x3 */
	{ ASM_BLRAAZ(1), true, "ind_call" },
	{ 0xd71f0822, true, "ind" },  /* braa x1, x2 */
	{ 0xd69f0bff, true, "eret" }, /* eretaa */
	{ 0xd6ff03e0, true, "eret" }, /* texit */
	{ 0xd6ff07e0, true, "eret" }, /* texit nb */
};

TEST_LOOP(etm_branches, include_those_of_newer_architectures, COUNT_OF(newer_branches))
{
	struct scene *scene =
		scene_with_app((struct scene_options){ .unit = UNIT_ETE, .raw = true },
			       APP(ASM_NOP, ASM_B_NE(12), newer_branches[iteration].opcode));

	trace_at(scene, 0x1008, "E");
	if (newer_branches[iteration].is_indirect)
		etm_address(scene_etm(scene), 0x1000);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples("--itrace=i100il", "ip period branch_types",
		       rig_format("1004 3 [1008>1000/%s]", newer_branches[iteration].type));
}

TEST(etm_branches, before_a_source_address_were_not_taken)
{
	struct scene *scene =
		scene_with_app((struct scene_options){ .unit = UNIT_ETE, .raw = true },
			       APP(ASM_B_NE(8), ASM_NOP, ASM_B_EQ(-8), ASM_CBZ(0, -12)));

	trace_at(scene, 0x1000, "");
	etm_source_address(scene_etm(scene), 0x100c, ADDRESS_BEST);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	assert_samples("--itrace=i100il", "ip period branches", "1000 5 [100c>1000]");
}
