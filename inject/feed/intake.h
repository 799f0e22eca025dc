/*
 * The reading end of the feed. It tells the timeline what each record says, keeps trace bytes by
 * stream, and lines up the rest in the spool.
 */
#ifndef INJECT_FEED_INTAKE_H
#define INJECT_FEED_INTAKE_H

#include "inject/feed/deferral.h"
#include "inject/feed/streams.h"
#include "inject/feed/units.h"
#include "inject/timeline/timeline.h"

struct intake {
	struct reader *reader;
	struct timeline *timeline;
	struct traces traces;
	struct units units;
	struct streams streams;
	struct spool spool;
	struct deferral deferral;
	struct time_conv clock;

	bool skips_timeline; /* nothing will ask it */
	bool timed;	     /* the records have times */
	bool at_end;
	uint64_t sequence, rounds;
	uint64_t now; /* the latest time on the timeline */
};

/* Reads up to the first sample or trace, by when a recording has described itself. */
MUST_CHECK int intake_open(struct intake *intake, struct reader *reader, struct timeline *timeline);
void intake_close(struct intake *intake);

/* Reads one record, or sets `at_end`. */
MUST_CHECK int intake_read(struct intake *intake);

/* Sees all that has been read. */
static inline uint64_t intake_horizon(const struct intake *intake)
{
	return intake->sequence + 1;
}

#endif
