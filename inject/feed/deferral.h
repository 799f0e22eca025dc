/*
 * Mends the order of a recording without times. perf copies its ring buffers one after the other,
 * so a mapping may follow the trace that needs it, and an EXIT may precede its thread's last
 * trace. Trace is held back until a record would change its meaning, and EXITs until the end.
 */
#ifndef INJECT_FEED_DEFERRAL_H
#define INJECT_FEED_DEFERRAL_H

#include "inject/feed/spool.h"

/* Zeros and `spool` make an empty one. */
struct deferral {
	struct spool *spool;
	struct buffer trace;	    /* entries */
	VEC(struct buffer *) exits; /* an entry each; emptied once it has gone */
	struct table exits_by_tid;
};

void deferral_free(struct deferral *deferral);

/* `overturns` says that earlier trace must not see this record. */
MUST_CHECK int deferral_push(struct deferral *deferral, const struct entry *entry, bool overturns);
MUST_CHECK int deferral_end(struct deferral *deferral, uint64_t now);

#endif
