/* Cuts a fragment into pieces, each of one source and, where it can, starting at a sync point. */
#ifndef INJECT_FEED_CUTTER_H
#define INJECT_FEED_CUTTER_H

#include "decode/etm/packet/frames.h"
#include "inject/feed/consignment.h"
#include "inject/feed/task.h"
#include "inject/feed/units.h"
#include "inject/tally.h"

/* What all cutters share. */
struct cutting {
	struct units *units;
	struct tally *tally;
	bool in_step; /* keep pieces short, and the sources of a sink level in time */
	uint64_t source_count, bytes_read;
	struct buffer frames;
};

struct source;

struct cutter {
	struct cutting *shared;
	struct consignment consignment;
	struct deformatter deformatter;
	VEC(struct source) sources; /* in the order of their first bytes */
	QUEUE(struct task *) pieces;
	bool finished;
};

/* Takes over the consignment. */
void cutter_open(struct cutter *cutter, struct cutting *shared,
		 const struct consignment *consignment);
void cutter_close(struct cutter *cutter);

/* Cuts until there is something in `pieces`, or it has `finished`. */
MUST_CHECK int cutter_fill(struct cutter *cutter);

#endif
