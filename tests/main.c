/* Runs every test that registered itself through tests/rig/test.h. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/rig/test.h"

enum {
	TIMEOUT_SECONDS = 300,
	MAX_MESSAGE_BYTES = 1 << 16,
	MAX_OPEN_FOLDERS = 16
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
}

static bool matches_variable(const char *variable, const char *name)
{
	const char *wanted = getenv(variable);

	return !wanted || !strcmp(wanted, name);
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

static int iterations(const struct test *test)
{
	return test->iterations ? test->iterations : 1;
}

static Suite *suite_of(SRunner *runner, struct test *test)
{
	for (const struct test *other = tests; other != test; other = other->next)
		if (other->check_suite && !strcmp(other->suite, test->suite))
			return other->check_suite;
	test->check_suite = suite_create(test->suite);
	srunner_add_suite(runner, test->check_suite);
	return test->check_suite;
}

static void add_test(SRunner *runner, struct test *test)
{
	TCase *single = tcase_create(test->check.name);

	tcase_set_timeout(single, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(single, enter_scratch, leave_scratch);
	tcase_add_loop_test(single, &test->check, 0, iterations(test));
	suite_add_tcase(suite_of(runner, test), single);
}

/* Returns the number of tests skipped. */
static int add_selected_tests(SRunner *runner)
{
	int skipped = 0;

	for (struct test *test = tests; test; test = test->next) {
		if (!matches_variable("CK_RUN_SUITE", test->suite) ||
		    !matches_variable("CK_RUN_CASE", test->check.name))
			continue;

		const char *need = unmet_need(test);

		if (need) {
			printf("skipped %s:%s: needs %s\n", test->suite, test->check.name, need);
			skipped += iterations(test);
		} else {
			add_test(runner, test);
		}
	}
	return skipped;
}

int main(void)
{
	SRunner *runner = srunner_create(NULL);

	prepare_environment();
	check_set_max_msg_size(MAX_MESSAGE_BYTES);

	int skipped = add_selected_tests(runner);

	fflush(stdout);
	srunner_run_all(runner, CK_ENV);

	int failed = srunner_ntests_failed(runner);
	int passed = srunner_ntests_run(runner) - failed;

	srunner_free(runner);
	if (getenv("TRACEINJECT_KEEP"))
		printf("the tests' files are in %s\n", scratch_root);
	else
		remove_tree(scratch_root);
	printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
