/* Compares long texts, and brings in the reading of the summary. The strings are never freed. */
#ifndef TESTS_RIG_CHECK_EXPECT_H
#define TESTS_RIG_CHECK_EXPECT_H

#include "tests/rig/check/summary.h"
#include "tests/rig/util.h"

size_t count_lines(const char *text);
/* For samples whose order in the file is free, such as those of different CPUs. */
const char *sort_lines(const char *text);
/* Fails at the first line that differs, or if there are no lines. */
void expect_lines(const char *actual, const char *expected);

/* Converts out.data again with these options. That must change no sample. */
void expect_second_run_changes_nothing(const char *options);

#endif
