/*
 * Declares tests. A test registers itself, and runs in a process of its own, in an empty
 * temporary folder that is also its HOME. Others run at the same time.
 *
 *	TEST(branches, names_both_ends) { ... }
 *	TEST_LOOP(branches, in_every_encoding, COUNT_OF(cases)) { ... cases[iteration] ... }
 *	TEST_WITH(corpus, counts_cc1, .needs_corpus = true) { ... }
 *
 * CK_RUN_SUITE and CK_RUN_CASE select tests by the first and the second name; each is a list of
 * words. JOBS says how many run at once (1). TRACEINJECT_KEEP=1 keeps the folders, and
 * TRACEINJECT_TIMES=1 prints what each test took.
 *
 * A ck_assert that passes costs a system call: in long loops, use `if` and ck_abort_msg().
 */
#ifndef TESTS_RIG_TEST_H
#define TESTS_RIG_TEST_H

#include <check.h>
#include <stdbool.h>
#include <string.h>

#include "tests/rig/command.h"
#include "tests/rig/util.h"

struct test {
	/* Options of TEST_WITH. A test whose need is not met is reported as skipped. */
	int iterations;
	bool needs_corpus;
	const char *needs_program;  /* looked up in PATH */
	const char *(*lacks)(void); /* any other need: returns what is absent, or NULL */

	const char *suite;
	TTest check;
	struct test *next;
};

void test_register(struct test *test);

#define TEST_WITH(group, name, ...)                                                            \
	static void test_##group##_##name(int iteration);                                      \
	__attribute__((constructor)) static void register_##group##_##name(void)               \
	{                                                                                      \
		static struct test test = { .suite = #group,                                   \
					    .check = { #name, test_##group##_##name, __FILE__, \
						       __LINE__ },                             \
					    __VA_ARGS__ };                                     \
		test_register(&test);                                                          \
	}                                                                                      \
	static void test_##group##_##name(__attribute__((unused)) int iteration)

#define TEST_LOOP(group, name, count) TEST_WITH(group, name, .iterations = (count))
#define TEST(group, name) TEST_LOOP(group, name, 1)

#define assert_contains(text, part)                                                       \
	do {                                                                              \
		const char *whole_ = (text);                                              \
		const char *part_ = (part);                                               \
		ck_assert_msg(strstr(whole_, part_), "no \"%s\" in:\n%s", part_, whole_); \
	} while (0)

#endif
