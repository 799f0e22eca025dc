/* Reading and allocating. The decoders' working sets are bounded, so running out ends the program.
 */
#ifndef DECODE_MEMORY_H
#define DECODE_MEMORY_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* Eight little-endian bytes at any address. */
static inline uint64_t load_word(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return le64toh(word);
}

void *decode_zeros(size_t count, size_t item_size) __attribute__((returns_nonnull));

/* Zeros that will be read all over. `size` is a power of two. */
void *decode_table(size_t size) __attribute__((returns_nonnull));

/* Returns an array with room for `wanted` items, and updates `capacity`. */
void *decode_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
	__attribute__((returns_nonnull));

#endif
