#include "inject/input/record_queue.h"

enum {
	PART_SIZE = 2 << 20
};

void record_queue_free(struct record_queue *record_queue)
{
	buffer_free(&record_queue->head);
	buffer_free(&record_queue->tail);
	vec_free(&record_queue->middle);
	scratch_free(&record_queue->scratch);
}

int record_queue_push(struct record_queue *record_queue, const struct entry *entry)
{
	struct file_range part;

	entry_put(&record_queue->tail, entry);
	if (record_queue->tail.size < PART_SIZE)
		return 0;
	if (scratch_start(&record_queue->scratch, &part) ||
	    scratch_append(&part, record_queue->tail.bytes, record_queue->tail.size))
		return -1;
	*vec_add(&record_queue->middle) = part;
	record_queue->tail.size = 0;
	return 0;
}

static int refill_head(struct record_queue *record_queue)
{
	struct buffer spare = record_queue->head;
	struct file_range part;

	record_queue->offset = spare.size = 0;
	if (queue_is_empty(&record_queue->middle)) {
		record_queue->head = record_queue->tail;
		record_queue->tail = spare;
		return 0;
	}
	part = *queue_front(&record_queue->middle);
	queue_pop(&record_queue->middle);
	record_queue->head = spare;
	if (file_range_peek(&part, buffer_room(&record_queue->head, part.size), part.size))
		return -1;
	record_queue->head.size = part.size;
	file_range_drop_front(&part, part.size);
	return 0;
}

int record_queue_peek(struct record_queue *record_queue, struct entry *entry)
{
	if (record_queue->offset == record_queue->head.size && refill_head(record_queue))
		return -1;
	if (!record_queue->head.size)
		return 0;
	record_queue->next_offset = entry_get(&record_queue->head, record_queue->offset, entry);
	return 1;
}
