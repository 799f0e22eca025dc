/* The kernel and user code of guests. */
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

/* Host and guest have different code at the same addresses. */
static struct scene *scene_with_guest(void)
{
	struct scene *scene = scene_with_app(
		(struct scene_options){ .per_cpu = true, .vmids = true, .kernel = true }, LOOP);

	scene_kernel(scene, "image", KERNEL(ASM_ERET), 0);
	write_code("guest", named("_text", KERNEL(ASM_NOP, ASM_NOP, ASM_B_NE(-8), ASM_ERET)));
	scene->now.time = 1000;
	return scene;
}

#define GUEST "-k image --guestvmlinux guest"

TEST(etm_guests, keep_their_mode_in_the_samples_flushed_at_a_gap)
{
	struct scene *scene = scene_with_guest();

	trace_in_kernel(scene, KERNEL_TEXT, 1, "EN");
	etm_resume(scene_etm(scene), KERNEL_TEXT, current_context(scene, 2));
	return_from_exception(scene, 0x1000, 0);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	must(try_decoding("--itrace=i4ibl " GUEST));
	ck_assert_str_eq(one_line(render_event_samples("out.data", "instructions",
						       "mode ip period branches")),
			 "guest-kernel K+00 4 [K+08>K+00], guest-kernel K+08 2 [K+08>K+00], "
			 "user 1004 3 [K+00>1000]");
	ck_assert_str_eq(one_line(render_event_samples("out.data", "branches", "mode ip addr")),
			 "guest-kernel 0 K+00, guest-kernel K+08 K+00, guest-kernel K+08 0, "
			 "kernel 0 K+00, kernel K+00 1000, user 1004 0");
}

/* From the host's kernel to the guest's, to its user code, and by an IRQ back to the host. */
static void finish_with_round_trip(struct scene *scene)
{
	struct etm_writer *etm = scene_etm(scene);

	trace_in_kernel(scene, KERNEL_TEXT, 2, "");
	return_from_exception(scene, KERNEL_TEXT + 12, 1);
	return_from_exception(scene, 0x1000, 0);
	etm_atom(etm, true);
	etm_exception(etm, EXC_IRQ, 0x1000);
	etm_address_context(etm, KERNEL_TEXT, current_context(scene, 2));
	return_from_exception(scene, 0x1000, 0);
	etm_atom(etm, false);
	scene->now.time = 2000;
	scene_finish(scene);
}

TEST(etm_guests, have_user_code_of_their_own)
{
	struct scene *scene = scene_with_guest();

	write_code("guest-app", LOOP_OF_3);
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){ .start = 0x1000,
					    .size = 0x1000,
					    .offset = 0x1000,
					    .path = rig_absolute("guest-app"),
					    .cpumode = PERF_RECORD_MISC_GUEST_USER });
	finish_with_round_trip(scene);
	assert_samples("--itrace=i1i " GUEST, "mode ip",
		       "kernel K+00, guest-kernel K+0c, guest-user 1000, guest-user 1004, "
		       "guest-user 1008, kernel K+00, user 1000, user 1004");
}

TEST(etm_guests, are_never_decoded_against_the_hosts_code)
{
	finish_with_round_trip(scene_with_guest());
	assert_samples("--itrace=i1i " GUEST, "mode ip",
		       "kernel K+00, guest-kernel K+0c, kernel K+00, user 1000, user 1004");
	assert_samples("--itrace=i1i -k image", "mode ip",
		       "kernel K+00, kernel K+00, user 1000, user 1004");
	assert_contains(summary_value(".missing_code[].option"), "--guestvmlinux");
}
