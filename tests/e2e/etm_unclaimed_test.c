/* Trace under IDs that neither the metadata nor a record gives to any CPU. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

enum {
	FOREIGN_ID = 0x55
};

static void finish_with(struct scene *scene, struct formatter *formatter)
{
	formatter_pad(formatter);
	scene->now.time = 5000;
	scene_aux_bytes(scene, formatter->frames.data, formatter->frames.size, 0);
	blob_free(&formatter->frames);
	scene_finish(scene);
}

/* Returns the number of bytes under the foreign ID. */
static size_t record_foreign_and_own(struct scene *scene)
{
	struct formatter formatter = { 0 };
	size_t size;

	start_app(scene, LOOP);
	trace_at(scene, 0x1004, "N");
	size = etm_bytes(scene_etm(scene))->size;
	move_to_frames(&formatter, FOREIGN_ID, scene_etm(scene));
	trace_at(scene, 0x1000, "N");
	move_to_frames(&formatter, scene->units[0].trace_id, scene_etm(scene));
	finish_with(scene, &formatter);
	return size;
}

TEST(etm_unclaimed, trace_is_decoded_if_all_units_are_alike)
{
	size_t size = record_foreign_and_own(scene_new(SYSTEM_WIDE(2)));

	assert_samples("--itrace=i1i --strict", "cpu tid ip",
		       "-1 100 1004, 0 100 1000, 0 100 1004");
	ck_assert_uint_eq(summary_number(".trace.unclaimed_bytes"), size);
	ck_assert_uint_eq(summary_number(".loss.bytes"), 0);
	assert_contains(summary_value(".notes"), "IDs that no CPU claims");
	assert_contains(perf_script_of_output("-F cpu,ip"), "[-01] 1004");
	assert_samples("--itrace=i1i --cpu 0,1", "ip", "1000, 1004");
}

TEST(etm_unclaimed, trace_is_counted_as_lost_if_the_units_differ)
{
	struct scene *scene = scene_new(SYSTEM_WIDE(2));
	size_t size;

	scene->units[1].config |= TRCCONFIGR_RETURN_STACK;
	size = record_foreign_and_own(scene);
	assert_samples("--itrace=i1i", "cpu ip", "0 1000, 0 1004");
	ck_assert_uint_eq(summary_number(".trace.unknown_source_bytes"), size);
	ck_assert_uint_eq(summary_number(".trace.unclaimed_bytes"), 0);
}

TEST(etm_unclaimed, trace_without_context_ids_has_no_sure_thread)
{
	record_foreign_and_own(scene_new((struct scene_options){ .per_cpu = true, .cpus = 2 }));
	ck_assert_str_eq(summary_after("--itrace=i1i", ".ambiguous_threads"), "1");
}

/* The idle thread has one ID on all CPUs. Two of them are in a call at once, from two places. */
TEST(etm_unclaimed, ids_keep_their_idle_threads_apart)
{
	struct scene_options options = SYSTEM_WIDE(2);
	struct formatter formatter = { 0 };
	struct scene *scene;

	options.kernel = true;
	scene = scene_new(options);
	scene_kernel(scene, "vmlinux", KERNEL(ASM_BL(8), ASM_BL(4), ASM_B_NE(0)), 0);
	for (unsigned i = 0; i < 2; i++) {
		trace_in_kernel(scene, KERNEL_TEXT + 4 * i, 1, "");
		for (unsigned turn = 0; turn < 3; turn++) {
			etm_timestamp(scene_etm(scene), 1000 + 100 * turn + 10 * i);
			etm_atom(scene_etm(scene), true);
		}
		etm_timestamp(scene_etm(scene), 1300 + 10 * i);
		move_to_frames(&formatter, FOREIGN_ID + i, scene_etm(scene));
	}
	finish_with(scene, &formatter);
	must(try_decoding("--itrace=i1ig -k vmlinux"));
	ck_assert_str_eq(
		one_line(sort_lines(render_samples("out.data", "time chain"))),
		"1100 [kernel K+00], 1110 [kernel K+04], 1200 [kernel K+08 K+04], "
		"1210 [kernel K+08 K+08], 1300 [kernel K+08 K+04], 1310 [kernel K+08 K+08]");
}
