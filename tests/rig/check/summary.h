/*
 * Reads summary.json by jq filters. The strings are never freed. A filter that is only a path, such
 * as ".missing_code[0].reason", costs next to nothing; any other starts jq.
 */
#ifndef TESTS_RIG_CHECK_SUMMARY_H
#define TESTS_RIG_CHECK_SUMMARY_H

#include <stdint.h>

/* What the filter makes of it, on one line and with strings unquoted. */
const char *summary_says(const char *filter);
/* Converts perf.data to out.data and summary.json, which must succeed; then summary_says(). */
const char *summary_after(const char *options, const char *filter);
/* The filter's values, joined with ", ". */
const char *summary_value(const char *filter);
uint64_t summary_number(const char *filter);
/* The gaps that lost something: "overflow=1, bad_trace=2". */
const char *summary_losses(void);

#endif
