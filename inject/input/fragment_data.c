#include "inject/input/fragment_data.h"

void fragment_data_free(struct fragment_data *fragment_data)
{
	for (size_t i = fragment_data->parts.first; i < fragment_data->parts.count; i++)
		file_range_drop_front(&fragment_data->parts.items[i],
				      fragment_data->parts.items[i].size);
	vec_free(&fragment_data->parts);
	buffer_free(&fragment_data->embedded);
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

int fragment_data_read(struct fragment_data *fragment_data, uint8_t *bytes, size_t size)
{
	const struct buffer *embedded = &fragment_data->embedded;

	fragment_data->size -= size;
	if (embedded->size) {
		memcpy(bytes, embedded->bytes + embedded->size - fragment_data->size - size, size);
		return 0;
	}
	while (size) {
		struct file_range *part = queue_front(&fragment_data->parts);
		size_t count = min64(size, part->size);

		if (file_range_peek(part, bytes, count))
			return -1;
		file_range_drop_front(part, count);
		if (!part->size)
			queue_pop(&fragment_data->parts);
		bytes += count;
		size -= count;
	}
	return 0;
}
