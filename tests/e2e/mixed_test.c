/* One file with ETM on CPU 0, SPE on CPU 1, and samples with branch stacks. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/brbe_scene.h"
#include "tests/rig/write/spe_scene.h"

#define KERNEL 0xffff800008000000

static unsigned add_spe_event(struct scene *scene, const struct spe_options *options)
{
	struct rig_event event = *capture_event(scene->capture, SCENE_TRACE_EVENT);

	event.id_count = 0;
	spe_make_event(&event, options);
	return capture_add_event(scene->capture, &event);
}

static unsigned add_brbe_event(struct scene *scene)
{
	struct rig_event event = brbe_event(
		(struct brbe_options){ .more_fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CPU });

	return capture_add_event(scene->capture, &event);
}

static void trace_a_loop(struct scene *scene)
{
	struct etm_writer *etm = scene_etm(scene);

	etm_start(etm, 0x1000, AT_EL_TID(0, 100));
	etm_timestamp(etm, 1000);
	etm_atoms(etm, "EN");
	etm_timestamp(etm, 2000);
	scene->now.time = 3000;
	scene_aux(scene, 0);
}

/* The scene's own AUX records would name the ETM event. */
static void sample_a_load(struct scene *scene, unsigned event)
{
	struct spe_op op = spe_now(
		scene, (struct spe_op){ .pc = 0x1008, .operation = SPE_LOAD, .address = 0x7f00 });
	struct stamp stamp = scene->now;
	struct blob bytes = { 0 };

	spe_record(&bytes, &op, (struct spe_style){ .alignment = 64 });
	stamp.event = event;
	stamp.cpu = 1;
	capture_aux(scene->capture, stamp, 0, bytes.size, 0);
	capture_auxtrace(scene->capture, (struct rig_auxtrace){ .index = 1, .tid = -1, .cpu = 1 },
			 bytes.data, bytes.size);
	blob_free(&bytes);
}

static void record_all_three(bool pipe, bool version_2)
{
	const struct spe_cpu cpus[] = { { 0, MIDR_NEOVERSE_N1, true, 0 },
					{ 1, MIDR_NEOVERSE_N1, false, 0 } };
	struct spe_options options = { .scene = SPE_PER_CPU(2) };

	options.scene.virtual_time = true;
	options.scene.pipe = pipe;

	struct scene *scene = scene_new(options.scene);
	unsigned spe = add_spe_event(scene, &options);
	unsigned brbe = add_brbe_event(scene);

	if (version_2)
		capture_spe_info_v2(scene_capture(scene), cpus, COUNT_OF(cpus), 4);
	else
		capture_spe_info_v1(scene_capture(scene), true);
	scene_process(scene, 100, "app");
	scene_map(scene, "app",
		  (struct tiny_elf){ .address = 0x1000,
				     CODE(ASM_NOP, ASM_B_NE(-4), ASM_LDR, ASM_B(8), ASM_NOP,
					  ASM_NOP, ASM_B(-24)) });
	trace_a_loop(scene);
	sample_a_load(scene, spe);
	scene->now.event = brbe;
	BRBE_SAMPLE(scene, 0x1000, brbe_entry(0x1018, 0x1000, BRBE_TYPE(UNCOND)),
		    brbe_entry(0x100c, 0x1014, BRBE_NEW_TYPE(11)),
		    brbe_entry(KERNEL, KERNEL + 8, BRBE_TYPE(CALL)));
	scene_finish(scene);
}

#define MENDED_STACK "cycles 0 1000 0 [1018>1000/uncond 100c>1014/uncond]\n"
#define TRACED                                                 \
	"instructions 0 1000 0 []\ninstructions 0 1000 0 []\n" \
	"instructions 0 1004 0 []\ninstructions 0 1004 0 []\n"
#define EXPANDED "instructions 0 1014 0 []\ninstructions 0 1018 0 []\n"
#define SAMPLED "instructions 1 1008 7f00 []\nmemory 1 1008 7f00 []\n"
#define FIELDS "event cpu ip addr branch_types"

TEST_LOOP(mixed, each_kind_of_trace_gives_its_samples, 4)
{
	record_all_three(iteration / 2, iteration % 2);
	ck_assert_str_eq(sort_lines(injected("--strict --summary summary.json", FIELDS)),
			 MENDED_STACK TRACED SAMPLED);
	ck_assert_str_eq(summary_says("[.instructions, .spe_records, .brbe.samples]"), "[4,1,1]");
}

TEST(mixed, a_letter_applies_to_every_kind_that_knows_it)
{
	record_all_three(false, true);
	ck_assert_str_eq(sort_lines(injected("--itrace=i1iM --summary summary.json", FIELDS)),
			 MENDED_STACK TRACED EXPANDED SAMPLED);
	ck_assert_str_eq(summary_says(".notes"), "[]");
	ck_assert_str_eq(squeeze(must(run_perf("script -i out.data -F comm,ip,sym | uniq")).out),
			 "app 1000 main\napp 1004 main\napp 1000 main\napp 1004 main\n"
			 "app 1008 main\napp 1014 main\napp 1018 main\napp 1000 main\n");
}

static const char *const repeatable[] = { "", "--itrace=i1ibMl" };

TEST_LOOP(mixed, a_second_run_changes_no_sample, COUNT_OF(repeatable))
{
	record_all_three(false, true);
	must(run_traceinject("-i perf.data -o out.data %s", repeatable[iteration]));
	expect_second_run_changes_nothing("");
	expect_second_run_changes_nothing(repeatable[iteration]);
}
