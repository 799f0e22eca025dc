/* Reads a perf.data record by record: a file, a pipe or a directory, compressed or not. */
#ifndef FORMAT_READER_H
#define FORMAT_READER_H

#include "format/record.h"

struct reader;

/* "-" is standard input. */
struct reader *reader_open(const char *path);
void reader_close(struct reader *reader);

/* A second reader at the start of the same recording, or NULL for a pipe. Close it first. */
struct reader *reader_twin(struct reader *reader);

/* In pipe mode the header fills as its records pass. */
const struct header *reader_header(const struct reader *reader);

/*
 * Gives 1 and a record that is valid until the next call, 0 at the end, or -1. COMPRESSED records
 * are unpacked, and FEATURE and TRACING_DATA records go into the header instead. Records that
 * describe the start of the recording come first, wherever the recorder has put them.
 */
MUST_CHECK int reader_next(struct reader *reader, struct record *record);

/* The trace that follows the AUXTRACE record just read. It need not be fetched. */
struct payload {
	int fd; /* where it can be read later, or -1: then only reader_take_payload() gets it */
	uint64_t offset;
	uint64_t size;
	bool is_packed; /* simpleperf -z: it is taken unpacked, and `size` is the packed one */
};

struct payload reader_payload(const struct reader *reader);

/* Gives the next piece of the payload: its size, 0 at the end, or -1. */
ssize_t reader_take_payload(struct reader *reader, const uint8_t **bytes);

/* See struct input. */
void reader_on_idle(struct reader *reader, int (*on_idle)(void *context), void *context);

/* Whether the next record can be had without reading, and so without waiting. */
bool reader_has_record_ready(const struct reader *reader);

/* Of a file; 0 for a pipe. */
uint64_t reader_size(const struct reader *reader);

bool reader_was_cut(const struct reader *reader);
const char *reader_name(const struct reader *reader);

/* The `perf record --kcore` folder with kcore and kallsyms, or NULL. */
const char *reader_kcore_directory(const struct reader *reader);

#endif
