/*
 * A file in memory, whose pages are read when they are first needed. Unlike a mapping of the file,
 * it cannot raise SIGBUS, and there may be any number of them. Any thread may use it.
 */
#ifndef BASE_PAGED_FILE_H
#define BASE_PAGED_FILE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

enum {
	FILE_PAGE_SIZE = 4096
};

struct paged_file {
	uint8_t *bytes; /* zeros until they are read */
	size_t size;
	atomic_bool
		*is_read; /* by page; set with release order, after which the page stays as it is */

	atomic_size_t bytes_read;
	atomic_int failure; /* the errno of a read that has left zeros, or 0 */

	pthread_mutex_t lock; /* held while pages are read */
	char *path;
	int fd; /* -1 if the file is opened anew for each read */
	struct stat status;
};

/* Takes over `fd`, whose file is not empty. On failure, NULL and errno. */
struct paged_file *paged_file_new(int fd, const char *path, const struct stat *status);
void paged_file_free(struct paged_file *file);

/* Reads that part of `bytes`, if need be. On failure, errno; ESTALE if the file has changed. */
MUST_CHECK int paged_file_read(struct paged_file *file, const uint8_t *at, size_t size);

/* The same for a caller that cannot fail. A failure ends the conversion, and leaves zeros. */
void paged_file_read_or_stop(struct paged_file *file, const uint8_t *at, size_t size);

/* Copies all of the file without keeping it. It fails as paged_file_read() does. */
MUST_CHECK int paged_file_print(const struct paged_file *file, FILE *out);

/* Gives the message for such an errno, and -1. */
int paged_file_fail(const struct paged_file *file, int cause);

bool file_is_unchanged(const struct stat *then, const struct stat *now);

/* As paged_file_read_or_stop(), and quick for a few bytes that are there. `file` is NULL for
 * ordinary memory. */
static inline void paged_file_need(struct paged_file *file, const uint8_t *at, size_t size)
{
	size_t offset = file ? (size_t)(at - file->bytes) : 0;

	if (file && size &&
	    (size > FILE_PAGE_SIZE - offset % FILE_PAGE_SIZE ||
	     !atomic_load_explicit(&file->is_read[offset / FILE_PAGE_SIZE], memory_order_acquire)))
		paged_file_read_or_stop(file, at, size);
}

#endif
