/* The summary for scripts. docs/summary.md is its contract. */
#ifndef INJECT_SUMMARY_JSON_H
#define INJECT_SUMMARY_JSON_H

#include <stdio.h>

#include "base/json.h"
#include "inject/summary/report.h"

/* The subject is a struct report. */
void summary_print_json(const void *subject, FILE *out);

/* Its parts, for the summary of many recordings. The details end with the scope's notes. */
void summary_begin_json(struct json *json, const struct settings *settings);
void summary_put_details(struct json *json, const struct report *report);
void summary_put_notes(struct json *json);
void summary_end_json(struct json *json);

#endif
