/*
 * Collects records in large batches and writes them in order, compressed if asked. Background
 * threads may do the compressing and writing; one thread at a time fills the batches.
 */
#ifndef FORMAT_SINK_H
#define FORMAT_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
	SINK_BATCH_SIZE = 512 << 10
};

struct sink_options {
	int fd;
	const char *name;
	bool big_endian;
	int zstd_level;	  /* 0: no compression */
	unsigned threads; /* 0: the filling thread writes */
};

struct sink {
	uint8_t *at, *end; /* the free part of the current batch */
	struct sink_state *state;
};

void sink_open(struct sink *sink, const struct sink_options *options);
void sink_close(struct sink *sink);

/* Sends the current batch on its way and starts another. */
void sink_submit(struct sink *sink);

/* Room for up to SINK_BATCH_SIZE bytes of whole records. Then sink_advance() over those used. */
static inline uint8_t *sink_room(struct sink *sink, size_t size)
{
	if ((size_t)(sink->end - sink->at) < size)
		sink_submit(sink);
	return sink->at;
}

static inline void sink_advance(struct sink *sink, size_t size)
{
	sink->at += size;
}

/* Bytes of any length that must stay outside COMPRESSED records. */
void sink_put_plain(struct sink *sink, const void *bytes, size_t size);

/* After a failed write the sink discards what it is given. */
bool sink_has_failed(const struct sink *sink);

/* Puts it in that state, for a caller that has recorded an error. */
void sink_abandon(struct sink *sink);

/* Waits until all is written. */
MUST_CHECK int sink_flush(struct sink *sink);

/* Bytes written, after a flush. */
uint64_t sink_size(const struct sink *sink);

/* How many times smaller compression has made the records, after a flush. */
uint32_t sink_ratio(const struct sink *sink);

#endif
