/* Growing arrays. The decoders' working sets are bounded, so running out ends the program. */
#ifndef DECODE_MEMORY_H
#define DECODE_MEMORY_H

#include <stddef.h>

void *decode_zeros(size_t count, size_t item_size) __attribute__((returns_nonnull));

/* Zeros that will be read all over. `size` is a power of two. */
void *decode_table(size_t size) __attribute__((returns_nonnull));

/* Returns an array with room for `wanted` items, and updates `capacity`. */
void *decode_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
	__attribute__((returns_nonnull));

#endif
