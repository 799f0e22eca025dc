/* Plain A64 address packets, parsed without branching on their form, which is hard to predict. */
#ifndef DECODE_ETM_NATIVE_ADDRESS_H
#define DECODE_ETM_NATIVE_ADDRESS_H

#include <stdbool.h>

#include "base/bytes.h"

/* The size of the packet that starts with these bytes, or 0 if it is of another kind. */
static inline size_t address_size(uint64_t bytes)
{
	static const uint8_t sizes[256] = {
		[0x90] = 1, [0x91] = 1, [0x92] = 1, [0x95] = 2, [0x9a] = 5, [0x9d] = 9
	};

	return (size_t)sizes[bytes & 0xff] + ((uint16_t)(bytes & 0x80ff) == 0x8095);
}

/* `latest` points at the last of three earlier addresses. It reads 9 bytes. */
static inline uint64_t address_parse(const uint8_t *at, size_t size, const uint64_t *latest)
{
	static const struct {
		/* By size: what stays of the old address, and which bits move by 2, 1 and 0. */
		uint64_t old[10], first[10], second[10], rest[10];
		int8_t age[256];
	} forms = {
		{ [1] = UINT64_MAX,
		  [2] = ~UINT64_C(0x1ff),
		  [3] = ~UINT64_C(0x1ffff),
		  [5] = ~UINT64_C(0xffffffff) },
		{ [2] = 0x7f, [3] = 0x7f, [5] = 0x7f, [9] = 0x7f },
		{ [3] = 0xff00, [5] = 0x7f00, [9] = 0x7f00 },
		{ [5] = 0xffff0000, [9] = ~UINT64_C(0xffff) },
		{ [0x91] = -1, [0x92] = -2 },
	};
	uint64_t payload = load_word(at + 1);

	return (latest[forms.age[at[0]]] & forms.old[size]) +
	       ((payload & forms.rest[size]) + 4 * (payload & forms.first[size]) +
		2 * (payload & forms.second[size]));
}

/* False also for an offset that is not aligned. */
static inline bool is_instruction_offset(uint64_t offset, uint32_t code_size)
{
	return (offset >> 2 | offset << 62) < code_size / 4;
}

#endif
