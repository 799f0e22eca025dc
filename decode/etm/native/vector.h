/*
 * What the vector kernels' two passes share. A kernel's file includes it after it has defined
 * KERNEL, which marks its functions, and VECTOR_BYTES.
 */
#ifndef DECODE_ETM_NATIVE_VECTOR_H
#define DECODE_ETM_NATIVE_VECTOR_H

#include "base/byte_table.h"
#include "base/bytes.h"

/* So that each use is compiled for its constant arguments. */
#define SPECIALIZED static inline KERNEL __attribute__((always_inline))

typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef uint8_t vector8 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vector16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vector32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vector64 __attribute__((vector_size(VECTOR_BYTES)));

#define LIST_BIT(byte, bit) \
	((uint64_t)((byte) >> (bit)&1) * (bit) << 8 * __builtin_popcount((byte) % (1 << (bit))))
#define LIST_BITS(byte)                                                                  \
	(LIST_BIT(byte, 1) | LIST_BIT(byte, 2) | LIST_BIT(byte, 3) | LIST_BIT(byte, 4) | \
	 LIST_BIT(byte, 5) | LIST_BIT(byte, 6) | LIST_BIT(byte, 7))

typedef uint64_t words2 __attribute__((vector_size(16)));
typedef uint16_t halves8 __attribute__((vector_size(16)));

/* The numbers of the bits that are set, a byte each. */
SPECIALIZED bytes16 list_bits(size_t bits)
{
	static const uint64_t lists[256] = { EVERY_BYTE(LIST_BITS) };

	return (bytes16)(words2){ lists[bits], 0 };
}

SPECIALIZED bytes16 load_16(const uint8_t *at)
{
	bytes16 bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return bytes;
}

SPECIALIZED vector8 load_vector(const void *at)
{
	vector8 bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return bytes;
}

#endif
