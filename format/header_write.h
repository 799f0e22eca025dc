/* Encoding the header: as the sections of a file, or as the records of a pipe. */
#ifndef FORMAT_HEADER_WRITE_H
#define FORMAT_HEADER_WRITE_H

#include "format/header.h"

/* Adds what a reader of a file needs in order to find the features. Call it before encoding. */
void header_prepare_for_file(struct header *header);

/* The bytes that the events need in a file. */
uint64_t header_events_size(const struct header *header);

/* Each of these appends to `out` bytes that will lie at file offset `base` + out->size. */
void header_put_events(const struct header *header, uint64_t base, struct buffer *out);
void header_put_features(const struct header *header, uint64_t base, struct buffer *out);

void header_put_start(const struct header *header, uint64_t events_offset, uint64_t data_offset,
		      uint64_t data_size, struct buffer *out);

void header_put_pipe_start(struct buffer *out);
MUST_CHECK int header_put_attr_record(const struct event *event, struct buffer *out);

/* False if the feature is too large for a record. */
bool header_put_feature_records(const struct header *header, unsigned feature, struct buffer *out);
void header_put_end_of_features(struct buffer *out);

#endif
