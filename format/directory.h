/* Recordings that are directories: `perf record --threads` and `--kcore`. */
#ifndef FORMAT_DIRECTORY_H
#define FORMAT_DIRECTORY_H

#include <stdbool.h>

#include "base/alloc.h"

struct directory {
	VEC(char *) parts; /* data.0, data.1, ...: bare records that follow those of "data" */
	char *kcore;	   /* kcore_dir, or NULL */
};

bool directory_names_part(const char *name);
MUST_CHECK int directory_scan(const char *path, struct directory *directory);
void directory_free(struct directory *directory);

/* Gives the recording directory `to` a copy of the folder `kcore`. */
MUST_CHECK int directory_copy_kcore(const char *kcore, const char *to);

/* Whether `path` holds nothing but what a --kcore recording has. */
bool directory_is_kcore_recording(const char *path);

/* Deletes such a directory. Safe in a signal handler. */
void directory_remove_kcore_recording(const char *path);

#endif
