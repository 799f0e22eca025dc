/* The summary for people: can this profile be trusted? */
#ifndef INJECT_SUMMARY_TEXT_H
#define INJECT_SUMMARY_TEXT_H

#include <stdio.h>

#include "inject/summary/report.h"

void summary_print_text(const void *subject, FILE *out);

/* Only the missing files, for a run that failed. */
void summary_print_missing(const void *subject, FILE *out);

#endif
