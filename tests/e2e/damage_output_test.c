/* The output appears whole or not at all, and nothing else is harmed. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/feeder.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/loop_recording.h"

/* At --itrace=i1i the output has some megabytes, more than a pipe or a parcel holds. */
static void record_long_loop(void)
{
	loop_record((struct scene_options){ .pipe = true }, 4, 10000);
}

static void write_earlier_output(void)
{
	rig_write_file("results/out.data", "earlier", 7);
}

static void assert_only_the_earlier_output_is_there(void)
{
	ck_assert_str_eq(must(run_shell("ls -A results")).out, "out.data\n");
	ck_assert_str_eq((const char *)rig_read_file("results/out.data").data, "earlier");
}

static mode_t mode_of(const char *path)
{
	struct stat status;

	ck_assert_int_eq(lstat(path, &status), 0);
	return status.st_mode;
}

/* Root gets a device of its own where it can, so that a faulty product cannot replace the real. */
static const char *memory_device(const char *name, unsigned minor)
{
	int fd = mknod(name, S_IFCHR | 0600, makedev(1, minor)) ? -1 : open(name, O_WRONLY);

	if (fd < 0)
		return rig_format("/dev/%s", name);
	close(fd);
	return name;
}

static const char *const writing[] = { "--threads 1", "--threads 2", "--threads 2 -z" };

TEST_LOOP(damage_output, a_full_disk_keeps_the_earlier_output, COUNT_OF(writing))
{
	record_long_loop();
	write_earlier_output();

	/* The limit would hit the message too, but not in a pipe. */
	struct outcome outcome =
		run_shell("(ulimit -f 1; '%s' -i perf.data -o results/out.data --itrace=i1i %s;"
			  " echo status $?) 2>&1 | cat",
			  traceinject_path(), writing[iteration]);

	assert_contains(outcome.out, "results/out.data: File too large");
	assert_contains(outcome.out, "status 1\n");
	assert_only_the_earlier_output_is_there();
}

TEST_LOOP(damage_output, a_full_device_is_an_error, COUNT_OF(writing))
{
	record_long_loop();

	struct outcome outcome = run_traceinject("-i perf.data -o %s --itrace=i1i %s",
						 memory_device("full", 7), writing[iteration]);

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "No space left on device");
}

TEST_LOOP(damage_output, a_closed_pipe_ends_the_run_as_it_ends_any_filter, COUNT_OF(writing))
{
	record_long_loop();

	struct feeder feeder = feeder_start(rig_format("--itrace=i1i %s", writing[iteration]));
	struct blob input = rig_read_file("perf.data");

	close(feeder.output);
	feeder.output = -1;
	/* The product may be gone before it has taken all. */
	ck_assert_int_gt(write(feeder.input, input.data, input.size), 0);
	ck_assert_int_eq(feeder_finish(&feeder), 128 + SIGPIPE);
	ck_assert_uint_eq(rig_read_file("errors").size, 0);
}

/* Returns with the product waiting for the end of its input. */
static struct feeder feed_recording(const char *options)
{
	struct feeder feeder = feeder_start(options);
	struct blob input = rig_read_file("perf.data");

	feeder_give(&feeder, input.data, input.size, 512);
	feeder_wait_until_taken(&feeder);
	return feeder;
}

static const int signals[] = { SIGTERM, SIGHUP, SIGKILL };

TEST_LOOP(damage_output, a_signal_keeps_the_earlier_output_and_leaves_no_summary, COUNT_OF(signals))
{
	record_long_loop();
	write_earlier_output();

	struct feeder feeder =
		feed_recording("--itrace=i1i -o results/out.data --summary results/summary.json");

	ck_assert_int_eq(kill(feeder.pid, signals[iteration]), 0);
	ck_assert_int_eq(feeder_finish(&feeder), 128 + signals[iteration]);
	assert_only_the_earlier_output_is_there();
}

static void press_ctrl_c_once(const struct feeder *feeder)
{
	ck_assert_int_eq(kill(feeder->pid, SIGINT), 0);
	must(run_shell(
		"for i in $(seq 600); do grep -q 'Ctrl-C again' errors && exit; sleep .1; done; false"));
}

TEST(damage_output, ctrl_c_ends_a_live_recording_and_keeps_all_of_it)
{
	loop_record((struct scene_options){ .pipe = true }, 4, 3);

	struct feeder feeder = feeder_start("--itrace=i1i -o out.data --summary summary.json");
	struct blob input = rig_read_file("perf.data");
	size_t last = 100;

	feeder_give(&feeder, input.data, input.size - last, 512);
	feeder_wait_until_taken(&feeder);
	press_ctrl_c_once(&feeder);
	feeder_give(&feeder, input.data + input.size - last, last, 512);
	ck_assert_int_eq(feeder_finish(&feeder), 0);
	ck_assert_str_eq(render_samples("out.data", "ip"), loop_addresses(12));
	assert_contains(summary_says(".notes"), "Ctrl-C ended the recording");
}

TEST(damage_output, a_second_ctrl_c_aborts)
{
	record_long_loop();
	write_earlier_output();

	struct feeder feeder = feed_recording("-o results/out.data --summary results/summary.json");
	struct blob nothing = { 0 };

	press_ctrl_c_once(&feeder);
	ck_assert_int_eq(kill(feeder.pid, SIGINT), 0);
	ck_assert(!feeder_receive(&feeder, &nothing));
	ck_assert_int_eq(feeder_finish(&feeder), 128 + SIGINT);
	assert_only_the_earlier_output_is_there();
}

TEST(damage_output, ctrl_c_aborts_when_the_pipe_brings_a_file)
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	write_earlier_output();

	struct feeder feeder = feed_recording("-o results/out.data");

	press_ctrl_c_once(&feeder);
	ck_assert_int_eq(feeder_finish(&feeder), 128 + SIGINT);
	assert_only_the_earlier_output_is_there();
}

TEST(damage_output, a_summary_that_cannot_be_written_keeps_the_earlier_output)
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	write_earlier_output();

	struct outcome outcome = run_traceinject("-i perf.data -o results/out.data --summary %s",
						 memory_device("full", 7));

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "No space left on device");
	assert_only_the_earlier_output_is_there();
}

/* The limit is 512 bytes, which any summary exceeds. */
TEST(damage_output, a_full_disk_keeps_the_earlier_summary)
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	write_earlier_output();
	assert_contains(
		run_shell("(ulimit -f 1; '%s' -i perf.data -o /dev/null --summary results/out.data;"
			  " echo status $?) 2>&1 | cat",
			  traceinject_path())
			.out,
		"File too large\nstatus 1\n");
	assert_only_the_earlier_output_is_there();
}

static const char *const onto_the_output[] = {
	"-o results/new.data --summary results/../results/new.data",
	"-o results/out.data --summary link",
	"--summary results/out.data >>results/out.data",
	"-o results/out.data --summary - >>results/out.data",
	"-o results --summary results/data",
};

TEST_LOOP(damage_output, the_summary_never_replaces_the_output, COUNT_OF(onto_the_output))
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	write_earlier_output();
	ck_assert_int_eq(symlink("results/out.data", "link"), 0);
	ck_assert_int_eq(run_traceinject("-i perf.data %s", onto_the_output[iteration]).status, 2);
	assert_only_the_earlier_output_is_there();
}

static const char *const parts[] = { "rec/data", "rec/data.0", "rec/kcore_dir/kallsyms",
				     "vmlinux" };

TEST_LOOP(damage_output, no_part_of_the_input_is_written, 2 * COUNT_OF(parts))
{
	const char *part = parts[iteration / 2];

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		rig_write_file(parts[i], "precious", 8);
	assert_contains(run_traceinject("-i rec -k vmlinux -o out.data %s %s",
					iteration % 2 ? "-o" : "--summary", part)
				.err,
			"this is the input");
	ck_assert_str_eq((const char *)rig_read_file(part).data, "precious");
}

TEST(damage_output, others_may_read_the_summary)
{
	umask(022);
	loop_record((struct scene_options){ 0 }, 1, 2);
	must(run_traceinject("-i perf.data -o out.data --summary summary.json"));
	ck_assert_uint_eq(mode_of("summary.json"), S_IFREG | 0644);
}

static const char *const streamed[] = { "--itrace=i1i", "--dump=flow" };

TEST_LOOP(damage_output, a_full_non_blocking_pipe_is_waited_for, COUNT_OF(streamed))
{
	const char *options = rig_format("-i perf.data %s", streamed[iteration]);
	struct blob got = { 0 };

	record_long_loop();
	must(run_traceinject("%s >expected", options));

	struct blob expected = rig_read_file("expected");
	struct feeder feeder = feeder_start_non_blocking(options);

	ck_assert_uint_gt(expected.size, 1 << 18);
	usleep(300000);
	while (feeder_receive(&feeder, &got))
		continue;
	ck_assert_int_eq(feeder_finish(&feeder), 0);
	ck_assert_uint_eq(got.size, expected.size);
	ck_assert_mem_eq(got.data, expected.data, expected.size);
	blob_free(&got);
}

TEST(damage_output, records_that_cannot_wait_on_disk_name_the_remedy)
{
	struct scene *scene = scene_new((struct scene_options){ .record_times = true });

	loop_start(scene);
	for (unsigned i = 0; i < 50000; i++)
		capture_switch(scene->capture, scene->now, SWITCHED_IN);
	loop_run(scene, 2);
	scene_finish(scene);

	struct outcome outcome =
		run_shell("TMPDIR=absent '%s' -i perf.data -o out.data", traceinject_path());

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "absent: No such file or directory; set TMPDIR");
}

TEST(damage_output, a_piped_file_that_cannot_wait_on_disk_names_the_remedy)
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	assert_contains(
		run_shell("cat perf.data | TMPDIR=absent '%s' -o out.data", traceinject_path()).err,
		"absent: No such file or directory; set TMPDIR");
}

TEST(damage_output, bad_input_keeps_the_earlier_output)
{
	record_long_loop();
	write_earlier_output();
	must(run_shell("head -c 8 /dev/zero >>perf.data"));
	ck_assert_int_eq(run_traceinject("-i perf.data -o results/out.data --itrace=i1i").status,
			 1);
	assert_only_the_earlier_output_is_there();
}

static const char *const onto_the_input[] = {
	"-i perf.data -o perf.data",
	"-i perf.data -o ./symbolic",
	"-i hard -o perf.data",
	"-o perf.data <perf.data",
	"-i perf.data >>perf.data",
	"-f -i perf.data -o perf.data",
	"-i perf.data -o out.data --summary perf.data",
};

TEST_LOOP(damage_output, the_input_is_never_written, COUNT_OF(onto_the_input))
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	must(run_shell("cp perf.data original && ln perf.data hard && ln -s perf.data symbolic"));

	struct outcome outcome = run_traceinject("%s", onto_the_input[iteration]);

	ck_assert_msg(outcome.status == 1 || outcome.status == 2, "status %d", outcome.status);
	assert_contains(outcome.err, "input");
	must(run_shell("cmp original perf.data >&2"));
}

TEST(damage_output, the_null_device_is_written_and_stays)
{
	const char *null = memory_device("null", 3);

	loop_record((struct scene_options){ 0 }, 1, 2);
	must(run_traceinject("-i perf.data -o %s --summary summary.json", null));
	ck_assert(S_ISCHR(mode_of(null)));
	ck_assert_str_eq(summary_says(".samples.total"), "4");
}

TEST(damage_output, a_fifo_is_written_and_stays)
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	ck_assert_int_eq(mkfifo("fifo", 0600), 0);
	must(run_shell("cat fifo >out.data & '%s' -i perf.data -o fifo && wait",
		       traceinject_path()));
	ck_assert(S_ISFIFO(mode_of("fifo")));
	ck_assert_str_eq(script_of("out.data", "-F ip"), loop_addresses(2));
}

TEST(damage_output, a_symbolic_link_is_followed_and_stays)
{
	loop_record((struct scene_options){ 0 }, 1, 2);
	write_earlier_output();
	ck_assert_int_eq(symlink("results/out.data", "out.data"), 0);
	must(convert_by(0, "perf.data", ""));
	ck_assert(S_ISLNK(mode_of("out.data")));
	ck_assert_str_eq(render_samples("results/out.data", "ip"), loop_addresses(2));
}

TEST_LOOP(damage_output, only_its_owner_may_read_the_output, 2)
{
	umask(0);
	loop_record((struct scene_options){ 0 }, 1, 2);
	if (iteration)
		write_earlier_output();
	must(run_shell("mkdir -p results"));
	must(run_traceinject("-i perf.data -o results/out.data"));
	ck_assert_uint_eq(mode_of("results/out.data"), S_IFREG | 0600);
	ck_assert_str_eq(must(run_shell("ls -A results")).out, "out.data\n");
}

TEST(damage_output, a_folder_that_does_not_exist_is_named)
{
	loop_record((struct scene_options){ 0 }, 1, 2);

	struct outcome outcome = run_traceinject("-i perf.data -o nowhere/out.data");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "nowhere/out.data: No such file or directory");
}
