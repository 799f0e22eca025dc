/* Recordings that are cut short, broken, or name what they should not. */
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/packer.h"

enum {
	AUX_RECORDS = 3,
	LAPS = 30
};

/* What lies wholly before a cut. */
struct remains {
	unsigned whole_buffers;
	bool has_partial_buffer;
	bool ends_between_records;
};

static struct remains remains_before(struct readback *file, uint64_t cut)
{
	struct remains remains = { .ends_between_records = cut == RIG_PIPE_HEADER_SIZE };
	struct rig_record record;

	readback_rewind(file);
	while (readback_next_record(file, &record) && record.offset < cut) {
		uint64_t end = file->unread.data - file->file.data;

		remains.whole_buffers += record.type == RIG_RECORD_AUXTRACE && end <= cut;
		remains.has_partial_buffer = record.type == RIG_RECORD_AUXTRACE && end > cut;
		remains.ends_between_records = end == cut;
	}
	return remains;
}

static void check_cut(struct readback *file, uint64_t cut, unsigned route)
{
	struct remains remains = remains_before(file, cut);
	const char *least = loop_addresses(remains.whole_buffers * LAPS);
	const char *most =
		loop_addresses((remains.whole_buffers + remains.has_partial_buffer) * LAPS);

	unlink("out.data");
	rig_write_file("cut.data", file->file.data, cut);

	struct outcome outcome = convert_by(route, "cut.data", "--itrace=i1i");

	/* With no whole buffer, there may be nothing to decode. */
	if (outcome.status == 1 && !remains.whole_buffers && *outcome.err &&
	    access("out.data", F_OK))
		return;
	ck_assert_msg(!outcome.status, "cut at %ju: status %d\n%s", (uintmax_t)cut, outcome.status,
		      outcome.err);

	const char *samples = render_samples("out.data", "ip");
	/* A pipe that ends between records looks complete. */
	bool must_warn = !file->pipe || !remains.ends_between_records;

	ck_assert_msg(strlen(samples) >= strlen(least) && !strncmp(samples, most, strlen(samples)),
		      "cut at %ju, after %u buffers:\n%s", (uintmax_t)cut, remains.whole_buffers,
		      samples);
	ck_assert_msg(!!strstr(outcome.err, "cut short") == must_warn, "cut at %ju:\n%s",
		      (uintmax_t)cut, outcome.err);
}

TEST_LOOP(damage, a_cut_anywhere_gives_what_came_before_and_a_warning, 4)
{
	bool pipe = iteration % 2, per_cpu = iteration / 2;

	loop_record((struct scene_options){ .pipe = pipe, .per_cpu = per_cpu, .raw = per_cpu },
		    AUX_RECORDS, LAPS);

	struct readback *file = readback_open("perf.data");

	for (uint64_t cut = 0; cut < file->file.size;) {
		unsigned buffers = remains_before(file, cut).whole_buffers;

		check_cut(file, cut, pipe ? FROM_PIPE : 0);
		/* Most closely among the trace. */
		cut += buffers && buffers < AUX_RECORDS ? 5 : 53;
	}
	readback_close(file);
}

TEST_LOOP(damage, data_size_0_from_a_killed_recorder_gives_all_records, 2)
{
	loop_record((struct scene_options){ .per_cpu = true }, AUX_RECORDS, LAPS);

	struct blob file = rig_read_file("perf.data");
	uint64_t data_end = rig_u64_at(file.data + HEADER_AT_DATA_OFFSET) +
			    rig_u64_at(file.data + HEADER_AT_DATA_SIZE);

	rig_write_file("perf.data", file.data, data_end);
	patch_u64("perf.data", HEADER_AT_DATA_SIZE, 0);

	struct outcome outcome = must(convert_by(iteration ? FROM_PIPE : 0, "perf.data",
						 "--itrace=i1i --summary summary.json"));

	assert_contains(outcome.err, "data size 0");
	ck_assert_str_eq(summary_says(".input_cut"), "true");
	ck_assert_str_eq(script_of("out.data", "-F ip"), loop_addresses(AUX_RECORDS * LAPS));
}

TEST(damage, strict_fails_on_a_cut)
{
	loop_record((struct scene_options){ .pipe = true }, AUX_RECORDS, LAPS);
	must(run_shell("truncate -s -4 perf.data"));
	assert_contains(refusal_of("--strict"), "cut short");
}

static void record_two_samples(const char *path)
{
	struct capture *capture = traceless_capture(path, CAPTURE_PIPE);

	clock_sample(capture, 0, 10, 0x1000);
	clock_sample(capture, 0, 20, 0x1004);
	capture_finish(capture);
}

TEST(damage, a_compressed_stream_that_ends_inside_a_record_is_a_cut)
{
	/* The last compressed record has a header and one byte. */
	record_two_samples("plain.data");
	pack_recording("plain.data", "perf.data",
		       (struct packer){ .type = RIG_RECORD_COMPRESSED, .piece = 1 });
	must(run_shell("truncate -s -9 perf.data"));
	assert_contains(must(convert_by(0, "perf.data", "")).err, "cut short");
	ck_assert_str_eq(render_samples("out.data", "ip"), "1000\n");
}

TEST(damage, a_zstd_file_cut_inside_a_frame_is_a_cut)
{
	/* The frame that is cut begins between two records, so only zstd can tell. */
	record_two_samples("plain.data");
	must(run_shell(
		"{ head -c -48 plain.data | zstd; tail -c 48 plain.data | zstd | head -c 9; }"
		" >perf.data"));
	assert_contains(must(convert_by(0, "perf.data", "")).err, "cut short");
	ck_assert_str_eq(render_samples("out.data", "ip"), "1000\n");
}

TEST(damage, bad_trace_is_a_counted_gap)
{
	struct scene *scene = scene_new((struct scene_options){ 0 });

	loop_start(scene);
	etm_start(scene_etm(scene), LOOP_ADDRESS, AT_EL(0));
	etm_atoms(scene_etm(scene), "E");
	ETM_RAW(scene_etm(scene), 0x00, 0x07, 0xf7, 0xf7); /* no such extension packet */
	loop_run(scene, 2);
	scene_finish(scene);
	ck_assert_str_eq(injected("--itrace=i1i --summary summary.json", "ip"), loop_addresses(3));
	ck_assert_str_eq(summary_says(".gaps.bad_trace"), "1");
}

static const struct {
	uint32_t type;
	uint16_t size;
	uint64_t first_word;
} malformed[] = {
	{ PERF_RECORD_COMM, 0, 0 },
	{ PERF_RECORD_COMM, 7, 0 },
	{ PERF_RECORD_COMM, 60000, 0 },
	{ PERF_RECORD_MMAP2, 48, 0 },
	{ RIG_RECORD_AUXTRACE, 16, 0 },
	{ RIG_RECORD_AUXTRACE, 48, 1 << 20 },
	{ RIG_RECORD_AUXTRACE, 48, UINT64_MAX },
	{ RIG_RECORD_TIME_CONV, 48, 64 },
	{ RIG_RECORD_COMPRESSED2, 48, 33 },
};

TEST_LOOP(damage, a_malformed_record_is_refused_with_file_and_offset, COUNT_OF(malformed))
{
	struct scene *scene = scene_new((struct scene_options){ 0 });
	const struct {
		struct perf_event_header header;
		uint64_t words[5];
	} record = { { malformed[iteration].type, 0, malformed[iteration].size },
		     { malformed[iteration].first_word } };

	loop_start(scene);

	uint64_t offset = capture_offset(scene->capture);

	capture_bytes(scene->capture, &record, sizeof(record));
	loop_run(scene, 1);
	scene_finish(scene);
	assert_contains(refusal_of(""), rig_format("perf.data+%#jx", (uintmax_t)offset));
}

TEST_LOOP(damage, a_file_of_another_kind_is_refused, 2)
{
	static const char text[] = "This is a text file, and no recording.\n";

	rig_write_file("perf.data", text, iteration ? sizeof(text) : 0);
	assert_contains(refusal_of(""), "not a perf.data");
}

/* Maps a path as the loop's code, and traces it. The scene is still open. */
static struct scene *trace_through(const char *path)
{
	struct scene *scene = scene_new((struct scene_options){ 0 });

	scene_process(scene, LOOP_PID, "app");
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){ .start = LOOP_ADDRESS, .size = 0x1000, .path = path });
	loop_run(scene, 2);
	return scene;
}

TEST_LOOP(damage, trace_with_nothing_decodable_fails_with_the_cause, 3)
{
	static const char *const causes[] = { "/nowhere/app", "sync", "AUX" };
	static const uint8_t no_sync_point[64] = { 0xf7, 0xf7, 0xf7 };
	struct scene *scene = iteration ? scene_new((struct scene_options){ .raw = true })
					: trace_through(causes[0]);

	if (iteration)
		loop_start(scene);
	scene->now.event = SCENE_TRACE_EVENT;
	if (iteration == 1)
		scene_aux_bytes(scene, no_sync_point, sizeof(no_sync_point), 0);
	if (iteration == 2)
		capture_aux(scene->capture, scene->now, 0, 4096, RIG_AUX_FLAG_RAW);
	scene_finish(scene);
	assert_contains(refusal_of("--summary summary.json"), causes[iteration]);
	ck_assert_str_eq(summary_says("[(.error | type), .instructions]"), "[\"string\",0]");
	ck_assert_int_eq(convert_by(FROM_PIPE | TO_PIPE, "perf.data", "").status, 1);
}

TEST(damage, a_mapped_fifo_is_never_opened)
{
	int watcher = inotify_init1(IN_NONBLOCK);
	char events[4096];

	ck_assert_int_eq(mkfifo("fifo", 0600), 0);
	scene_finish(trace_through(rig_absolute("fifo")));
	ck_assert_int_ge(inotify_add_watch(watcher, "fifo", IN_OPEN), 0);
	assert_contains(refusal_of(""), "/fifo");
	ck_assert_int_eq(read(watcher, events, sizeof(events)), -1);
}

TEST(damage, a_mapped_device_is_missing_code)
{
	ck_assert_int_eq(symlink("/dev/zero", "device"), 0);
	scene_finish(trace_through(rig_format("%s/device", rig_absolute("."))));
	assert_contains(refusal_of("--summary summary.json"), "/device");
	ck_assert_str_eq(summary_says("[.instructions, (.missing_code | length)]"), "[0,1]");
}

TEST_LOOP(damage, names_from_the_file_are_escaped, 2)
{
	/* A terminal command, a forged line, JSON's own signs, a C1 control and broken UTF-8. */
	struct scene *scene = trace_through("/x\033[2J\nforged \"\\\t\xc2\x9b\xff.so");

	/* With some code at hand the run succeeds, and other messages name the file. */
	if (iteration) {
		scene_process(scene, LOOP_PID + 1, "app");
		scene_map(scene, "app", loop_elf());
		loop_run(scene, 2);
	}
	scene_finish(scene);

	struct outcome outcome = convert_by(0, "perf.data", "--summary summary.json");

	ck_assert_int_eq(outcome.status, !iteration);
	assert_contains(outcome.err, "forged");
	ck_assert_ptr_null(strpbrk(outcome.err, "\033\x9b\xff"));
	ck_assert_ptr_null(strstr(outcome.err, "\nforged"));
	must(run_shell("iconv -f UTF-8 -t UTF-8 summary.json"));
	assert_contains(summary_says(".missing_code[0].path"), "/x\033[2J\nforged \"\\\t");
}
