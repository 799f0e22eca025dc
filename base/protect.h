/* The files that a run must not replace. Its conversions share the list; any thread may use it. */
#ifndef BASE_PROTECT_H
#define BASE_PROTECT_H

#include <sys/stat.h>

#include "base/error.h"

/* The same for every name of a file. */
uint64_t inode_key(const struct stat *status);

/* `role` is a literal, such as "the input". Devices and pipes lose nothing, and are left out. */
void protect_file(const struct stat *status, const char *role);

/* `path` may be NULL, or lead nowhere. */
void protect_path(const char *path, const char *role);

/* Fails if the file is protected. `name` is for the message. */
MUST_CHECK int refuse_if_protected(const struct stat *status, const char *name);

/* For a name that the user has not typed, and whose file is none of ours. */
#define fail_not_ours(path)                                                                     \
	fail_as(FAILURE_OUTPUT,                                                                 \
		"%s: traceinject did not write this, and leaves it as it is; move it, or name " \
		"another folder",                                                               \
		path)

#endif
