#include "inject/feed/spool.h"

enum {
	PART_SIZE = 2 << 20
};

void spool_free(struct spool *spool)
{
	buffer_free(&spool->head);
	buffer_free(&spool->tail);
	vec_free(&spool->middle);
	spill_free(&spool->spill);
}

int spool_push(struct spool *spool, const struct entry *entry)
{
	struct stored part;

	entry_put(&spool->tail, entry);
	if (spool->tail.size < PART_SIZE)
		return 0;
	if (spill_start(&spool->spill, &part) ||
	    spill_append(&part, spool->tail.bytes, spool->tail.size))
		return -1;
	*vec_add(&spool->middle) = part;
	spool->tail.size = 0;
	return 0;
}

static int refill_head(struct spool *spool)
{
	struct buffer spare = spool->head;
	struct stored part;

	spool->offset = spare.size = 0;
	if (queue_is_empty(&spool->middle)) {
		spool->head = spool->tail;
		spool->tail = spare;
		return 0;
	}
	part = *queue_front(&spool->middle);
	queue_pop(&spool->middle);
	spool->head = spare;
	if (stored_peek(&part, buffer_room(&spool->head, part.size), part.size))
		return -1;
	spool->head.size = part.size;
	stored_drop_front(&part, part.size);
	return 0;
}

int spool_peek(struct spool *spool, struct entry *entry)
{
	if (spool->offset == spool->head.size && refill_head(spool))
		return -1;
	if (!spool->head.size)
		return 0;
	spool->next_offset = entry_get(&spool->head, spool->offset, entry);
	return 1;
}
