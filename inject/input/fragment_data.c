#include "inject/input/fragment_data.h"

void fragment_data_free(struct fragment_data *fragment_data)
{
	for (size_t i = fragment_data->parts.first; i < fragment_data->parts.count; i++)
		file_range_drop_front(&fragment_data->parts.items[i],
				      fragment_data->parts.items[i].size);
	vec_free(&fragment_data->parts);
	buffer_free(&fragment_data->embedded);
}

void fragment_data_put(struct buffer *list, struct fragment_data *fragment_data)
{
	put_bytes(list, fragment_data, sizeof(*fragment_data));
	for (size_t i = fragment_data->parts.first; i < fragment_data->parts.count; i++)
		put_bytes(list, &fragment_data->parts.items[i], sizeof(struct file_range));
	if (fragment_data->embedded.size)
		put_bytes(list, fragment_data->embedded.bytes, fragment_data->embedded.size);
	vec_free(&fragment_data->parts);
	buffer_free(&fragment_data->embedded);
}

size_t fragment_data_get(const struct buffer *list, size_t offset,
			 struct fragment_data *fragment_data)
{
	struct fragment_data old; /* its pointers to parts and bytes lead nowhere */

	memcpy(&old, list->bytes + offset, sizeof(old));
	offset += sizeof(old);
	*fragment_data = (struct fragment_data){ .fragment = old.fragment,
						 .buffer = old.buffer,
						 .size = old.size };
	for (size_t i = old.parts.first; i < old.parts.count; i++) {
		struct file_range *part = vec_add(&fragment_data->parts);

		memcpy(part, list->bytes + offset, sizeof(*part));
		offset += sizeof(*part);
	}
	if (old.embedded.size)
		put_bytes(&fragment_data->embedded, list->bytes + offset, old.embedded.size);
	return offset + old.embedded.size;
}

void fragment_data_take(struct fragment_data *fragment_data, uint64_t end)
{
	struct aux_buffer *buffer = fragment_data->buffer;
	uint64_t offset = queue_front(&buffer->chunks)->offset;

	while (!queue_is_empty(&buffer->chunks) && queue_front(&buffer->chunks)->offset == offset &&
	       offset < end) {
		struct chunk *chunk = queue_front(&buffer->chunks);
		uint64_t size = min64(chunk->bytes.size, end - offset);

		*vec_add(&fragment_data->parts) = file_range_split(&chunk->bytes, size);
		fragment_data->size += size;
		offset = chunk->offset += size;
		if (!chunk->bytes.size)
			queue_pop(&buffer->chunks);
	}
}

int fragment_data_peek(const struct fragment_data *fragment_data, uint64_t offset, uint8_t *bytes,
		       size_t size)
{
	const struct buffer *embedded = &fragment_data->embedded;

	if (embedded->size) {
		memcpy(bytes, embedded->bytes + embedded->size - fragment_data->size + offset,
		       size);
		return 0;
	}
	for (size_t i = fragment_data->parts.first; size; i++) {
		struct file_range part = fragment_data->parts.items[i];
		size_t count;

		offset -= file_range_split(&part, min64(offset, part.size)).size;
		count = min64(size, part.size);
		if (file_range_peek(&part, bytes, count))
			return -1;
		bytes += count;
		size -= count;
	}
	return 0;
}

void fragment_data_skip(struct fragment_data *fragment_data, uint64_t size)
{
	fragment_data->size -= size;
	while (size && !fragment_data->embedded.size) {
		struct file_range *part = queue_front(&fragment_data->parts);
		uint64_t count = min64(size, part->size);

		file_range_drop_front(part, count);
		if (!part->size)
			queue_pop(&fragment_data->parts);
		size -= count;
	}
}

bool fragment_data_is_in_input(const struct fragment_data *fragment_data, uint64_t size)
{
	if (fragment_data->embedded.size)
		return false;
	for (size_t i = fragment_data->parts.first; size; i++) {
		if (fragment_data->parts.items[i].scratch)
			return false;
		size -= min64(size, fragment_data->parts.items[i].size);
	}
	return true;
}

struct fragment_data fragment_data_front(const struct fragment_data *fragment_data, uint64_t size)
{
	struct fragment_data front = { .fragment = fragment_data->fragment };

	for (size_t i = fragment_data->parts.first; front.size < size; i++) {
		struct file_range part = fragment_data->parts.items[i];

		part.size = min64(part.size, size - front.size);
		*vec_add(&front.parts) = part;
		front.size += part.size;
	}
	return front;
}
