/* A fragment together with its bytes, which are read as they are needed. */
#ifndef INJECT_FEED_CONSIGNMENT_H
#define INJECT_FEED_CONSIGNMENT_H

#include "inject/feed/fragment.h"
#include "inject/feed/streams.h"

struct consignment {
	struct fragment fragment;
	struct stream *stream;
	uint64_t size; /* of what is left */
	QUEUE(struct stored) parts;
	struct buffer embedded; /* in place of the parts, for the trace in a sample */
};

void consignment_free(struct consignment *consignment);

/* Takes the stream's first bytes, up to `end` or the first hole. */
void consignment_load(struct consignment *consignment, uint64_t end);

/* `size` is at most what is left. */
MUST_CHECK int consignment_read(struct consignment *consignment, uint8_t *bytes, size_t size);

#endif
