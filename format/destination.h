/*
 * Where the output goes. A file or directory appears whole or not at all, whatever ends the
 * program; a pipe or device is written as it is. There is one destination at a time.
 */
#ifndef FORMAT_DESTINATION_H
#define FORMAT_DESTINATION_H

#include <stdbool.h>

#include "base/error.h"

struct destination {
	char *name; /* for messages */
	int fd;
	bool is_stream;
	char *path; /* of the finished file, with symbolic links followed */
	bool is_directory;
};

/* "-" is standard output. With `kcore`, a file becomes a directory that also has a copy of it. */
MUST_CHECK int destination_open(struct destination *destination, const char *path,
				const char *kcore);

/* Gives the output its name. */
MUST_CHECK int destination_publish(struct destination *destination);

/* Discards the output unless it was published. */
void destination_close(struct destination *destination);

#endif
