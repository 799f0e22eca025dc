#include "inject/input/fragment_data.h"

static const struct file_range *part_at(const struct trace_bytes *bytes, size_t index)
{
	return index ? &bytes->others.items[bytes->others.first + index - 1] : &bytes->first;
}

static void add_part(struct trace_bytes *bytes, struct file_range part)
{
	*(bytes->size ? vec_add(&bytes->others) : &bytes->first) = part;
	bytes->size += part.size;
}

void trace_bytes_free(struct trace_bytes *bytes)
{
	trace_bytes_skip(bytes, bytes->size);
	vec_free(&bytes->others);
	buffer_free(&bytes->embedded);
}

void trace_bytes_take(struct trace_bytes *bytes, struct aux_buffer *buffer, uint64_t end)
{
	uint64_t offset = queue_front(&buffer->chunks)->offset;

	while (!queue_is_empty(&buffer->chunks) && queue_front(&buffer->chunks)->offset == offset &&
	       offset < end) {
		struct chunk *chunk = queue_front(&buffer->chunks);
		uint64_t size = min64(chunk->bytes.size, end - offset);

		add_part(bytes, file_range_split(&chunk->bytes, size));
		offset = chunk->offset += size;
		if (!chunk->bytes.size)
			queue_pop(&buffer->chunks);
	}
}

int trace_bytes_peek(const struct trace_bytes *bytes, uint64_t offset, uint8_t *to, size_t size)
{
	const struct buffer *embedded = &bytes->embedded;

	if (embedded->size) {
		memcpy(to, embedded->bytes + embedded->size - bytes->size + offset, size);
		return 0;
	}
	for (size_t i = 0; size; i++) {
		struct file_range part = *part_at(bytes, i);
		size_t count;

		offset -= file_range_split(&part, min64(offset, part.size)).size;
		count = min64(size, part.size);
		if (file_range_peek(&part, to, count))
			return -1;
		to += count;
		size -= count;
	}
	return 0;
}

void trace_bytes_skip(struct trace_bytes *bytes, uint64_t size)
{
	bytes->size -= size;
	while (size && !bytes->embedded.size) {
		uint64_t count = min64(size, bytes->first.size);

		if (bytes->is_borrowed)
			file_range_split(&bytes->first, count);
		else
			file_range_drop_front(&bytes->first, count);
		if (!bytes->first.size && !queue_is_empty(&bytes->others)) {
			bytes->first = *queue_front(&bytes->others);
			queue_pop(&bytes->others);
		}
		size -= count;
	}
}

struct trace_bytes trace_bytes_borrow(const struct trace_bytes *bytes, uint64_t size)
{
	const struct buffer *embedded = &bytes->embedded;
	struct trace_bytes front = { .is_borrowed = true };

	if (embedded->size) {
		put_bytes(&front.embedded, embedded->bytes + embedded->size - bytes->size, size);
		front.size = size;
	}
	for (size_t i = 0; front.size < size; i++) {
		struct file_range part = *part_at(bytes, i);

		part.size = min64(part.size, size - front.size);
		add_part(&front, part);
	}
	return front;
}

bool trace_bytes_are_in_input(const struct trace_bytes *bytes, uint64_t size)
{
	if (bytes->embedded.size)
		return false;
	for (size_t i = 0; size; i++) {
		if (part_at(bytes, i)->scratch)
			return false;
		size -= min64(size, part_at(bytes, i)->size);
	}
	return true;
}

void fragment_data_put(struct buffer *list, struct fragment_data *data)
{
	struct trace_bytes *bytes = &data->bytes;

	put_bytes(list, data, sizeof(*data));
	for (size_t i = bytes->others.first; i < bytes->others.count; i++)
		put_bytes(list, &bytes->others.items[i], sizeof(struct file_range));
	if (bytes->embedded.size)
		put_bytes(list, bytes->embedded.bytes, bytes->embedded.size);
	vec_free(&bytes->others);
	buffer_free(&bytes->embedded);
}

size_t fragment_data_get(const struct buffer *list, size_t offset, struct fragment_data *data)
{
	struct trace_bytes old; /* whose arrays have been freed */

	memcpy(data, list->bytes + offset, sizeof(*data));
	offset += sizeof(*data);
	old = data->bytes;
	data->bytes = (struct trace_bytes){ .size = old.size, .first = old.first };
	for (size_t i = old.others.first; i < old.others.count; i++) {
		struct file_range *part = vec_add(&data->bytes.others);

		memcpy(part, list->bytes + offset, sizeof(*part));
		offset += sizeof(*part);
	}
	if (old.embedded.size)
		put_bytes(&data->bytes.embedded, list->bytes + offset, old.embedded.size);
	return offset + old.embedded.size;
}
