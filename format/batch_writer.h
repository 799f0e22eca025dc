/*
 * Collects records in large batches and writes them in order, compressed if asked. Background
 * threads may do the compressing and writing; one thread at a time fills the batches.
 */
#ifndef FORMAT_BATCH_WRITER_H
#define FORMAT_BATCH_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

enum {
	WRITE_BATCH_SIZE = 512 << 10
};

struct batch_writer_options {
	int fd;
	uint64_t start; /* the offset at which it stands */
	const char *name;
	bool big_endian;
	int zstd_level;	  /* 0: no compression */
	unsigned threads; /* 0: the filling thread writes */
	/* It adds the time that the filling thread spends in writing or in waiting for that. */
	double *write_seconds;
};

struct batch_writer {
	uint8_t *at, *end; /* the free part of the current batch */
	struct batch_writer_state *state;
};

void batch_writer_open(struct batch_writer *batches, const struct batch_writer_options *options);
void batch_writer_close(struct batch_writer *batches);

/* Sends the current batch on its way and starts another. */
void batch_writer_submit(struct batch_writer *batches);

/* Room for up to WRITE_BATCH_SIZE bytes of whole records. Then batch_writer_advance() over those
 * used. */
static inline uint8_t *batch_writer_room(struct batch_writer *batches, size_t size)
{
	if ((size_t)(batches->end - batches->at) < size)
		batch_writer_submit(batches);
	return batches->at;
}

static inline void batch_writer_advance(struct batch_writer *batches, size_t size)
{
	batches->at += size;
}

/* Copies bytes into one batch, so there are at most WRITE_BATCH_SIZE of them. */
static inline void batch_writer_put(struct batch_writer *batches, const void *bytes, size_t size)
{
	memcpy(batch_writer_room(batches, size), bytes, size);
	batch_writer_advance(batches, size);
}

/* Bytes of any length that must stay outside COMPRESSED records. */
void batch_writer_put_plain(struct batch_writer *batches, const void *bytes, size_t size);

/* After a failed write it discards what it is given. */
bool batch_writer_has_failed(const struct batch_writer *batches);

/* Puts it in that state, for a caller that has recorded an error. */
void batch_writer_abandon(struct batch_writer *batches);

/* Waits until all is written. */
MUST_CHECK int batch_writer_flush(struct batch_writer *batches);

/* Bytes written, after a flush. */
uint64_t batch_writer_size(const struct batch_writer *batches);

/* How many times smaller compression has made the records, after a flush. */
uint32_t batch_writer_ratio(const struct batch_writer *batches);

#endif
