#include "base/bytes.h"

#include "base/alloc.h"

const char *take_text(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	const uint8_t *text = take_bytes(cursor, length + 1);

	return text ? (const char *)text : "";
}

const char *take_sized_text(struct cursor *cursor)
{
	uint32_t size = take32(cursor);
	const uint8_t *text = take_bytes(cursor, size);

	return text && memchr(text, '\0', size) ? (const char *)text : "";
}

uint8_t *buffer_room(struct buffer *buffer, size_t size)
{
	buffer->bytes = vec_grow(buffer->bytes, &buffer->capacity, buffer->size + size, 1);
	return buffer->bytes + buffer->size;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ .big_endian = buffer->big_endian };
}

static uint8_t *extend(struct buffer *buffer, size_t size)
{
	uint8_t *room = buffer_room(buffer, size);

	buffer->size += size;
	return room;
}

void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(extend(buffer, size), bytes, size);
}

void put_zeros(struct buffer *buffer, size_t size)
{
	memset(extend(buffer, size), 0, size);
}

void put16(struct buffer *buffer, uint16_t value)
{
	store16(extend(buffer, 2), value, buffer->big_endian);
}

void put32(struct buffer *buffer, uint32_t value)
{
	store32(extend(buffer, 4), value, buffer->big_endian);
}

void put64(struct buffer *buffer, uint64_t value)
{
	store64(extend(buffer, 8), value, buffer->big_endian);
}

void put_sized_text(struct buffer *buffer, const char *text)
{
	size_t length = strlen(text);
	size_t padded = round_up(length + 1, 64);

	put32(buffer, (uint32_t)padded);
	put_bytes(buffer, text, length);
	put_zeros(buffer, padded - length);
}
