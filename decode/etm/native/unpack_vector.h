/*
 * Unpacks atom packets a vector at a time. A variant's file includes this after it has defined:
 *
 *	look_up_header()	from a table for the 64 atom headers; 0 for any other byte
 *	power_of_2()		of each byte that is below 8
 *	zero_bytes()		a bit for each byte that is 0
 *	list_positions()	for each address, the atoms before it
 *	spread_bits()		EDGE_EXECUTED or 0 for each bit
 */
#ifndef DECODE_ETM_NATIVE_UNPACK_VECTOR_H
#define DECODE_ETM_NATIVE_UNPACK_VECTOR_H

#include "decode/etm/native/lexer.h"
#include "decode/etm/native/vector.h"

enum {
	VECTOR_GROUPS = VECTOR_BYTES / GROUP_TOKENS,
	MAX_GROUPS = SCAN_BYTES / GROUP_TOKENS
};

/* A packet of eight atoms or more has one of these bits in its count. */
#define LONG_COUNTS UINT64_C(0xf8f8f8f8f8f8f8f8)

/* Atoms as bits, the oldest lowest. */
struct bit_writer {
	uint8_t *bits;
	uint64_t pending; /* those of the last byte */
	uint64_t count;
};

/* At most 56. */
SPECIALIZED void put_bits(struct bit_writer *writer, uint64_t bits, uint64_t count)
{
	uint64_t used = writer->count % 8, word = writer->pending | bits << used;

	store64(writer->bits + writer->count / 8, word, false);
	writer->pending = word >> ((used + count) & 56);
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
#define LOW_ATOMS(count, bits) ((bits)&0xff)

/* For each group of tokens. */
struct groups {
	uint64_t atoms[MAX_GROUPS];
	uint64_t sums[MAX_GROUPS]; /* of atoms; above 255 if the group has a long packet */
	uint8_t addresses[MAX_GROUPS + 2 * sizeof(uint64_t)]; /* a bit for each token */
};

SPECIALIZED void join_groups(struct scan *scan, struct groups *groups, size_t count)
{
	static const uint8_t count_table[] = { EVERY_ATOM_PACKET(ATOM_COUNT) };
	static const uint8_t bits_table[] = { EVERY_ATOM_PACKET(LOW_ATOMS) };

	for (size_t group = 0; group < count; group += VECTOR_GROUPS) {
		vector8 tokens = load_vector(scan->tokens + group * GROUP_TOKENS);
		vector8 counts = look_up_header(count_table, tokens);
		vector64 atoms = join_atoms(look_up_header(bits_table, tokens), counts);
		vector64 sums = running_sums(counts), before = sums << 8;
		uint64_t addresses = zero_bytes(counts);

		sums = sums >> 56 | (vector64)(((vector64)counts & LONG_COUNTS) != 0) << 8;
		memcpy(scan->atoms_in_group + group * GROUP_TOKENS, &before, sizeof(before));
		memcpy(groups->atoms + group, &atoms, sizeof(atoms));
		memcpy(groups->sums + group, &sums, sizeof(sums));
		memcpy(groups->addresses + group, &addresses, VECTOR_GROUPS);
	}
}

SPECIALIZED uint32_t put_groups(struct scan *scan, const struct groups *groups, size_t count,
				uint8_t *bits)
{
	struct bit_writer writer = { .bits = bits };

	for (size_t group = 0; group < count; group++) {
		const uint8_t *tokens = scan->tokens + group * GROUP_TOKENS;

		scan->atoms_before_group[group] = (uint32_t)writer.count;
		if (__builtin_expect(groups->sums[group] <= UINT8_MAX, 1)) {
			put_bits(&writer, groups->atoms[group], groups->sums[group]);
			continue;
		}
		for (size_t i = 0; i < GROUP_TOKENS; i++)
			put_bits(&writer, atom_packets[tokens[i]].bits,
				 atom_packets[tokens[i]].count);
	}
	put_bits(&writer, 0, 0);
	return (uint32_t)writer.count;
}

SPECIALIZED size_t count_lone_addresses(const struct scan *scan, uint8_t *addresses, size_t groups)
{
	size_t count = 0;

	memset(addresses + groups, 0xff, 2 * sizeof(uint64_t));
	for (;; addresses += 7) {
		uint64_t bits = load_word(addresses), pairs = bits & bits >> 1 & (BIT64(56) - 1);

		if (pairs)
			return min64(
				count + (size_t)__builtin_popcountll(bits & ~pairs & (pairs - 1)),
				scan->address_count);
		count += (size_t)__builtin_popcountll(bits << 8);
	}
}

static VARIANT void unpack_with_vectors(struct scan *scan, struct flow *flow)
{
	uint8_t bits[SCAN_BYTES * MAX_PACKET_ATOMS / 8 + SCAN_SLACK];
	const size_t count = (scan->token_count + GROUP_TOKENS - 1) / GROUP_TOKENS;
	struct groups groups;

	/* These count as addresses, whose positions are the scan's end. */
	memset(scan->tokens + scan->token_count, 0, VECTOR_BYTES);
	join_groups(scan, &groups, count);
	scan->atom_count = put_groups(scan, &groups, count, bits);
	list_positions(scan, groups.addresses, count);
	scan->atoms_before_address[scan->address_count] = scan->atom_count;
	scan->lone_addresses = count_lone_addresses(scan, groups.addresses, count);
	flow_reserve(flow, scan->atom_count + SCAN_SLACK);
	spread_bits(flow->edges + flow->edge_count, bits, scan->atom_count);
}

static VARIANT uint64_t add_up_with_vectors(const struct block_store *store, const edge_id *edges,
					    size_t count)
{
	const size_t lanes = VECTOR_BYTES / sizeof(*edges), whole = count / lanes * lanes;
	vector32 sums = { 0 }, all = { 0 };
	uint32_t sum = 0, any = 0;

	/* With one added, a count that does not fit shows in a bit of its own. */
#pragma GCC unroll 4
	for (size_t i = 0; i < whole; i += lanes) {
		vector32 counts = ((vector32)load_vector(edges + i) >> ID_COUNT_SHIFT) + 1;

		sums += counts;
		all |= counts;
	}
	for (size_t i = 0; i < lanes; i++) {
		sum += sums[i];
		any |= all[i];
	}
	return any > ID_MAX_COUNT
		       ? edges_instructions(store, edges, count)
		       : sum - whole + edges_instructions(store, edges + whole, count - whole);
}

#endif
