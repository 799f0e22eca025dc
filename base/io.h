/* File descriptor helpers. They set errno and leave the message to the caller. */
#ifndef BASE_IO_H
#define BASE_IO_H

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

/* Waits for poll()'s `events`. It fails, with a message, only if the conversion is cancelled. */
MUST_CHECK int wait_until_ready(int fd, short events);

/* A closed pipe gives EPIPE, and no signal. */
MUST_CHECK int write_all(int fd, const void *bytes, size_t size);
MUST_CHECK int pwrite_all(int fd, const void *bytes, size_t size, uint64_t offset);

/* A stream that waits where stdio would fail with EAGAIN. It leaves `fd` open. */
FILE *open_blocking_stream(int fd);

/* A file that ends early gives ENODATA. */
MUST_CHECK int pread_all(int fd, void *bytes, size_t size, uint64_t offset);

/* Opens a regular file. Anything else gives EINVAL without being opened for reading. */
int open_regular(const char *path);

/* Up to `size` bytes from the start of a regular file. Returns how many, or -1. */
ssize_t read_start(const char *path, void *bytes, size_t size);

bool is_folder(const char *path);
bool is_regular(const char *path);
bool is_same_file(const char *a, const char *b);

/* As dirname(), to be freed. */
char *folder_of(const char *path);

/* As `mkdir -p`, for the path or for the folder that it lies in. */
MUST_CHECK int make_folders(const char *path);
MUST_CHECK int make_folders_above(const char *path);

/* A file that has no name, in the scope's scratch directory or else in /tmp. */
int open_scratch(void);

/* Fails with errno's message for such a file, and the remedy. */
void error_set_in_scratch(void);
#define fail_in_scratch() (error_set_in_scratch(), -1)

#endif
