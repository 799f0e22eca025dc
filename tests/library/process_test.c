/* A conversion shares its process: with other conversions, and with the caller who may end it. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "tests/library/convert.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/write/loop_recording.h"

/* At i1i the output has some megabytes. */
static void record_long_loop(void)
{
	loop_record((struct scene_options){ .pipe = true }, 16, 4000);
}

struct job {
	struct ti_conversion *conversion;
	pthread_t thread;
	struct job *partner;
	pthread_barrier_t *started;
	uint64_t done, total, calls;
	bool ran_backwards;
};

static void *run_job(void *job)
{
	ti_conversion_run(((struct job *)job)->conversion);
	return NULL;
}

static void start_job(struct job *job, struct ti_settings settings)
{
	settings.context = job;
	job->conversion = conversion_of(settings);
	ck_assert_int_eq(pthread_create(&job->thread, NULL, run_job, job), 0);
}

/* Both start together. The one with a partner then waits, with its output open, for its end. */
static int keep_in_step(void *context, uint64_t done, uint64_t total)
{
	struct job *job = context;

	if (!job->calls++)
		pthread_barrier_wait(job->started);
	if (job->partner && done > total / 2) {
		pthread_join(job->partner->thread, NULL);
		job->partner = NULL;
	}
	return 0;
}

static const char *notes_of(const struct ti_conversion *conversion)
{
	struct blob notes = { 0 };

	for (size_t i = 0; ti_conversion_note(conversion, i); i++)
		blob_printf(&notes, "%s\n", ti_conversion_note(conversion, i));
	return blob_to_text(&notes);
}

TEST_LOOP(library_process, a_failure_leaves_another_conversion_untouched, 2)
{
	struct ti_settings settings = { FILES, .summary = "summary.json", .itrace = "i1iM",
					.threads = 3,
					.decoder =
						iteration ? TI_DECODER_OPENCSD : TI_DECODER_AUTO };
	struct ti_settings failing = settings;
	struct ti_conversion *alone = conversion_of(settings);
	pthread_barrier_t started;
	struct job bad = { .started = &started }, good = { .started = &started, .partner = &bad };

	record_long_loop();
	expect_success(alone);
	must(run_shell("mv out.data alone.data && mv summary.json alone.json &&"
		       " (cat perf.data; head -c 8 /dev/zero) >bad.data"));

	pthread_barrier_init(&started, NULL, 2);
	settings.on_progress = failing.on_progress = keep_in_step;
	failing.input = "bad.data";
	failing.output = "bad.out";
	failing.summary = "bad.json";
	failing.itrace = "i1it";
	failing.strip = true;
	start_job(&bad, failing);
	start_job(&good, settings);
	pthread_join(good.thread, NULL);

	ck_assert_ptr_null(good.partner);
	expect_success(good.conversion);
	must(run_shell("cmp alone.data out.data && cmp alone.json summary.json"));
	assert_contains(notes_of(alone), "--itrace=M");
	ck_assert_str_eq(notes_of(good.conversion), notes_of(alone));
	ck_assert_ptr_null(strstr(notes_of(bad.conversion), "--itrace=M"));
	expect_failure(bad.conversion, TI_ERROR_INPUT, "bad.data");
	ck_assert_str_eq(
		must(run_shell("ls -A | xargs")).out,
		"alone.data alone.json app bad.data bad.json out.data perf.data summary.json\n");
	ti_conversion_free(good.conversion);
	ti_conversion_free(alone);
	pthread_barrier_destroy(&started);
}

TEST(library_process, many_conversions_at_once_give_the_same_bytes)
{
	struct job jobs[8] = { 0 };

	record_long_loop();
	for (size_t i = 0; i < COUNT_OF(jobs); i++)
		start_job(&jobs[i], (struct ti_settings){ .input = "perf.data",
							  .output = rig_format("%zu.data", i),
							  .itrace = "i100il8",
							  .threads = 1 + i % 3,
							  .decoder = i % 2 ? TI_DECODER_OPENCSD
									   : TI_DECODER_AUTO });
	for (size_t i = 0; i < COUNT_OF(jobs); i++) {
		pthread_join(jobs[i].thread, NULL);
		expect_success(jobs[i].conversion);
		must(run_shell("cmp 0.data %zu.data", i));
		ti_conversion_free(jobs[i].conversion);
	}
}

static int watch_progress(void *context, uint64_t done, uint64_t total)
{
	struct job *job = context;

	job->ran_backwards |= done < job->done;
	job->done = done;
	job->total = total;
	job->calls++;
	return 0;
}

TEST(library_process, progress_rises_to_the_size_of_the_input)
{
	struct job job = { 0 };

	record_long_loop();
	convert((struct ti_settings){ FILES, .threads = 3, .on_progress = watch_progress,
				      .context = &job });
	ck_assert_uint_gt(job.calls, 2);
	ck_assert(!job.ran_backwards);
	ck_assert_uint_eq(job.total, rig_read_file("perf.data").size);
	ck_assert_uint_eq(job.done, job.total);
}

static void write_earlier_output(void)
{
	rig_write_file("out.data", "earlier", 7);
}

static void expect_cancelled(struct ti_conversion *conversion)
{
	expect_failure(conversion, TI_ERROR_CANCELLED, "cancelled");
	ck_assert_str_eq(must(run_shell("cat out.data; ls -A")).out,
			 "earlierapp\nout.data\nperf.data\n");
}

TEST(library_process, a_cancel_before_the_run_counts)
{
	struct ti_conversion *conversion = conversion_of((struct ti_settings){ FILES });

	record_long_loop();
	write_earlier_output();
	ti_conversion_cancel(conversion);
	expect_cancelled(conversion);
}

static int refuse_to_go_on(void *context, uint64_t done, uint64_t total)
{
	const struct job *job = context;

	return done >= total / 100 * job->done;
}

static int call_cancel(void *context, uint64_t done, uint64_t total)
{
	if (refuse_to_go_on(context, done, total))
		ti_conversion_cancel(((struct job *)context)->conversion);
	return 0;
}

/* At the start, halfway and at the end; by either means; on one thread and on three. */
TEST_LOOP(library_process, a_cancel_keeps_the_earlier_output, 3 * 2 * 2)
{
	struct job job = { .done = 50 * (iteration % 3) };

	record_long_loop();
	write_earlier_output();
	job.conversion = conversion_of((struct ti_settings){
		FILES, .itrace = "i1i", .threads = iteration / 6 ? 3 : 1,
		.on_progress = iteration / 3 % 2 ? call_cancel : refuse_to_go_on,
		.context = &job });
	expect_cancelled(job.conversion);
}

/* Before the header has come, and after some records have. */
TEST_LOOP(library_process, a_cancel_ends_the_wait_for_a_silent_pipe, 2)
{
	struct job job = { 0 };
	int ends[2];

	loop_record((struct scene_options){ .pipe = true }, 2, 3);
	write_earlier_output();

	struct blob input = rig_read_file("perf.data");
	ssize_t size = iteration ? (ssize_t)input.size : 0;

	ck_assert_int_eq(pipe(ends), 0);
	ck_assert_int_eq(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
	ck_assert_int_eq(write(ends[1], input.data, size), size);
	start_job(&job, (struct ti_settings){ .output = "out.data", .threads = 2 });
	usleep(200000); /* it is cancelled either way, but by now it is likely to be waiting */
	ti_conversion_cancel(job.conversion);
	pthread_join(job.thread, NULL);
	expect_cancelled(job.conversion);
}

TEST_LOOP(library_process, a_closed_pipe_is_an_error_and_no_signal, 2)
{
	int ends[2], saved = dup(STDOUT_FILENO);
	sigset_t blocked;
	struct ti_conversion *conversion = conversion_of((struct ti_settings){
		.input = "perf.data", .output = "-", .threads = 1 + iteration });

	record_long_loop();
	signal(SIGPIPE, SIG_DFL);
	ck_assert_int_eq(pipe(ends), 0);
	close(ends[0]);
	dup2(ends[1], STDOUT_FILENO);
	ti_conversion_run(conversion);
	dup2(saved, STDOUT_FILENO);
	expect_failure(conversion, TI_ERROR_OUTPUT, "Broken pipe");
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	ck_assert(!sigismember(&blocked, SIGPIPE));
}

enum {
	STATUS_OF_HOOK = 42
};

static bool draft_exists(void)
{
	return strstr(run_shell("ls -A").out, ".traceinject-");
}

static int abandon_and_exit(void *context, uint64_t done, uint64_t total)
{
	(void)total;
	if (!done || !draft_exists())
		return 0;
	ti_conversion_abandon(((struct job *)context)->conversion);
	_exit(STATUS_OF_HOOK);
}

static int run_out_of_memory(void *context, uint64_t done, uint64_t total)
{
	(void)context;
	(void)total;
	if (done && draft_exists())
		give_up("out of memory");
	return 0;
}

static void exit_on_fatal(void *context, const char *message)
{
	(void)context;
	_exit(strcmp(message, "out of memory") ? 1 : STATUS_OF_HOOK);
}

/* The output of a recording with a kcore is a folder, which has a name while it is unfinished. */
TEST_LOOP(library_process, ending_the_process_from_a_hook_leaves_no_files, 2)
{
	struct job job = { 0 };
	int status;

	loop_record((struct scene_options){ 0 }, 2, 3);
	must(run_shell("mkdir -p rec/kcore_dir && mv perf.data rec/data"));
	if (!fork()) {
		job.conversion = conversion_of((struct ti_settings){
			.input = "rec",
			.output = "out",
			.threads = 1,
			.context = &job,
			.on_progress = iteration ? run_out_of_memory : abandon_and_exit,
			.on_fatal = exit_on_fatal });
		_exit(ti_conversion_run(job.conversion));
	}
	ck_assert_int_gt(wait(&status), 0);
	ck_assert_int_eq(status, W_EXITCODE(STATUS_OF_HOOK, 0));
	ck_assert_str_eq(must(run_shell("ls -A")).out, "app\nrec\n");
}
