/* The directories of `perf record --threads`. */
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/packer.h"

enum {
	FEATURE_DIR_FORMAT = 24
};

static void write_head(void)
{
	const uint64_t version = 1;
	struct capture *capture = traceless_capture("data", CAPTURE_FILE);

	capture_feature(capture, FEATURE_DIR_FORMAT, &version, sizeof(version));
	capture_finish(capture);
	must(run_shell("mkdir recording && mv data recording"));
}

/* Bare records: a sample at each of two times, with the time as its address. */
static void write_part(unsigned number, uint64_t first, uint64_t second, bool compressed)
{
	struct capture *capture = traceless_capture("part", CAPTURE_PIPE);
	struct packer packer = { .type = RIG_RECORD_COMPRESSED, .piece = 50 };
	uint64_t start = capture_offset(capture);
	struct blob part = { 0 };

	clock_sample(capture, 0, first, first);
	clock_sample(capture, 0, second, second);
	capture_finish(capture);

	struct blob whole = rig_read_file("part");

	if (compressed)
		packer_put(&packer, &part, whole.data + start, whole.size - start);
	else
		blob_put(&part, whole.data + start, whole.size - start);
	rig_write_file(rig_format("recording/data.%u", number), part.data, part.size);
	blob_free(&part);
}

TEST_LOOP(container_directory, its_parts_become_one_recording_in_time_order, 4)
{
	bool compressed = iteration / 2;

	write_head();
	write_part(0, 0x30, 0x60, compressed);
	write_part(1, 0x10, 0x50, compressed);
	rig_write_file("recording/data.2", "", 0);
	write_part(10, 0x20, 0x40, compressed);
	must(convert_by(iteration % 2 ? TO_PIPE : 0, "recording", ""));
	ck_assert_str_eq(script_of("out.data", "-F comm,ip"),
			 "app 10\napp 20\napp 30\napp 40\napp 50\napp 60\n");

	struct readback *output = readback_open("out.data");

	ck_assert_ptr_null(output->features[FEATURE_DIR_FORMAT].data);
	readback_close(output);
}

TEST(container_directory, a_part_cut_short_costs_only_its_last_record)
{
	write_head();
	write_part(0, 0x10, 0x30, false);
	write_part(1, 0x20, 0x40, false);
	must(run_shell("truncate -s -4 recording/data.0"));
	assert_contains(must(convert_by(0, "recording", "")).err, "data.0 is cut short");
	ck_assert_str_eq(script_of("out.data", "-F ip"), "10\n20\n40\n");
}

TEST(container_directory, a_folder_that_is_no_recording_is_refused)
{
	must(run_shell("mkdir perf.data"));
	assert_contains(refusal_of(""), "perf.data/data");
}

TEST(container_directory, its_start_alone_is_refused)
{
	write_head();
	write_part(0, 0x10, 0x30, false);
	assert_contains(convert_by(0, "recording/data", "").err, "only the start of a recording");
	must(run_shell("rm recording/data.0"));
	assert_contains(convert_by(0, "recording", "").err, "only the start of a recording");
}

TEST(container_directory, in_a_folder_it_is_whole_whatever_else_lies_in_it)
{
	write_head();
	write_part(0, 0x10, 0x30, false);
	must(run_shell("mkdir in recording/notes && echo slow > recording/README && "
		       "mv recording in && ln -s recording in/latest"));
	must(run_traceinject("-o out in"));
	ck_assert_str_eq(script_of("out/recording", "-F ip"), "10\n30\n");
	ck_assert_str_eq(script_of("out/latest", "-F ip"), "10\n30\n");
	assert_contains(must(run_traceinject("-o out in && echo more >> in/recording/README && "
					     "'%s' -o out in",
					     traceinject_path()))
				.err,
			"0 converted, 2 up to date");
}

static const char *const separations[] = { "gzip -r in", "gzip in/recording/data.1",
					   "ln -s recording/data in/latest",
					   "cp in/recording/data in/copy" };

TEST_LOOP(container_directory, no_part_is_left_out_unnoticed, COUNT_OF(separations))
{
	write_head();
	write_part(0, 0x10, 0x30, false);
	write_part(1, 0x20, 0x40, false);
	must(run_shell("mkdir in && mv recording in && %s", separations[iteration]));
	assert_contains(run_traceinject("-o out in").err, "1 failed");
}
