/*
 * Unpacks atom packets a vector at a time. A kernel's file includes this after it has defined:
 *
 *	look_up_header()	from a table for the 64 atom headers; 0 for any other byte
 *	power_of_2()		of each byte that is below 8
 *	zero_bytes()		a bit for each byte that is 0
 *	store_positions()	the low eight bytes of a bytes16, plus a number, as 32 bits each
 */
#ifndef DECODE_ETM_NATIVE_UNPACK_VECTOR_H
#define DECODE_ETM_NATIVE_UNPACK_VECTOR_H

#include "decode/etm/native/lexer.h"
#include "decode/etm/native/vector.h"

enum {
	VECTOR_GROUPS = VECTOR_BYTES / GROUP_TOKENS
};

/* A packet of eight atoms or more has one of these bits in its count. */
#define LONG_COUNTS UINT64_C(0xf8f8f8f8f8f8f8f8)

/* Atoms as bits, the oldest lowest. */
struct bit_writer {
	uint8_t *at;
	uint64_t pending;
	uint32_t count; /* of all so far */
};

/* At most 56. */
SPECIALIZED void put_bits(struct bit_writer *writer, uint64_t bits, uint32_t count)
{
	uint32_t used = writer->count % 8, whole_bytes = (used + count) / 8;
	uint64_t word = writer->pending | bits << used;

	store64(writer->at, word, false);
	writer->at += whole_bytes;
	writer->pending = word >> 8 * whole_bytes;
	writer->count += count;
}

/* Each group's atoms in one word, from those of its packets. Wrong for a group with a long one. */
SPECIALIZED vector64 join_atoms(vector8 bits, vector8 counts)
{
	vector16 scales = (vector16)power_of_2(counts) & 0xff;
	vector32 twos = (vector32)(((vector16)bits & 0xff) + ((vector16)bits >> 8) * scales);
	vector32 two_counts = (vector32)(((vector16)counts & 0xff) + ((vector16)counts >> 8));
	vector64 fours = (vector64)((twos & 0xffff) | twos >> 16 << (two_counts & 31));
	vector64 four_counts = (vector64)(two_counts + (two_counts >> 16));

	return (fours & UINT32_MAX) | fours >> 32 << (four_counts & 63);
}

/* For each byte, the sum of its group up to and with it. */
SPECIALIZED vector64 running_sums(vector8 counts)
{
	vector64 sums = (vector64)counts;

	sums += sums << 8;
	sums += sums << 16;
	return sums + (sums << 32);
}

#define ATOM_COUNT(count, bits) count
#define LOW_ATOMS(count, bits) (bits) & 0xff

SPECIALIZED uint32_t *unpack_vector(struct batch *batch, size_t first, struct bit_writer *writer,
				    uint32_t *position)
{
	static const uint8_t count_table[] = { EVERY_ATOM_PACKET(ATOM_COUNT) };
	static const uint8_t bits_table[] = { EVERY_ATOM_PACKET(LOW_ATOMS) };
	vector8 tokens = load_vector(batch->tokens + first);
	vector8 counts = look_up_header(count_table, tokens);
	vector64 atoms = join_atoms(look_up_header(bits_table, tokens), counts);
	vector64 sums = running_sums(counts), before = sums << 8;
	uint32_t addresses = zero_bytes(counts);

	memcpy(batch->atoms_in_group + first, &before, sizeof(before));
#pragma GCC unroll 4
	for (size_t i = 0; i < VECTOR_GROUPS; i++, first += GROUP_TOKENS) {
		uint8_t bits = (uint8_t)(addresses >> i * GROUP_TOKENS);

		batch->atoms_before_group[first / GROUP_TOKENS] = writer->count;
		store_positions(position, shuffle((bytes16)(words2){ before[i], 0 }, list_bits(bits)),
				writer->count);
		position += __builtin_popcountll(bits);
		if (__builtin_expect(!(((vector64)counts)[i] & LONG_COUNTS), 1)) {
			put_bits(writer, atoms[i], (uint32_t)(sums[i] >> 56));
			continue;
		}
		for (size_t token = first; token < first + GROUP_TOKENS; token++)
			put_bits(writer, atom_packets[batch->tokens[token]].bits,
				 atom_packets[batch->tokens[token]].count);
	}
	return position;
}

SPECIALIZED void spread_bits(edge_id *edges, const uint8_t *bits, size_t count)
{
	static const uint32_t numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
	const size_t lanes = VECTOR_BYTES / sizeof(*edges);

	for (size_t first = 0; first < count; first += 32) {
		vector32 word = (vector32){ 0 } + load32(bits + first / 8, false);

#pragma GCC unroll 8
		for (uint32_t at = 0; at < 32; at += lanes) {
			vector32 atoms = (word >> ((vector32)load_vector(numbers) + at) & 1) * EDGE_EXECUTED;

			memcpy(edges + first + at, &atoms, sizeof(atoms));
		}
	}
}

static KERNEL void unpack_with_vectors(struct batch *batch, edge_id *edges)
{
	uint8_t bits[BATCH_BYTES * MAX_PACKET_ATOMS / 8 + BATCH_SLACK];
	struct bit_writer writer = { .at = bits };
	uint32_t *position = batch->atoms_before_address;
	const size_t count = batch->token_count;

	/* These count as addresses, whose positions are the batch's end. */
	memset(batch->tokens + count, 0, VECTOR_BYTES);
	for (size_t first = 0; first < count; first += VECTOR_BYTES)
		position = unpack_vector(batch, first, &writer, position);
	store64(writer.at, writer.pending, false);
	position[0] = position[1] = batch->atom_count = writer.count;
	spread_bits(edges, bits, writer.count);
}

#endif
