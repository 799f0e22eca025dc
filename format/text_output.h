/* A text file, or a stream, that is written with stdio and appears whole or not at all. */
#ifndef FORMAT_TEXT_OUTPUT_H
#define FORMAT_TEXT_OUTPUT_H

#include <stdio.h>

#include "format/destination.h"

struct text_output {
	struct destination destination;
	FILE *file; /* NULL once it is finished */
	char *buffer;
};

/* "-" is standard output. Close it whether or not this succeeds; all zeros may be closed too. */
MUST_CHECK int text_output_open(struct text_output *output, const char *path);

/* Likewise, as destination_open_copy() does. */
MUST_CHECK int text_output_open_copy(struct text_output *output, const char *path, mode_t mode);

/* Fails if an earlier write to `file` has. */
MUST_CHECK int text_output_check(const struct text_output *output);

/* The first ends the writing, and the second lets it replace an earlier file. */
MUST_CHECK int text_output_finish(struct text_output *output);
MUST_CHECK int text_output_publish(struct text_output *output);

void text_output_close(struct text_output *output);

#endif
