/* The file that --binary names. */
#ifndef INJECT_OUTPUT_NAMED_BINARY_H
#define INJECT_OUTPUT_NAMED_BINARY_H

#include "inject/code/file.h"
#include "inject/output/aggregate.h"

/* Sets `named` to NULL without that option. Free it whether or not this succeeds. */
MUST_CHECK int named_binary_open(const struct settings *settings, struct image **named);

/* Whether a file that ran is that one. */
bool named_binary_is(const struct image *named, const struct code_file *ran);

/* As aggregate_report_empty(), for a table that has no rows. */
MUST_CHECK int named_binary_report_empty(const struct aggregate *aggregate);

#endif
