/* The output appears whole or not at all, and nothing else is harmed. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "tests/rig/expect.h"
#include "tests/rig/feeder.h"
#include "tests/rig/loop_recording.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"

/* At --itrace=i1i the output has some megabytes, more than a pipe or a batch holds. */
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

TEST_LOOP(damage_output, a_closed_pipe_is_an_error, COUNT_OF(writing))
{
	record_long_loop();

	struct feeder feeder = feeder_start(rig_format("--itrace=i1i %s", writing[iteration]));
	struct blob input = rig_read_file("perf.data");

	close(feeder.output);
	feeder.output = -1;
	/* The product may be gone before it has taken all. */
	ck_assert_int_gt(write(feeder.input, input.data, input.size), 0);
	ck_assert_int_eq(feeder_finish(&feeder), 1);
	assert_contains((const char *)rig_read_file("errors").data, "Broken pipe");
}

static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGKILL };

TEST_LOOP(damage_output, a_signal_keeps_the_earlier_output, COUNT_OF(signals))
{
	record_long_loop();
	write_earlier_output();

	struct feeder feeder = feeder_start("--itrace=i1i -o results/out.data");
	struct blob input = rig_read_file("perf.data");

	feeder_give(&feeder, input.data, input.size, 512);
	feeder_wait_until_taken(&feeder);
	ck_assert_int_eq(kill(feeder.pid, signals[iteration]), 0);
	ck_assert_int_eq(feeder_finish(&feeder), 128 + signals[iteration]);
	assert_only_the_earlier_output_is_there();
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
