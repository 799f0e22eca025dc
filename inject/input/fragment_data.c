#include "inject/input/fragment_data.h"

void fragment_data_free(struct fragment_data *fragment_data)
{
	for (size_t i = fragment_data->parts.first; i < fragment_data->parts.count; i++)
		stored_drop_front(&fragment_data->parts.items[i],
				  fragment_data->parts.items[i].size);
	vec_free(&fragment_data->parts);
	buffer_free(&fragment_data->embedded);
}

void fragment_data_load(struct fragment_data *fragment_data, uint64_t end)
{
	struct stream *stream = fragment_data->stream;
	uint64_t offset = queue_front(&stream->chunks)->offset;

	while (!queue_is_empty(&stream->chunks) && queue_front(&stream->chunks)->offset == offset &&
	       offset < end) {
		struct chunk *chunk = queue_front(&stream->chunks);
		uint64_t size = min64(chunk->bytes.size, end - offset);

		*vec_add(&fragment_data->parts) = stored_split(&chunk->bytes, size);
		fragment_data->size += size;
		offset = chunk->offset += size;
		if (!chunk->bytes.size)
			queue_pop(&stream->chunks);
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
		struct stored *part = queue_front(&fragment_data->parts);
		size_t count = min64(size, part->size);

		if (stored_peek(part, bytes, count))
			return -1;
		stored_drop_front(part, count);
		if (!part->size)
			queue_pop(&fragment_data->parts);
		bytes += count;
		size -= count;
	}
	return 0;
}
