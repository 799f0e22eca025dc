/*
 * The small files in an output folder's hidden one, in which runs keep what they know of their
 * outputs. Each is written in place, so that it can be its own lock.
 */
#ifndef FORMAT_SIDE_FILE_H
#define FORMAT_SIDE_FILE_H

#include <sys/types.h>

#include "base/alloc.h"
#include "base/bytes.h"

/* To be freed. `kind` starts the file's name, and a hash of the output's `name` ends it. */
char *side_file_path(const char *folder, const char *kind, const char *name) NEVER_NULL;

/* Opens it, or makes it and the folders above. */
int side_file_open(const char *path, mode_t mode);

enum lock_outcome {
	LOCK_TAKEN,
	LOCK_BUSY,
	LOCK_UNSUPPORTED
};

/* A lock lasts until the file is closed. The second waits, and fails only if it is cancelled. */
enum lock_outcome side_file_try_lock(int fd);
MUST_CHECK int side_file_lock(int fd);

/* Both take the whole file. The first sets errno, and leaves the message to the caller. */
MUST_CHECK int side_file_read(int fd, struct buffer *bytes);
MUST_CHECK int side_file_write(int fd, const char *path, const struct buffer *bytes);

#endif
