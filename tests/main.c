/*
 * Runs every test that registered itself through tests/rig/test.h. Check runs one test at a time,
 * so each gets a Check of its own, in a job whose output is held until it ends.
 */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/rig/test.h"

enum {
	TIMEOUT_SECONDS = 300,
	MAX_MESSAGE_BYTES = 1 << 16,
	MAX_OPEN_FOLDERS = 16
};

/* One iteration of a test. */
struct job {
	const struct test *test;
	int iteration;
	pid_t process; /* 0 unless it is running */
	int output;
	double started;
};

struct jobs {
	struct job *items;
	size_t count;
	int passed, failed, skipped;
};

static struct test *tests;
static struct test **tests_end = &tests;
static const char *scratch_root;
static const char *scratch;

void test_register(struct test *test)
{
	*tests_end = test;
	tests_end = &test->next;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	remove(path);
	return 0;
}

static void remove_tree(const char *path)
{
	nftw(path, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static const char *make_folder_in(const char *parent)
{
	char *path = rig_format("%s/traceinject-XXXXXX", parent);

	if (!mkdtemp(path))
		rig_fail("cannot make a folder in %s", parent);
	return rig_absolute(path);
}

static void fail_test(const char *message)
{
	ck_abort_msg("%s", message);
}

static void enter_scratch(void)
{
	rig_failure_hook = fail_test;
	scratch = make_folder_in(scratch_root);
	if (chdir(scratch) || setenv("HOME", scratch, 1))
		rig_fail("cannot enter %s", scratch);
}

static void leave_scratch(void)
{
	if (!chdir("/") && !getenv("TRACEINJECT_KEEP"))
		remove_tree(scratch);
}

/* Tests change folder, so a relative path would stop working. */
static void make_variable_absolute(const char *name)
{
	const char *path = getenv(name);

	if (path && !access(path, F_OK))
		setenv(name, rig_absolute(path), 1);
}

static void prepare_environment(void)
{
	const char *temporary = getenv("TMPDIR");

	make_variable_absolute("TRACEINJECT");
	make_variable_absolute("TRACEINJECT_CORPUS");
	unsetenv("DEBUGINFOD_URLS");
	unsetenv("PERF_BUILDID_DIR");
	scratch_root = make_folder_in(temporary ? temporary : "/tmp");
	rig_shared_folder = make_folder_in(scratch_root);
}

/* Whether the variable is unset, or has the name among its words. */
static bool is_selected(const char *variable, const char *name)
{
	const char *words = getenv(variable);

	return !words || strstr(rig_format(" %s ", words), rig_format(" %s ", name));
}

/* Returns what the test lacks on this machine, or NULL. */
static const char *unmet_need(const struct test *test)
{
	if (test->needs_corpus && !corpus_is_present())
		return "the corpus (set TRACEINJECT_CORPUS)";
	if (test->needs_program && !program_is_installed(test->needs_program))
		return test->needs_program;
	return test->lacks ? test->lacks() : NULL;
}

static void list_jobs(struct jobs *jobs)
{
	for (const struct test *test = tests; test; test = test->next) {
		if (!is_selected("CK_RUN_SUITE", test->suite) ||
		    !is_selected("CK_RUN_CASE", test->check.name))
			continue;

		const char *need = unmet_need(test);
		int iterations = test->iterations ? test->iterations : 1;

		if (need) {
			printf("skipped %s:%s: needs %s\n", test->suite, test->check.name, need);
			jobs->skipped += iterations;
			continue;
		}
		for (int i = 0; i < iterations; i++)
			*RIG_APPEND(jobs->items, jobs->count) =
				(struct job){ .test = test, .iteration = i };
	}
}

static bool passes(const struct job *job)
{
	Suite *suite = suite_create(job->test->suite);
	TCase *single = tcase_create(job->test->check.name);
	SRunner *runner = rig_keep(srunner_create(suite));

	check_set_max_msg_size(MAX_MESSAGE_BYTES);
	tcase_set_timeout(single, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(single, enter_scratch, leave_scratch);
	tcase_add_loop_test(single, &job->test->check, job->iteration, job->iteration + 1);
	suite_add_tcase(suite, single);
	/* Naming them keeps Check from taking the variables' lists of words for names. */
	srunner_run(runner, job->test->suite, job->test->check.name, CK_SILENT);
	if (!srunner_ntests_failed(runner))
		return srunner_ntests_run(runner) == 1;

	TestResult *failure = srunner_failures(runner)[0];

	printf("%s:%d: %s%s\n", tr_lfile(failure), tr_lno(failure),
	       tr_rtype(failure) == CK_ERROR ? "after this point: " : "", tr_msg(failure));
	return false;
}

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static _Noreturn void become_job(const struct jobs *jobs, const struct job *job)
{
	if (dup2(job->output, STDOUT_FILENO) < 0 || dup2(job->output, STDERR_FILENO) < 0)
		_exit(EXIT_FAILURE);
	/* Some tests count on few descriptors being open. */
	for (const struct job *other = jobs->items; other <= job; other++)
		if (other->process || other == job)
			close(other->output);

	bool passed = passes(job);

	fflush(stdout);
	_exit(passed ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void start_job(const struct jobs *jobs, struct job *job)
{
	job->started = seconds_now();
	job->output = memfd_create("output", 0);
	fflush(stdout);
	/* Several processes may write at once. */
	if (job->output < 0 || fcntl(job->output, F_SETFL, O_APPEND) || (job->process = fork()) < 0)
		rig_fail("cannot start a test: %s", strerror(errno));
	if (!job->process)
		become_job(jobs, job);
}

static const char *name_of(const struct job *job)
{
	const char *name = rig_format("%s:%s", job->test->suite, job->test->check.name);

	return job->test->iterations > 1 ? rig_format("%s:%d", name, job->iteration) : name;
}

static void report_job(const struct job *job, int status, const struct rusage *usage)
{
	if (status)
		printf("\nFAILED %s\n", name_of(job));
	fputs(rig_take_text(job->output), stdout);
	if (WIFSIGNALED(status))
		printf("its runner ended: %s\n", strsignal(WTERMSIG(status)));
	if (getenv("TRACEINJECT_TIMES"))
		printf("%7.3f s, %7.3f s of CPU: %s\n", seconds_now() - job->started,
		       seconds_of(usage->ru_utime) + seconds_of(usage->ru_stime), name_of(job));
}

static struct job *job_of(const struct jobs *jobs, pid_t process)
{
	for (size_t i = 0; i < jobs->count; i++)
		if (jobs->items[i].process == process)
			return &jobs->items[i];
	return NULL;
}

static void finish_any_job(struct jobs *jobs)
{
	struct job *job;
	struct rusage usage;
	int status;

	/* As a container's first process, it is also handed what the tests leave running. */
	do {
		pid_t process = wait4(-1, &status, 0, &usage);

		if (process < 0)
			rig_fail("cannot wait for a test: %s", strerror(errno));
		job = job_of(jobs, process);
	} while (!job);
	job->process = 0;
	jobs->passed += !status;
	jobs->failed += !!status;
	report_job(job, status, &usage);
}

static long jobs_at_once(void)
{
	const char *text = getenv("JOBS");
	char *end = NULL;
	long count = text ? strtol(text, &end, 10) : 1;

	if (count < 1 || (end && *end))
		rig_fail("JOBS must be a number above 0, not '%s'", text);
	return count;
}

static void run_jobs(struct jobs *jobs, long at_once)
{
	size_t started = 0;

	for (long running = 0; running || started < jobs->count;) {
		if (running < at_once && started < jobs->count) {
			start_job(jobs, &jobs->items[started++]);
			running++;
		} else {
			finish_any_job(jobs);
			running--;
		}
	}
}

int main(void)
{
	static struct jobs jobs;
	long at_once = jobs_at_once();

	prepare_environment();
	list_jobs(&jobs);
	run_jobs(&jobs, at_once);
	remove_tree(getenv("TRACEINJECT_KEEP") ? rig_shared_folder : scratch_root);
	if (getenv("TRACEINJECT_KEEP") && rmdir(scratch_root))
		printf("the tests' files are in %s\n", scratch_root);
	printf("%d passed, %d failed, %d skipped\n", jobs.passed, jobs.failed, jobs.skipped);
	return jobs.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
