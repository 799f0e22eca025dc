/* The summaries of a run over many recordings. Both take a struct archive. */
#ifndef INJECT_ARCHIVE_SUMMARY_H
#define INJECT_ARCHIVE_SUMMARY_H

#include <stdio.h>

void archive_print_text(const void *subject, FILE *out);
void archive_print_json(const void *subject, FILE *out);

#endif
