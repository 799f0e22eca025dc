#include "inject/input/scratch.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"

/* Past this, new bytes go to the other file, which gives this one the time to drain. */
enum {
	ROTATE_SIZE = 16 << 20
};

void scratch_free(struct scratch *scratch)
{
	for (size_t i = 0; i < 2; i++) {
		if (scratch->files[i].is_open)
			close(scratch->files[i].fd);
	}
}

int scratch_start(struct scratch *scratch, struct file_range *range)
{
	struct scratch_file *file;

	if (scratch->files[scratch->current].size > ROTATE_SIZE &&
	    !scratch->files[!scratch->current].unused)
		scratch->current = !scratch->current;
	file = &scratch->files[scratch->current];
	if (!file->is_open)
		file->fd = open_scratch();
	file->is_open = file->fd >= 0;
	if (!file->is_open)
		return fail_in_scratch();
	if (!file->unused)
		file->size = 0;
	*range = (struct file_range){ .fd = file->fd, .scratch = file, .position = file->size };
	return 0;
}

int scratch_append(struct file_range *range, const uint8_t *bytes, size_t size)
{
	struct scratch_file *file = range->scratch;

	if (pwrite_all(file->fd, bytes, size, file->size))
		return fail_in_scratch();
	file->size += size;
	file->unused += size;
	range->size += size;
	return 0;
}

int file_range_peek(const struct file_range *range, uint8_t *bytes, size_t size)
{
	if (pread_all(range->fd, bytes, size, range->position) == 0)
		return 0;
	return range->scratch ? fail_in_scratch()
			      : fail_at("the input", range->position, "%s", strerror(errno));
}

void file_range_drop_back(struct file_range *range, uint64_t size)
{
	range->size -= size;
	if (range->scratch)
		range->scratch->unused -= size;
}

void file_range_drop_front(struct file_range *range, uint64_t size)
{
	file_range_drop_back(range, size);
	range->position += size;
}

struct file_range file_range_split(struct file_range *range, uint64_t size)
{
	struct file_range front = *range;

	front.size = size;
	range->position += size;
	range->size -= size;
	return front;
}

void spill_queue_free(struct spill_queue *queue)
{
	buffer_free(&queue->head);
	buffer_free(&queue->tail);
	vec_free(&queue->middle);
}

int spill_queue_spill(struct spill_queue *queue, struct scratch *scratch)
{
	struct file_range part;

	if (scratch_start(scratch, &part) ||
	    scratch_append(&part, queue->tail.bytes, queue->tail.size))
		return -1;
	*vec_add(&queue->middle) = part;
	queue->tail.size = 0;
	return 0;
}

int spill_queue_refill(struct spill_queue *queue)
{
	struct file_range part;

	queue->taken = queue->head.size = 0;
	if (queue_is_empty(&queue->middle)) {
		struct buffer spare = queue->head;

		queue->head = queue->tail;
		queue->tail = spare;
		return 1;
	}
	part = *queue_front(&queue->middle);
	queue_pop(&queue->middle);
	if (file_range_peek(&part, buffer_room(&queue->head, part.size), part.size))
		return -1;
	queue->head.size = part.size;
	file_range_drop_front(&part, part.size);
	return 1;
}
