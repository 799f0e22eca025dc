/* Entries in the order of their arrival. The middle of a long line waits on disk. */
#ifndef INJECT_FEED_SPOOL_H
#define INJECT_FEED_SPOOL_H

#include "inject/feed/entry.h"
#include "inject/feed/queue.h"
#include "inject/feed/spill.h"

/* All zeros is an empty one. */
struct spool {
	struct buffer head, tail;
	size_t offset, next_offset; /* in `head` */
	QUEUE(struct stored) middle;
	struct spill spill;
};

void spool_free(struct spool *spool);
MUST_CHECK int spool_push(struct spool *spool, const struct entry *entry);

/* Gives 1 and the oldest entry, which is valid until the next peek; 0 if there is none; or -1. */
MUST_CHECK int spool_peek(struct spool *spool, struct entry *entry);

static inline void spool_pop(struct spool *spool)
{
	spool->offset = spool->next_offset;
}

#endif
