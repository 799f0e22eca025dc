/* Reading and writing bytes in a file's byte order, with bounds checks. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define BIT64(n) (UINT64_C(1) << (n))

static inline uint16_t load16(const uint8_t *at, bool big_endian)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian ? be16toh(value) : le16toh(value);
}

static inline uint32_t load32(const uint8_t *at, bool big_endian)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian ? be32toh(value) : le32toh(value);
}

static inline uint64_t load64(const uint8_t *at, bool big_endian)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian ? be64toh(value) : le64toh(value);
}

/* Eight bytes of trace, which is little-endian in any file. */
static inline uint64_t load_word(const uint8_t *at)
{
	return load64(at, false);
}

/* The store functions return the address after the value. */
static inline uint8_t *store16(uint8_t *at, uint16_t value, bool big_endian)
{
	value = big_endian ? htobe16(value) : htole16(value);
	memcpy(at, &value, sizeof(value));
	return at + sizeof(value);
}

static inline uint8_t *store32(uint8_t *at, uint32_t value, bool big_endian)
{
	value = big_endian ? htobe32(value) : htole32(value);
	memcpy(at, &value, sizeof(value));
	return at + sizeof(value);
}

static inline uint8_t *store64(uint8_t *at, uint64_t value, bool big_endian)
{
	value = big_endian ? htobe64(value) : htole64(value);
	memcpy(at, &value, sizeof(value));
	return at + sizeof(value);
}

static inline uint64_t min64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

/*
 * A position in untrusted bytes. Reading past the end gives zeros and sets `overrun`, so that a
 * parser reads like the format's description and checks once.
 */
struct cursor {
	const uint8_t *at;
	size_t left;
	bool big_endian;
	bool overrun;
};

static inline struct cursor cursor_over(const uint8_t *bytes, size_t size, bool big_endian)
{
	return (struct cursor){ .at = bytes, .left = size, .big_endian = big_endian };
}

/* Steps over `count` items and returns the first, or NULL if they are not all there. */
static inline const uint8_t *take_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
	const uint8_t *first = cursor->at;

	if (cursor->overrun || count > cursor->left / item_size) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	if (count) {
		cursor->at += count * item_size;
		cursor->left -= count * item_size;
	}
	return first;
}

static inline const uint8_t *take_bytes(struct cursor *cursor, uint64_t size)
{
	return take_array(cursor, size, 1);
}

static inline uint16_t take16(struct cursor *cursor)
{
	const uint8_t *at = take_bytes(cursor, 2);

	return at ? load16(at, cursor->big_endian) : 0;
}

static inline uint32_t take32(struct cursor *cursor)
{
	const uint8_t *at = take_bytes(cursor, 4);

	return at ? load32(at, cursor->big_endian) : 0;
}

static inline uint64_t take64(struct cursor *cursor)
{
	const uint8_t *at = take_bytes(cursor, 8);

	return at ? load64(at, cursor->big_endian) : 0;
}

/* A string that ends in NUL; "" after an overrun. */
const char *take_text(struct cursor *cursor);

/* A string of the header features: a 32-bit length, then text and padding. */
const char *take_sized_text(struct cursor *cursor);

/* Bytes being assembled. All zeros is an empty little-endian buffer. */
struct buffer {
	uint8_t *bytes;
	size_t size, capacity;
	bool big_endian;
};

/* Makes room for `size` more bytes and returns where they go, without counting them. */
uint8_t *buffer_room(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);
void put_bytes(struct buffer *buffer, const void *bytes, size_t size);
void put_zeros(struct buffer *buffer, size_t size);
void put16(struct buffer *buffer, uint16_t value);
void put32(struct buffer *buffer, uint32_t value);
void put64(struct buffer *buffer, uint64_t value);
void put_sized_text(struct buffer *buffer, const char *text);

static inline struct cursor buffer_cursor(const struct buffer *buffer)
{
	return cursor_over(buffer->bytes, buffer->size, buffer->big_endian);
}

#endif
