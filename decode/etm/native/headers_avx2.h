/* Finds the packets between atoms from bit masks of the bytes, with no branch on any one. */
#ifndef DECODE_ETM_NATIVE_HEADERS_AVX2_H
#define DECODE_ETM_NATIVE_HEADERS_AVX2_H

#include <stddef.h>
#include <stdint.h>

#include "decode/etm/native/avx2.h"

#ifdef AVX2

/*
 * Lists where those packets start, and then eight zeros. Returns how many there are. The list is
 * right up to and with the first that is no plain address, and may end at a run of 48 atom packets
 * or more. It reads up to 64 bytes too far.
 */
AVX2 size_t list_headers(uint16_t *list, const uint8_t *bytes, size_t size);

#endif

#endif
