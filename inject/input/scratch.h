/* Bytes that must wait, in scratch files that are emptied as their contents get used. */
#ifndef INJECT_INPUT_SCRATCH_H
#define INJECT_INPUT_SCRATCH_H

#include <stdbool.h>

#include "base/bytes.h"
#include "base/queue.h"

struct scratch_file {
	bool is_open;
	int fd;
	uint64_t size, unused;
};

/* All zeros is an empty one. */
struct scratch {
	struct scratch_file files[2];
	unsigned current;
};

/* Bytes that lie in the input or in a scratch file. */
struct file_range {
	int fd;
	struct scratch_file *scratch; /* or NULL */
	uint64_t position, size;
};

void scratch_free(struct scratch *scratch);

/* Starts an empty run of bytes. scratch_append() may grow it until the next start. */
MUST_CHECK int scratch_start(struct scratch *scratch, struct file_range *range);
MUST_CHECK int scratch_append(struct file_range *range, const uint8_t *bytes, size_t size);

/* Reads the first bytes and leaves them in place. */
MUST_CHECK int file_range_peek(const struct file_range *range, uint8_t *bytes, size_t size);

/* Every byte must be given up by one of these two, or its file never shrinks. */
void file_range_drop_front(struct file_range *range, uint64_t size);
void file_range_drop_back(struct file_range *range, uint64_t size);

/* Moves the first `size` bytes to the result. */
struct file_range file_range_split(struct file_range *range, uint64_t size);

/*
 * Items of any size, first in, first out. The middle of a long queue waits on disk. All zeros is an
 * empty one.
 */
struct spill_queue {
	struct buffer head, tail; /* add whole items to the tail */
	size_t taken;		  /* of `head`: add each item's size to it */
	QUEUE(struct file_range) middle;
};

void spill_queue_free(struct spill_queue *queue);

/* The slow halves of the functions below, which are called for every record. */
MUST_CHECK int spill_queue_spill(struct spill_queue *queue, struct scratch *scratch);
MUST_CHECK int spill_queue_refill(struct spill_queue *queue);

/* Moves the tail to disk if it has `limit` bytes or more. */
MUST_CHECK static inline int spill_queue_limit(struct spill_queue *queue, struct scratch *scratch,
					       size_t limit)
{
	return queue->tail.size < limit ? 0 : spill_queue_spill(queue, scratch);
}

static inline bool spill_queue_is_empty(const struct spill_queue *queue)
{
	return queue->taken == queue->head.size && queue_is_empty(&queue->middle) &&
	       !queue->tail.size;
}

/* Gives 1 once the oldest item is in `head`, at `taken`; 0; or -1. It may move those taken. */
MUST_CHECK static inline int spill_queue_fetch(struct spill_queue *queue)
{
	if (queue->taken < queue->head.size)
		return 1;
	return spill_queue_is_empty(queue) ? 0 : spill_queue_refill(queue);
}

#endif
