/*
 * Collects records in large parcels and writes them in order, compressed if asked. Background
 * threads may do the compressing and writing; one thread at a time fills the parcels.
 */
#ifndef FORMAT_PARCEL_WRITER_H
#define FORMAT_PARCEL_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

enum {
	WRITE_PARCEL_SIZE = 512 << 10
};

struct parcel_writer_options {
	int fd;
	uint64_t start; /* the offset at which it stands */
	const char *name;
	bool big_endian;
	int zstd_level;	  /* 0: no compression */
	unsigned threads; /* 0: the filling thread writes */
	/* It adds the time that the filling thread spends in writing or in waiting for that. */
	double *write_seconds;
};

struct parcel_writer {
	uint8_t *at, *end; /* the free part of the current parcel */
	struct parcel_writer_state *state;
};

void parcel_writer_open(struct parcel_writer *parcels, const struct parcel_writer_options *options);
void parcel_writer_close(struct parcel_writer *parcels);

/* Sends the current parcel on its way and starts another. */
void parcel_writer_submit(struct parcel_writer *parcels);

/*
 * Room for up to WRITE_PARCEL_SIZE bytes of whole records. Then parcel_writer_advance() over those
 * that were written.
 */
static inline uint8_t *parcel_writer_room(struct parcel_writer *parcels, size_t size)
{
	if ((size_t)(parcels->end - parcels->at) < size)
		parcel_writer_submit(parcels);
	return parcels->at;
}

static inline void parcel_writer_advance(struct parcel_writer *parcels, size_t size)
{
	parcels->at += size;
}

/* Copies bytes into one parcel, so there are at most WRITE_PARCEL_SIZE of them. */
static inline void parcel_writer_put(struct parcel_writer *parcels, const void *bytes, size_t size)
{
	memcpy(parcel_writer_room(parcels, size), bytes, size);
	parcel_writer_advance(parcels, size);
}

/* Bytes of any length that must stay outside COMPRESSED records. */
void parcel_writer_put_plain(struct parcel_writer *parcels, const void *bytes, size_t size);

/* After a failed write it discards what it is given. */
bool parcel_writer_has_failed(const struct parcel_writer *parcels);

/* Puts it in that state, for a caller that has recorded an error. */
void parcel_writer_abandon(struct parcel_writer *parcels);

/* Waits until all is written. */
MUST_CHECK int parcel_writer_flush(struct parcel_writer *parcels);

/* Bytes written, after a flush. */
uint64_t parcel_writer_size(const struct parcel_writer *parcels);

/* How many times smaller compression has made the records, after a flush. */
uint32_t parcel_writer_ratio(const struct parcel_writer *parcels);

#endif
