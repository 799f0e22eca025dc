/* AArch32 code in the middle of A64 trace goes to OpenCSD, with nothing lost or doubled. */
#include <elf.h>

#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

enum {
	A32_LOOP = 0x8040,
	A32_SVC = 0x8048,
	T32_LOOP = 0x8050,
	T32_LIKE_A64 = 0x8058,
};

#define AARCH32_USER ((struct pe_context){ .aarch32 = true })

static void map_aarch32_code(struct scene *scene)
{
	static const uint32_t a32[] = { 0xe1a00000, 0x1afffffd, 0xef000000, 0 }; /* nop, bne, svc */
	static const uint16_t t32[] = {
		0xbf00, 0xf3af, 0x8000, 0xd1fb, /* nop, nop.w, bne */
		0xd1fe, 0x7400,			/* bne, strb; in A64 the pair is a cbh */
	};
	Elf32_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = EM_ARM,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(header),
	};
	struct blob file = { 0 };

	blob_put(&file, &header, sizeof(header));
	blob_align(&file, 0x40);
	blob_put(&file, a32, sizeof(a32));
	blob_put(&file, t32, sizeof(t32));
	rig_write_file("arm", file.data, file.size);
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){
			      .start = 0x8000, .size = 0x1000, .path = rig_absolute("arm") });
	blob_free(&file);
}

static struct scene *scene_with_both_states(struct scene_options options, struct tiny_elf code)
{
	struct scene *scene = scene_with_app(options, code);

	map_aarch32_code(scene);
	return scene;
}

static void resume_in_aarch32(struct etm_writer *etm, uint64_t address, const char *atoms)
{
	etm->thumb = address >= T32_LOOP;
	etm_resume(etm, address, AARCH32_USER);
	etm_atoms(etm, atoms);
	etm->thumb = false;
}

TEST(etm_handover, shows_opencsd_newer_branches_as_older_ones_only_in_a64)
{
	const uint32_t texit = 0xd6ff03e0;
	struct scene *scene =
		scene_with_both_states((struct scene_options){ .unit = UNIT_ETE, .raw = true },
				       APP(ASM_NOP, ASM_B_NE(12), texit, ASM_NOP, ASM_B_NE(-16)));
	struct etm_writer *etm = scene_etm(scene);

	trace_at(scene, 0x1000, "N");
	resume_in_aarch32(etm, T32_LIKE_A64, "N");
	etm_resume(etm, 0x1008, AT_EL(0));
	etm_atom(etm, true);
	etm_address(etm, 0x1000);
	etm_atom(etm, false);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, 8058, 1008, 1000, 1004");
	ck_assert_str_eq(summary_losses(), "");
}

TEST_LOOP(etm_handover, covers_a32_and_t32_between_pauses, 2)
{
	struct scene *scene = scene_with_both_states(
		(struct scene_options){ .unit = iteration ? UNIT_ETE : UNIT_ETMV4,
					.raw = iteration },
		LOOP);
	struct etm_writer *etm = scene_etm(scene);

	trace_at(scene, 0x1000, "EN");
	resume_in_aarch32(etm, A32_LOOP, "EN");
	resume_in_aarch32(etm, T32_LOOP, "EN");
	etm_resume(etm, 0x1000, AT_EL(0));
	etm_atoms(etm, "EN");
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip",
		       "1000, 1004, 1000, 1004, 8040, 8044, 8040, 8044, "
		       "8050, 8052, 8056, 8050, 8052, 8056, 1000, 1004, 1000, 1004");
	ck_assert_uint_gt(summary_number(".trace.opencsd_bytes"), 0);
	ck_assert_str_eq(summary_losses(), "");
	assert_samples("--itrace=i5i", "ip", "8040, 8052, 1000");
	assert_samples("--itrace=b", "ip addr",
		       "0 1000, 1004 1000, 1004 0, 0 8040, 8044 8040, 8044 0, "
		       "0 8050, 8056 8050, 8056 0, 0 1000, 1004 1000, 1004 0");
}

TEST(etm_handover, is_no_gap_between_a_kernel_and_a_32_bit_process)
{
	struct scene *scene = scene_with_both_states(
		(struct scene_options){ .kernel = true, .virtual_time = true }, LOOP);
	struct etm_writer *etm = scene_etm(scene);

	scene_kernel(scene, "image", HANDLER, 0);
	etm_start(etm, KERNEL_TEXT, AT_EL(1));
	etm_timestamp(etm, 1000);
	etm_atom(etm, true);
	etm_exception_return(etm);
	etm_address_context_as(etm, A32_LOOP, AARCH32_USER, ADDRESS_LONG_64);
	etm_atoms(etm, "EN");
	handle_exception(scene, EXC_CALL, A32_SVC + 4, 0x1000);
	etm_atom(etm, false);
	etm_timestamp(etm, 2100);
	scene->now.time = 3000;
	scene_finish(scene);
	assert_samples(
		"--itrace=i1i -k image", "time ip",
		"1100 K+00, 1200 K+04, 1300 8040, 1400 8044, 1500 8040, 1600 8044, 1700 8048, "
		"1800 K+00, 1900 K+04, 2000 1000, 2100 1004");
	assert_samples("--itrace=i100il -k image", "period branch_types",
		       "11 [K+04>1000/eret 8048>K+00/syscall 8044>8040/cond K+04>8040/eret]");
}

static void run_a64_for_many_sync_points(struct etm_writer *etm)
{
	etm_resume(etm, 0x1000, AT_EL(0));
	for (unsigned sync = 0; sync < 40; sync++) {
		for (unsigned i = 0; i < 4000; i++)
			etm_atoms(etm, "NE ");
		etm_sync(etm, 0x1000, AT_EL(0));
	}
	etm_atom(etm, false);
}

TEST(etm_handover, ends_when_a_long_trace_returns_to_a64)
{
	struct scene *scene =
		scene_with_both_states(TIMELESS, APP(ASM_NOP, ASM_B_NE(-4), ASM_B(-8)));
	struct etm_writer *etm = scene_etm(scene);

	trace_at(scene, 0x1000, "");
	run_a64_for_many_sync_points(etm);
	resume_in_aarch32(etm, T32_LOOP, "EEN");
	run_a64_for_many_sync_points(etm);
	scene_finish(scene);
	assert_samples("--itrace=i1000000il1", "ip period branches",
		       "1004 480002 [1008>1000], 8056 9 [8056>8050], 1004 480002 [1008>1000]");
	ck_assert_uint_lt(summary_number(".trace.opencsd_bytes"),
			  summary_number(".trace.bytes") / 2);
}

enum {
	SYNCS = 120,
	LAPS_PER_SYNC = 1000
};

/* Several pieces. Each lap has two atoms, and a return that is from an exception every 7th time. */
static void record_long_t32_run(bool repeats_thread)
{
	static const uint16_t t32[] = { 0xbf00, 0xd1fd, 0x4770 }; /* nop, bne, bx lr */
	struct scene *scene = scene_with_app((struct scene_options){ .context_ids = true }, LOOP);
	struct pe_context context = current_context(scene, 0);
	struct etm_writer *etm = scene_etm(scene);

	rig_write_file("thumb", t32, sizeof(t32));
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){
			      .start = 0x8000, .size = 0x1000, .path = rig_absolute("thumb") });
	context.aarch32 = etm->thumb = true;
	etm_start(etm, 0x8000, context);
	context.has_context_id = repeats_thread;
	for (unsigned lap = 1; lap <= SYNCS * LAPS_PER_SYNC; lap++) {
		etm_atoms(etm, "EN E");
		if (lap % 7 == 0)
			etm_exception_return(etm);
		etm_address(etm, 0x8000);
		if (lap % LAPS_PER_SYNC == 1)
			etm_sync(etm, 0x8000, context);
	}
	scene_finish(scene);
}

/* Without the thread, a piece that was decoded ahead has to be decoded again. */
TEST_LOOP(etm_handover, spreads_a_long_aarch32_trace_over_the_workers, 2)
{
	const char *branches;

	record_long_t32_run(iteration);
	must(try_decoding("--itrace=i5il2 --threads 5"));
	ck_assert_uint_gt(summary_number(".trace.opencsd_bytes"), 4 << 16);
	ck_assert_uint_eq(summary_number(".instructions"), 5 * SYNCS * LAPS_PER_SYNC);
	ck_assert_str_eq(summary_losses(), "");
	must(run_traceinject("-i perf.data -o one.data --itrace=i5il2 --threads 1"));
	must(run_shell("cmp out.data one.data"));
	branches = render_samples("out.data", "branch_types");
	for (unsigned left = SYNCS * LAPS_PER_SYNC / 7; left; left--) {
		branches = strstr(branches + 1, "eret");
		if (!branches)
			ck_abort_msg("%u exception returns are missing", left);
	}
}

TEST(etm_handover, an_address_at_the_top_of_memory_is_missing_code)
{
	struct scene *scene =
		scene_with_app(TIMELESS, placed_at(0x100000000000, APP(ASM_NOP, ASM_RET)));

	trace_at(scene, 0x100000000000, "E");
	etm_address(scene_etm(scene), UINT64_MAX - 3);
	etm_atoms(scene_etm(scene), "E");
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "100000000000, 100000000004");
}

TEST(etm_handover, an_impossible_speculation_depth_is_bad_trace)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);
	struct etm_writer *etm = scene_etm(scene);

	etm_async(etm);
	ETM_RAW(etm, 0x01, 0x04, 0x7f); /* trace info, with only a depth */
	etm_exception(etm, EXC_IRQ, 0x1000);
	trace_at(scene, 0x1000, "N");
	scene_finish(scene);
	assert_native_samples("--itrace=i1i --decoder=opencsd", "ip", "1000, 1004");
	ck_assert_str_eq(summary_losses(), "bad_trace=1");
}
