/* The summary for scripts. docs/summary.md is its contract. */
#ifndef INJECT_SUMMARY_JSON_H
#define INJECT_SUMMARY_JSON_H

#include <stdio.h>

#include "inject/summary/report.h"

void summary_print_json(const struct report *report, FILE *out);

#endif
