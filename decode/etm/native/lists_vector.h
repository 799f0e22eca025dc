/*
 * Lists what a mask picks, with shuffles of 16 bytes. A variant's file includes this after it has
 * defined:
 *
 *	bytes16, shuffle()	a byte of one vector for each index in another
 *	widen()			the low eight bytes as 16-bit numbers
 *	store_positions()	the low eight bytes, plus a number, as 32 bits each
 */
#ifndef DECODE_ETM_NATIVE_LISTS_VECTOR_H
#define DECODE_ETM_NATIVE_LISTS_VECTOR_H

#include "base/byte_table.h"
#include "decode/etm/native/lexer.h"
#include "decode/etm/native/vector.h"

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

/*
 * These three append to a list, eight bytes of trace at a time, and return its new end. `mask` is
 * read by bytes, the lowest first.
 */

SPECIALIZED uint8_t *list_tokens(uint8_t *list, const uint8_t *bytes, const void *mask,
				 size_t stride)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < stride / 8; i++) {
		size_t bits = ((const uint8_t *)mask)[i];
		bytes16 tokens = shuffle(load_16(bytes + 8 * i), list_bits(bits));

		memcpy(list, &tokens, 8);
		list += __builtin_popcountll(bits);
	}
	return list;
}

SPECIALIZED uint16_t *list_offsets(uint16_t *list, halves8 *firsts, const void *mask, size_t stride)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < stride / 8; i++, *firsts += 8) {
		size_t bits = ((const uint8_t *)mask)[i];
		halves8 offsets = (halves8)widen(list_bits(bits)) + *firsts;

		memcpy(list, &offsets, sizeof(offsets));
		list += __builtin_popcountll(bits);
	}
	return list;
}

/* The four bytes after each header. Eight bytes hold at most four timestamps. */
SPECIALIZED uint32_t *list_payloads(uint32_t *list, const uint8_t *bytes, const void *mask,
				    size_t stride)
{
	const bytes16 owners = { 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3 };
	const bytes16 distances = { 1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4 };

#pragma GCC unroll 8
	for (size_t i = 0; i < stride / 8; i++) {
		size_t bits = ((const uint8_t *)mask)[i];
		bytes16 payloads = shuffle(load_16(bytes + 8 * i),
					   shuffle(list_bits(bits), owners) + distances);

		memcpy(list, &payloads, sizeof(payloads));
		list += __builtin_popcountll(bits);
	}
	return list;
}

SPECIALIZED void list_packets(struct scan *scan, size_t stride)
{
	const struct chunk *end = scan->chunks + scan->chunk_count;
	const uint8_t *bytes = scan->bytes;
	uint16_t *address = scan->address_offsets;
	uint8_t *token = scan->tokens;
	halves8 firsts = { 0 };

	for (struct chunk *chunk = scan->chunks; chunk < end; chunk++, bytes += stride) {
		chunk->tokens_before = (uint16_t)(token - scan->tokens);
		token = list_tokens(token, bytes, &chunk->tokens, stride);
		address = list_offsets(address, &firsts, &chunk->addresses, stride);
	}
	scan->token_count = (size_t)(token - scan->tokens);
	scan->address_count = (size_t)(address - scan->address_offsets);
}

SPECIALIZED void list_positions(struct scan *scan, const uint8_t *addresses, size_t count)
{
	uint32_t *position = scan->atoms_before_address;

#pragma GCC unroll 2
	for (size_t group = 0; group < count; group++) {
		size_t bits = addresses[group];

		store_positions(position,
				shuffle(load_16(scan->atoms_in_group + group * GROUP_TOKENS),
					list_bits(bits)),
				scan->atoms_before_group[group]);
		position += __builtin_popcountll(bits);
	}
}

SPECIALIZED void spread_bits(edge_id *edges, const uint8_t *bits, size_t count)
{
	static const uint32_t numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
	const size_t lanes = VECTOR_BYTES / sizeof(*edges);

	for (size_t first = 0; first < count; first += 32) {
		vector32 word = (vector32){ 0 } + load32(bits + first / 8, false);

#pragma GCC unroll 8
		for (uint32_t at = 0; at < 32; at += lanes) {
			vector32 atoms =
				(word >> ((vector32)load_vector(numbers) + at) & 1) * EDGE_EXECUTED;

			memcpy(edges + first + at, &atoms, sizeof(atoms));
		}
	}
}

#endif
