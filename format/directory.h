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
bool directory_names_kcore(const char *name);
bool directory_names_member(const char *name); /* either, or "data" */

MUST_CHECK int directory_scan(const char *path, struct directory *directory);
void directory_free(struct directory *directory);

/* The path itself, or the data in a directory. To be freed. */
char *recording_first_file(const char *path) NEVER_NULL;

/* Visits a recording that is a file; or the files that one that is a directory has or may have. */
typedef void file_visitor(void *context, const char *path);
void recording_each_file(const char *path, file_visitor *visit, void *context);

uint64_t recording_size(const char *path);

/* Gives the recording directory `to` a copy of the folder `kcore`. */
MUST_CHECK int directory_copy_kcore(const char *kcore, const char *to);

/* Whether `path` holds nothing but what a --kcore recording has. */
bool directory_is_kcore_recording(const char *path);

/* Deletes such a directory. Safe in a signal handler. */
void directory_remove_kcore_recording(const char *path);

#endif
