/* Writes a perf.data: in file mode to a file, in pipe mode to anything else. */
#ifndef FORMAT_WRITER_H
#define FORMAT_WRITER_H

#include "format/destination.h"
#include "format/parcel_writer.h"
#include "format/record.h"
#include "format/sample.h"

struct writer_options {
	const char *path;
	const char *kcore; /* see destination_open() */
	int zstd_level;
	unsigned threads; /* in the background */
	bool keep_unknown;
	double *write_seconds; /* see struct parcel_writer_options */
};

struct writer {
	/* Its owner fills in the events and features before writer_start(). */
	struct header header;
	struct writer_options options;
	struct destination destination;
	struct parcel_writer parcels;
	uint64_t data_start;
	bool feature_sent[FEATURE_COUNT]; /* in pipe mode */
	size_t events_sent;
};

/* Close it whether or not this succeeds. */
MUST_CHECK int writer_open(struct writer *writer, const struct writer_options *options);
MUST_CHECK int writer_start(struct writer *writer);

/* The put functions do not fail by themselves: see parcel_writer_has_failed(). */
void writer_put(struct writer *writer, const struct record *record);
void writer_put_records(struct writer *writer, const uint8_t *records, size_t size);
void writer_put_round(struct writer *writer);
void writer_put_build_id(struct writer *writer, const struct build_id_entry *entry);

/* Takes ownership of an event that turns up after the start. */
void writer_put_event(struct writer *writer, struct event *event);

/* Writes the features as they are now, and publishes the output. */
MUST_CHECK int writer_finish(struct writer *writer);
void writer_close(struct writer *writer);

#endif
