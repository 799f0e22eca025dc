/* Entries in the order of their arrival. The middle of a long queue waits on disk. */
#ifndef INJECT_INPUT_RECORD_QUEUE_H
#define INJECT_INPUT_RECORD_QUEUE_H

#include "inject/input/entry.h"
#include "inject/input/scratch.h"

/* All zeros is an empty one. */
struct record_queue {
	struct spill_queue entries;
	size_t next; /* where the entry after the one peeked at starts */
	struct scratch scratch;
};

void record_queue_free(struct record_queue *record_queue);
MUST_CHECK int record_queue_push(struct record_queue *record_queue, const struct entry *entry);

/* Gives 1 and the oldest entry, which is valid until the next peek; 0 if there is none; or -1. */
MUST_CHECK int record_queue_peek(struct record_queue *record_queue, struct entry *entry);

static inline void record_queue_pop(struct record_queue *record_queue)
{
	record_queue->entries.taken = record_queue->next;
}

static inline bool record_queue_is_empty(const struct record_queue *record_queue)
{
	return spill_queue_is_empty(&record_queue->entries);
}

#endif
