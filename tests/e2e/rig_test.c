/* Stock perf must decode what the rig writes; otherwise the rig is no reference. */
#include "tests/rig/scene.h"
#include "tests/rig/test.h"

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
