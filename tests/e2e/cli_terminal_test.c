/* What differs between a terminal and a log. script(1) provides the terminal. */
#include "tests/e2e/cli_captures.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/test.h"

/* Returns all that the terminal showed, with plain line ends. */
static struct outcome on_terminal(const char *line)
{
	const char *script = rig_format("stty -onlcr cols 100\n%s\n", line);

	rig_write_text("line.sh", script);
	return run_shell("SHELL=/bin/sh TERM=xterm script -qec 'sh line.sh' /dev/null");
}

static const char *const to_standard_output[] = { "", "-o -", "--format=pprof" };

TEST_WITH(cli_terminal, gets_no_binary, .iterations = COUNT_OF(to_standard_output),
	  .needs_program = "script")
{
	record_etm_loop();

	struct outcome outcome = on_terminal(rig_format("'%s' -i perf.data %s", traceinject_path(),
							to_standard_output[iteration]));

	ck_assert_int_eq(outcome.status, 2);
	assert_contains(outcome.out, "terminal");
	assert_contains(outcome.out, "-o");
	ck_assert_ptr_null(strstr(outcome.out, "PERFILE2"));
}

TEST_WITH(cli_terminal, is_not_read_as_a_recording, .needs_program = "script")
{
	struct outcome outcome = on_terminal(rig_format("'%s' -o out.data", traceinject_path()));

	ck_assert_int_eq(outcome.status, 2);
	assert_contains(outcome.out, "-i");
}

TEST_WITH(cli_terminal, gets_a_dump, .needs_program = "script")
{
	record_etm_loop();
	assert_contains(
		must(on_terminal(rig_format("'%s' -i perf.data --dump=flow", traceinject_path())))
			.out,
		"4a1000");
}

/* A shell line that converts the parts of a recording, which arrive over two seconds or more. */
static const char *slow_conversion(const char *options)
{
	return rig_format("for part in part.*; do cat $part; sleep 0.1; done | '%s' --itrace=a %s",
			  traceinject_path(), options);
}

TEST_WITH(cli_terminal, shows_progress_which_a_log_does_not, .needs_program = "script")
{
	struct run_spe_options options = { .spe.scene = SPE_PER_CPU(1),
					   .records = 1 << 16,
					   .turn_records = 500 };

	options.spe.scene.pipe = true;
	run_to_spe(run_program("loops", "1"), options);
	must(run_shell("split -n 20 perf.data part."));

	/* The two runs wait at the same time. */
	const char *both = rig_format("%s &\n%s\nwait", slow_conversion("-o logged.data 2>log.txt"),
				      slow_conversion("-o out.data"));
	const char *shown = must(on_terminal(both)).out;
	const char *log = (const char *)rig_read_file("log.txt").data;

	assert_contains(shown, "\r");
	assert_contains(shown, "B/s");
	assert_contains(strrchr(shown, '\r'), "-i out.data");
	assert_contains(log, "-i logged.data");
	ck_assert_ptr_null(strpbrk(log, "\r\033"));
}

static const char *const piped[] = {
	"--itrace=i1i",
	"--itrace=i1i -o /dev/stdout",
	"--itrace=i1i --threads 3 -z",
	"--format=llvm --binary app",
	"--format=folded",
	"--format=functions",
	"--format=timeline",
	"--dump=flow",
	"--dump=packets",
	"--help",
};

/* Its standard output is a pipe that nobody reads any more. */
static struct outcome into_closed_pipe(const char *sigpipe, const char *options)
{
	record_etm_loop();
	return run_shell(
		"mkfifo closed; "
		"{ cat closed; env --%s-signal=PIPE '%s' -i perf.data %s; echo $? >status; } | "
		"{ exec <&-; : >closed; }; cat status",
		sigpipe, traceinject_path(), options);
}

TEST_LOOP(cli_terminal, a_reader_that_leaves_ends_the_run_quietly, COUNT_OF(piped))
{
	struct outcome outcome = into_closed_pipe("default", piped[iteration]);

	ck_assert_str_eq(outcome.err, "");
	ck_assert_str_eq(outcome.out, "141\n");
}

TEST(cli_terminal, a_caller_that_ignores_sigpipe_is_told_of_the_closed_pipe)
{
	struct outcome outcome = into_closed_pipe("ignore", "--format=folded");

	assert_contains(outcome.err, "Broken pipe");
	ck_assert_str_eq(outcome.out, "1\n");
}

TEST(cli_terminal, a_summary_that_nobody_reads_does_not_cost_the_output)
{
	struct outcome outcome = into_closed_pipe("default", "-q -o out.data --summary -");

	ck_assert_str_eq(outcome.err, "");
	ck_assert_str_eq(outcome.out, "0\n");
	ck_assert_str_eq(render_samples("out.data", "ip"), LOOP_SAMPLES);
}
