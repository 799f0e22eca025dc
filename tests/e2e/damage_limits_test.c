/* Each stated limit: an input that reaches it works, and one beyond it is refused. */
#include "format/limits.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/packer.h"

/* The even iterations are at the limit, and the odd ones beyond. */
static void assert_limit_holds(int iteration, const char *addresses, const char *message)
{
	if (iteration % 2)
		assert_contains(refusal_of(""), message);
	else
		ck_assert_str_eq(injected("--itrace=i1i", "ip"), addresses);
}

TEST_LOOP(limits, events, 4)
{
	struct capture *capture =
		capture_create("perf.data", iteration / 2 ? CAPTURE_PIPE : CAPTURE_FILE);

	for (int i = 0; i < LIMIT_EVENTS + iteration % 2; i++)
		clock_event_add(capture);
	capture_omit_feature(capture, RIG_FEATURE_EVENT_DESC);
	clock_sample(capture, LIMIT_EVENTS - 1, 1, 0x1000);
	capture_finish(capture);
	assert_limit_holds(iteration, "1000\n", rig_format("limit of %d", LIMIT_EVENTS));
}

TEST_LOOP(limits, attr_size, 4)
{
	loop_record((struct scene_options){ .attr_size = LIMIT_ATTR_SIZE + 8 * (iteration % 2),
					    .pipe = iteration / 2 },
		    1, 1);
	assert_limit_holds(iteration, loop_addresses(1), "attr size");
}

TEST_LOOP(limits, cpu_number, 2)
{
	struct scene *scene = scene_new((struct scene_options){ .cpus = 2 });

	scene->units[1].cpu = LIMIT_CPUS - 1 + iteration;
	loop_start(scene);
	loop_run(scene, 1);
	scene_finish(scene);
	assert_limit_holds(iteration, loop_addresses(1), rig_format("%d", LIMIT_CPUS));
}

TEST(limits, a_machine_with_512_cpus_decodes)
{
	struct scene *scene = scene_new((struct scene_options){ .unit = UNIT_ETE,
								.raw = true,
								.cpus = 512,
								.per_cpu = true,
								.metadata = METADATA_V2 });

	loop_start(scene);
	scene->now.cpu = 511;
	loop_run(scene, 1);
	scene_finish(scene);
	ck_assert_str_eq(injected("--itrace=i1i", "cpu ip"), "511 1000\n511 1004\n");
}

TEST_LOOP(limits, zstd_window_of_records, 2)
{
	loop_record((struct scene_options){ .path = "plain.data" }, 1, 1);
	pack_recording("plain.data", "perf.data",
		       (struct packer){ .type = RIG_RECORD_COMPRESSED,
					.piece = 1000,
					.window_log = LIMIT_ZSTD_WINDOW_LOG + iteration });
	assert_limit_holds(iteration, loop_addresses(1), "too much memory");
}

TEST_LOOP(limits, zstd_window_of_a_file, 2)
{
	loop_record((struct scene_options){ .path = "plain.data" }, 1, 1);
	/* From a pipe, zstd does not know that a small window would do. */
	must(run_shell("cat plain.data | zstd --zstd=wlog=%d >perf.data",
		       LIMIT_ZSTD_WINDOW_LOG + iteration));
	assert_limit_holds(iteration, loop_addresses(1), "too much memory");
}

TEST(limits, feature_size)
{
	loop_record((struct scene_options){ 0 }, 1, 1);

	struct blob file = rig_read_file("perf.data");
	uint64_t sections = rig_u64_at(file.data + HEADER_AT_DATA_OFFSET) +
			    rig_u64_at(file.data + HEADER_AT_DATA_SIZE);

	patch_u64("perf.data", sections + 8, LIMIT_FEATURE_BYTES + 1);
	assert_contains(refusal_of(""), rig_format("features is %d", LIMIT_FEATURE_BYTES));
}

TEST(limits, event_ids)
{
	loop_record((struct scene_options){ 0 }, 1, 1);

	/* The last event's entry ends where the data starts, with the size of its IDs. */
	uint64_t data = rig_u64_at(rig_read_file("perf.data").data + HEADER_AT_DATA_OFFSET);

	patch_u64("perf.data", data - 8, 8 * (uint64_t)LIMIT_EVENT_IDS);
	assert_contains(refusal_of(""), rig_format("limit of %d", LIMIT_EVENT_IDS));
}

TEST(limits, endless_recursion_keeps_the_newest_frames)
{
	struct scene *scene = scene_new((struct scene_options){ 0 });

	scene_process(scene, LOOP_PID, "app");
	scene_map(scene, "app", (struct tiny_elf){ .address = 0x1000, CODE(ASM_BL(0), ASM_RET) });
	etm_start(scene_etm(scene), 0x1000, AT_EL(0));
	for (int i = 0; i < 1000000; i++)
		etm_atom(scene_etm(scene), true);
	scene_finish(scene);
	ck_assert_str_eq(injected("--itrace=i1000000ig3", "chain"), "[user 1000 1004 1004]\n");
}
