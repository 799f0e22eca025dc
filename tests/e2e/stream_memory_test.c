/* Memory does not grow with the trace. The bulk of each input is a hole in a sparse file. */
#include <unistd.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/loop_recording.h"

enum {
	MAX_PEAK_KIB = 64 << 10
};

/* Frames in which the loop runs. They end in the null ID, to which zeros after them belong. */
static struct blob loop_frames(unsigned laps)
{
	struct etm_writer etm = { 0 };
	struct formatter formatter = { 0 };

	etm_start(&etm, LOOP_ADDRESS, AT_EL(0));
	while (laps--)
		etm_atom(&etm, laps != 0);

	const struct blob *packets = etm_bytes(&etm);

	formatter_put(&formatter, trace_unit_default(UNIT_ETMV4, 0).trace_id, packets->data,
		      packets->size);
	formatter_put(&formatter, 0, "", 1);
	formatter_pad(&formatter);
	etm_writer_free(&etm);
	rig_keep(formatter.frames.data);
	return formatter.frames;
}

/* One AUX record: two laps, then `hole` bytes of empty frames, then three laps. */
static void record_with_hole(bool pipe, uint64_t hole)
{
	struct scene *scene = scene_new((struct scene_options){ .pipe = pipe });
	struct blob head = loop_frames(2), tail = loop_frames(3);
	struct rig_auxtrace where = { .tid = LOOP_PID, .cpu = -1 };
	uint64_t size = head.size + hole + tail.size;
	uint64_t data_start = capture_offset(scene->capture);

	loop_start(scene);
	scene->now.event = SCENE_TRACE_EVENT;
	capture_aux(scene->capture, scene->now, 0, size, 0);
	capture_auxtrace_header(scene->capture, where, size);
	capture_bytes(scene->capture, head.data, head.size);

	uint64_t hole_start = capture_offset(scene->capture);

	capture_bytes(scene->capture, tail.data, tail.size);
	scene_finish(scene);

	struct blob file = rig_read_file("perf.data");

	rig_write_file("rest", file.data + hole_start, file.size - hole_start);
	ck_assert_int_eq(truncate("perf.data", hole_start), 0);
	ck_assert_int_eq(truncate("perf.data", hole_start + hole), 0);
	must(run_shell("cat rest >>perf.data"));
	if (pipe)
		return;
	/* The features have moved, so do without them. */
	patch_u64("perf.data", HEADER_AT_FEATURES, 0);
	patch_u64("perf.data", HEADER_AT_DATA_SIZE, hole_start + hole + tail.size - data_start);
}

static void assert_decoded_in_bounded_memory(unsigned route, uint64_t hole)
{
	struct outcome outcome =
		must(convert_by(route, "perf.data", "--itrace=i1i --summary summary.json"));

	ck_assert_str_eq(render_samples("out.data", "ip"), loop_addresses(5));
	ck_assert_str_eq(summary_says(rig_format(".trace.bytes > %ju", (uintmax_t)hole)), "true");
	ck_assert_int_le(outcome.peak_kib, MAX_PEAK_KIB);
}

TEST_WITH(stream_memory, an_aux_block_above_2_gib_decodes, .lacks = lacks_unsanitized_product)
{
	record_with_hole(false, UINT64_C(1) << 31);
	assert_decoded_in_bounded_memory(0, UINT64_C(1) << 31);
}

TEST_WITH(stream_memory, a_large_block_from_a_pipe_is_not_held_in_memory, .iterations = 2,
	  .lacks = lacks_unsanitized_product)
{
	record_with_hole(iteration, 128 << 20);
	assert_decoded_in_bounded_memory(FROM_PIPE, 128 << 20);
}

TEST_WITH(stream_memory, many_samples_from_one_aux_record_are_not_held_in_memory,
	  .lacks = lacks_unsanitized_product)
{
	loop_record((struct scene_options){ 0 }, 1, 100000);

	/* The samples take 300 MB. */
	struct outcome outcome = must(run_traceinject(
		"-i perf.data --itrace=i1il64 --threads 2 --summary summary.json >/dev/null"));

	ck_assert_str_eq(summary_says(".samples.total"), "200000");
	ck_assert_int_le(outcome.peak_kib, MAX_PEAK_KIB);
}
