#include "tests/e2e/cli_captures.h"

#include <unistd.h>

#include "tests/rig/test.h"
#include "tests/rig/write/brbe_scene.h"
#include "tests/rig/write/spe_scene.h"

struct scene *start_etm_loop(struct scene_options options)
{
	struct scene *scene = scene_new(options);

	scene_process(scene, 100, "app");
	scene_map(scene, "app",
		  (struct tiny_elf){ .address = 0x4a1000,
				     CODE(ASM_NOP, ASM_B_NE(-4), ASM_B(-8), ASM_B_NE(-12)) });
	etm_start(scene_etm(scene), 0x4a1000, AT_EL(0));
	etm_atoms(scene_etm(scene), "EN");
	return scene;
}

void record_etm_loop(void)
{
	scene_finish(start_etm_loop((struct scene_options){ 0 }));
}

void record_spe_load(void)
{
	struct scene *scene = spe_app();

	spe_sample(scene,
		   (struct spe_op){ .pc = 0x4a1000, .operation = SPE_LOAD, .address = 0x7f0040 });
	spe_finish(scene);
}

void record_brbe_stack(void)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	BRBE_SAMPLE(scene, 0x4a1000, brbe_entry(0x4a1004, 0x4a1000, BRBE_TYPE(COND)),
		    brbe_entry(0x4a1004, 0x4a1000, BRBE_TYPE(COND)));
	scene_finish(scene);
}

struct outcome try_options(const char *options)
{
	return run_traceinject("-i perf.data -o out.data %s", options);
}

const char *expect_usage_error(const char *options, const char *part)
{
	record_etm_loop();

	struct outcome outcome = try_options(options);

	ck_assert_msg(outcome.status == 2, "%s gave status %d:\n%s", options, outcome.status,
		      outcome.err);
	assert_contains(outcome.err, part);
	ck_assert_str_eq(outcome.out, "");
	ck_assert_int_ne(access("out.data", F_OK), 0);
	return outcome.err;
}
