/*
 * What the vector variants' two passes share. A variant's file includes it after it has defined
 * VARIANT, which marks its functions, and VECTOR_BYTES.
 */
#ifndef DECODE_ETM_NATIVE_VECTOR_H
#define DECODE_ETM_NATIVE_VECTOR_H

#include "base/bytes.h"

/* So that each use is compiled for its constant arguments. */
#define SPECIALIZED static inline VARIANT __attribute__((always_inline))

typedef uint8_t vector8 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vector16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vector32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vector64 __attribute__((vector_size(VECTOR_BYTES)));

SPECIALIZED vector8 load_vector(const void *at)
{
	vector8 bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return bytes;
}

#endif
