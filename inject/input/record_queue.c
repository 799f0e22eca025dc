#include "inject/input/record_queue.h"

enum {
	PART_SIZE = 2 << 20
};

void record_queue_free(struct record_queue *record_queue)
{
	spill_queue_free(&record_queue->entries);
	scratch_free(&record_queue->scratch);
}

int record_queue_push(struct record_queue *record_queue, const struct entry *entry)
{
	struct spill_queue *entries = &record_queue->entries;

	entry_put(&entries->tail, entry);
	return entries->tail.size < PART_SIZE ? 0
					      : spill_queue_spill(entries, &record_queue->scratch);
}

int record_queue_peek(struct record_queue *record_queue, struct entry *entry)
{
	struct spill_queue *entries = &record_queue->entries;

	if (spill_queue_is_empty(entries))
		return 0;
	if (spill_queue_fetch(entries))
		return -1;
	record_queue->next = entry_get(&entries->head, entries->taken, entry);
	return 1;
}
