/*
 * With --tail-synthesize or --overwrite, perf writes last what it otherwise writes first: the
 * clock, the trace's metadata, the kernel's mappings and the running processes.
 */
#ifndef FORMAT_TAIL_H
#define FORMAT_TAIL_H

#include "format/header_read.h"

/* Sets `*offset` to where those records start, or to 0 if they are not last. Moves the input. */
MUST_CHECK int tail_find(struct input *input, const struct header *header,
			 const struct data_section *data, uint64_t *offset);

#endif
