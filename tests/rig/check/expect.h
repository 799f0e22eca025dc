/* Reads the JSON summary, and compares long texts. The strings are never freed. */
#ifndef TESTS_RIG_CHECK_EXPECT_H
#define TESTS_RIG_CHECK_EXPECT_H

#include "tests/rig/util.h"

/* What a jq filter makes of summary.json, on one line and with strings unquoted. */
const char *summary_says(const char *filter);
/* Converts perf.data to out.data and summary.json, which must succeed; then summary_says(). */
const char *summary_after(const char *options, const char *filter);

size_t count_lines(const char *text);
/* For samples whose order in the file is free, such as those of different CPUs. */
const char *sort_lines(const char *text);
/* Fails at the first line that differs, or if there are no lines. */
void expect_lines(const char *actual, const char *expected);

/* Converts out.data again with these options. That must change no sample. */
void expect_second_run_changes_nothing(const char *options);

#endif
