#include "inject/feed/consignment.h"

void consignment_free(struct consignment *consignment)
{
	for (size_t i = consignment->parts.first; i < consignment->parts.count; i++)
		stored_drop_front(&consignment->parts.items[i], consignment->parts.items[i].size);
	vec_free(&consignment->parts);
	buffer_free(&consignment->embedded);
}

void consignment_load(struct consignment *consignment, uint64_t end)
{
	struct stream *stream = consignment->stream;
	uint64_t offset = queue_front(&stream->chunks)->offset;

	while (!queue_is_empty(&stream->chunks) && queue_front(&stream->chunks)->offset == offset &&
	       offset < end) {
		struct chunk *chunk = queue_front(&stream->chunks);
		uint64_t size = min64(chunk->bytes.size, end - offset);

		*vec_add(&consignment->parts) = stored_split(&chunk->bytes, size);
		consignment->size += size;
		offset = chunk->offset += size;
		if (!chunk->bytes.size)
			queue_pop(&stream->chunks);
	}
}

int consignment_read(struct consignment *consignment, uint8_t *bytes, size_t size)
{
	const struct buffer *embedded = &consignment->embedded;

	consignment->size -= size;
	if (embedded->size) {
		memcpy(bytes, embedded->bytes + embedded->size - consignment->size - size, size);
		return 0;
	}
	while (size) {
		struct stored *part = queue_front(&consignment->parts);
		size_t count = min64(size, part->size);

		if (stored_peek(part, bytes, count))
			return -1;
		stored_drop_front(part, count);
		if (!part->size)
			queue_pop(&consignment->parts);
		bytes += count;
		size -= count;
	}
	return 0;
}
