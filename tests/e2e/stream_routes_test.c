/* Files and pipes, in and out. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/check/samples.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/feeder.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/spe_scene.h"

static bool output_is_in_pipe_mode(void)
{
	struct readback *file = readback_open("out.data");
	bool pipe = file->pipe;

	readback_close(file);
	return pipe;
}

TEST_LOOP(stream, every_mode_takes_every_route, 2 * ROUTE_COUNT)
{
	unsigned route = iteration % ROUTE_COUNT;

	loop_record((struct scene_options){ .pipe = iteration / ROUTE_COUNT }, 2, 1);
	must(convert_by(route, "perf.data", "--itrace=i1i"));
	ck_assert_int_eq(output_is_in_pipe_mode(), !!(route & TO_PIPE));
	ck_assert_str_eq(script_of("out.data", "-F comm,event,ip,sym"),
			 "app instructions:u: 1000 main\napp instructions:u: 1004 main\n"
			 "app instructions:u: 1000 main\napp instructions:u: 1004 main\n");
}

TEST_LOOP(stream, standard_input_and_output_may_be_redirected_files, 2)
{
	loop_record((struct scene_options){ .pipe = iteration }, 2, 3);
	must(run_traceinject("--itrace=i1i -i - -o - <perf.data >out.data"));
	ck_assert_str_eq(render_samples("out.data", "ip"), loop_addresses(6));
}

TEST(stream, a_named_pipe_is_read)
{
	loop_record((struct scene_options){ .pipe = true }, 2, 3);
	ck_assert_int_eq(mkfifo("fifo", 0600), 0);
	must(run_shell("cat perf.data >fifo & '%s' --itrace=i1i -i fifo -o out.data",
		       traceinject_path()));
	ck_assert_str_eq(render_samples("out.data", "ip"), loop_addresses(6));
}

TEST(stream, perf_report_reads_the_end_of_a_pipeline)
{
	loop_record((struct scene_options){ .pipe = true, .per_cpu = true }, 3, 50);

	struct outcome report = must(run_shell("cat perf.data | '%s' --itrace=i3i | "
					       "\"${PERF:-perf}\" report -i - --stdio -n",
					       traceinject_path()));

	assert_contains(squeeze(report.out), "100.00% 100 app app [.] main");
}

TEST(stream, a_pipe_has_a_fixed_default_period)
{
	loop_record((struct scene_options){ .pipe = true }, 1, 10007);
	must(convert_by(FROM_PIPE, "perf.data", ""));
	ck_assert_str_eq(render_samples("out.data", "ip period"), "1000 10007\n1004 10007\n");
}

static const struct {
	const char *program;
	struct run_etm_options options;
} recordings[] = {
	{ "loops", { .aux_size = 300 } },
	{ "dynamic", { .build_ids = BUILD_IDS_IN_MMAP2, .scene = { .snapshot = true } } },
	{ "threads", { .scene = { .cpus = 2 }, .turn_steps = 500, .aux_size = 500 } },
	{ "threads",
	  { .scene = { .cpus = 2, .per_cpu = true },
	    .switch_records = true,
	    .turn_steps = 500,
	    .aux_size = 500 } },
	{ "calls",
	  { .scene = { .unit = UNIT_ETE,
		       .raw = true,
		       .cpus = 3,
		       .per_cpu = true,
		       .virtual_time = true,
		       .metadata = METADATA_V2 },
	    .processes = 5,
	    .turn_steps = 1000,
	    .aux_size = 1000 } },
};

static const char *converted_samples(unsigned route, const char *input)
{
	must(convert_by(route, input, "--itrace=i97ibg4l4"));
	return render_samples("out.data", "event pid tid cpu time ip addr period chain branches");
}

TEST_LOOP(stream, pipe_mode_gives_the_samples_of_the_file, COUNT_OF(recordings))
{
	struct run *run = run_program(recordings[iteration].program, NULL);
	struct run_etm_options options = recordings[iteration].options;

	run_to_etm(run, options);
	options.scene.pipe = true;
	options.scene.path = "pipe.data";
	run_to_etm(run, options);

	const char *from_file = converted_samples(0, "perf.data");

	for (unsigned route = 0; route < ROUTE_COUNT; route++)
		expect_lines(converted_samples(route, "pipe.data"), from_file);
	ck_assert_uint_gt(
		check_branches("out.data", run, options.processes ? options.processes : 1), 1000);
}

TEST_LOOP(stream, spe_takes_every_route, ROUTE_COUNT)
{
	struct spe_options options = { .scene = SPE_PER_CPU(1) };

	options.scene.pipe = true;

	struct scene *scene = spe_scene_new(options);

	loop_start(scene);
	spe_sample(scene, (struct spe_op){ .pc = 0x1000, .operation = SPE_LOAD, .address = 0x80 });
	spe_sample(scene, (struct spe_op){ .pc = 0x1004, .operation = SPE_LOAD, .address = 0x88 });
	spe_finish(scene);
	must(convert_by(iteration, "perf.data", "--itrace=M"));
	ck_assert_str_eq(render_samples("out.data", "time ip addr"),
			 "1000 1000 80\n2000 1004 88\n");
}

/* Counts the whole SAMPLE records in what has come of a pipe so far. */
static unsigned samples_in(const struct blob *stream)
{
	struct perf_event_header header;
	unsigned count = 0;

	for (size_t at = RIG_PIPE_HEADER_SIZE; at + sizeof(header) <= stream->size;
	     at += header.size) {
		memcpy(&header, stream->data + at, sizeof(header));
		count += header.type == PERF_RECORD_SAMPLE && at + header.size <= stream->size;
	}
	return count;
}

static const struct scene_options live[] = {
	{ .pipe = true },
	{ .pipe = true, .per_cpu = true, .cpus = 2 },
	{ .pipe = true, .per_cpu = true, .cpus = 2, .virtual_time = true },
};

TEST_LOOP(stream, samples_come_out_while_the_input_is_open, 2 * COUNT_OF(live))
{
	enum {
		ROUNDS = 10,
		/* Records are in order only two rounds later, and one round more may be at work. */
		ROUNDS_HELD = 3,
		SAMPLES_EACH = 4
	};
	struct blob output = { 0 };

	loop_record(live[iteration / 2], ROUNDS, SAMPLES_EACH / 2);

	struct blob input = rig_read_file("perf.data");
	struct feeder feeder =
		feeder_start(rig_format("--itrace=i1i --threads %d", 1 + iteration % 2));

	feeder_give(&feeder, input.data, input.size, 4096);
	while (samples_in(&output) < (ROUNDS - ROUNDS_HELD) * SAMPLES_EACH)
		ck_assert_msg(feeder_receive(&feeder, &output), "only %u samples came",
			      samples_in(&output));
	close(feeder.input);
	feeder.input = -1;
	while (feeder_receive(&feeder, &output))
		continue;
	ck_assert_int_eq(feeder_finish(&feeder), 0);
	ck_assert_uint_eq(samples_in(&output), ROUNDS * SAMPLES_EACH);
	blob_free(&output);
}
