/* Compressed input and output. */
#include "tests/rig/check/expect.h"
#include "tests/rig/random.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/packer.h"

static const struct packer packers[] = {
	{ .type = RIG_RECORD_COMPRESSED, .piece = 60000 },
	{ .type = RIG_RECORD_COMPRESSED2, .piece = 60000 },
	/* Every inner record spans several, and COMPRESSED2 needs padding. */
	{ .type = RIG_RECORD_COMPRESSED, .piece = 13 },
	{ .type = RIG_RECORD_COMPRESSED2, .piece = 13 },
	{ .type = RIG_RECORD_COMPRESSED2, .piece = 1 },
};

TEST_LOOP(zstd, compressed_records_are_unpacked_for_any_perf, 2 * COUNT_OF(packers))
{
	bool pipe = iteration % 2;

	loop_record((struct scene_options){ .path = "plain.data", .pipe = pipe }, 3, 2);
	pack_recording("plain.data", "perf.data", packers[iteration / 2]);
	must(convert_by(pipe ? FROM_PIPE : 0, "perf.data", "--itrace=i1i"));
	ck_assert_str_eq(script_of("out.data", "-F ip"), loop_addresses(6));

	struct readback *output = readback_open("out.data");

	ck_assert_ptr_null(output->features[RIG_FEATURE_COMPRESSED].data);
	ck_assert_str_eq(render_samples("out.data", "ip"), loop_addresses(6));
	readback_close(output);
}

TEST(zstd, perf_reads_the_compressed_records_of_these_tests)
{
	struct capture *capture = traceless_capture("plain.data", CAPTURE_FILE);

	clock_sample(capture, 0, 10, 0x1004);
	capture_finish(capture);
	pack_recording("plain.data", "perf.data",
		       (struct packer){ .type = RIG_RECORD_COMPRESSED, .piece = 13 });
	ck_assert_uint_gt(count_records("perf.data", RIG_RECORD_COMPRESSED), 10);
	ck_assert_str_eq(script_of("perf.data", "-F comm,ip,sym"), "app 1004 main\n");
}

TEST_LOOP(zstd, a_compressed_file_is_read_whole, 4)
{
	loop_record((struct scene_options){ .pipe = iteration / 2 }, 3, 2);
	/* Parallel compressors write several frames. */
	must(run_shell("{ head -c 500 perf.data | zstd; tail -c +501 perf.data | zstd; }"
		       " >perf.data.zst"));
	must(convert_by(iteration % 2 ? FROM_PIPE : 0, "perf.data.zst", "--itrace=i1i"));
	ck_assert_str_eq(render_samples("out.data", "ip"), loop_addresses(6));
}

static const char *const compressing[] = { "-z --threads 1", "-z --threads 2", "-z9",
					   "--compression-level=3" };

TEST_LOOP(zstd, perf_reads_compressed_output, 2 * COUNT_OF(compressing))
{
	/* Enough for several parcels. */
	const char *expected = loop_addresses(20000);

	loop_record((struct scene_options){ .per_cpu = true }, 4, 5000);
	must(convert_by(iteration % 2 ? TO_PIPE : 0, "perf.data",
			rig_format("--itrace=i1i %s", compressing[iteration / 2])));
	ck_assert_uint_eq(count_records("out.data", PERF_RECORD_SAMPLE), 0);
	ck_assert_uint_eq(count_records("out.data", RIG_RECORD_COMPRESSED2), 0);
	ck_assert_uint_lt(rig_read_file("out.data").size, 100000);
	expect_lines(script_of("out.data", "-F ip"), expected);

	must(run_traceinject("-i out.data -o plain.data"));
	expect_lines(render_samples("plain.data", "ip"), expected);
}

TEST(zstd, output_that_does_not_compress_still_fits_its_records)
{
	struct capture *capture = traceless_capture("perf.data", CAPTURE_FILE);
	struct blob expected = { 0 };
	uint64_t random_state = 1;

	for (uint64_t time = 2; time < 30000; time++) {
		uint64_t noise = random_u64(&random_state) >> 4;

		clock_sample(capture, 0, time, noise);
		blob_printf(&expected, "%jx\n", (uintmax_t)noise);
	}
	capture_finish(capture);
	must(convert_by(0, "perf.data", "-z"));
	ck_assert_uint_gt(count_records("out.data", RIG_RECORD_COMPRESSED), 3);
	expect_lines(script_of("out.data", "-F ip"), blob_to_text(&expected));
}

TEST(zstd, rubbish_in_a_compressed_record_is_refused_with_its_offset)
{
	struct capture *capture = traceless_capture("perf.data", CAPTURE_FILE);
	uint64_t offset = capture_offset(capture);

	capture_record(capture, RIG_RECORD_COMPRESSED, 0, "no zstd frame..", 16);
	capture_finish(capture);
	assert_contains(refusal_of(""), rig_format("perf.data+%#jx", (uintmax_t)offset));
}
