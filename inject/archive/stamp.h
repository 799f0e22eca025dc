/*
 * A stamp says what an output was made from, and how. Each output has a file of its own for that,
 * so that a run can be killed at any time and several can share a folder.
 */
#ifndef INJECT_ARCHIVE_STAMP_H
#define INJECT_ARCHIVE_STAMP_H

#include "inject/settings.h"

/* In the output folder. The names of unfinished files start the same way. */
#define STAMP_FOLDER ".traceinject"

/* Of a file, or of those in a directory recording. All zeros if there is none. */
struct file_state {
	uint64_t size;
	uint64_t changed; /* in nanoseconds */
};

struct file_state file_state_of(const char *path);

struct stamp {
	char *path;
	char *text; /* all but the output's size */
};

/* Take it before the input is read, so that a change meanwhile shows next time. */
struct stamp stamp_new(const struct settings *settings, const char *input, const char *relative);
void stamp_free(struct stamp *stamp);

bool stamp_is_current(const struct stamp *stamp, const char *output);
void stamp_remove(const struct stamp *stamp);
MUST_CHECK int stamp_write(const struct stamp *stamp, const char *output);

#endif
