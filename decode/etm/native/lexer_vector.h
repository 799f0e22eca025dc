/*
 * The lexer on bit masks of 64 bytes, with no branch on any one packet. A variant's file includes
 * this after it has defined:
 *
 *	struct window, load_window()	64 bytes
 *	top_bits()			a bit for each of them that is 0x80 or more
 *	bytes_equal(), bytes_within()	and for those of one value, or in a range
 *	list_packets()			the scan's tokens, and what its addresses need
 *	list_payloads()			the four bytes after each header of a mask
 *	resolve_timestamps()		see read_short_timestamps()
 */
#ifndef DECODE_ETM_NATIVE_LEXER_VECTOR_H
#define DECODE_ETM_NATIVE_LEXER_VECTOR_H

#include "decode/etm/native/lexer.h"
#include "decode/etm/native/vector.h"

/* The packets to look for, besides atoms and addresses. */
enum {
	WITH_TIMESTAMPS = 1 << 0,
	WITH_CYCLES = 1 << 1
};

/* What each byte would start, if it were a header. */
struct candidates {
	uint64_t continued; /* the top bits */
	uint64_t atoms, addresses, timestamps, cycles, markers;
	/* By what follows the header: fixed bytes, or numbers of seven bits to a byte. */
	uint64_t one_byte, short_addresses, four_bytes, eight_bytes;
	uint64_t one_count, two_counts, timestamps_with_count;
};

SPECIALIZED void add_cycle_counts(struct candidates *all, struct window window, bool carry_commits)
{
	uint64_t longs = bytes_equal(window, HEADER_CYCLES_LONG);

	all->cycles = bytes_within(window, FIRST_CYCLES_HEADER, LAST_CYCLES_HEADER);
	all->one_byte = bytes_within(window, FIRST_CYCLES_HEADER, HEADER_CYCLES_LONG - 1);
	all->one_count = carry_commits ? bytes_equal(window, HEADER_CYCLES_UNKNOWN) : longs;
	all->two_counts = carry_commits ? longs : 0;
}

SPECIALIZED struct candidates classify(const uint8_t *at, const struct etm_config *config,
				       unsigned kinds)
{
	struct window window = load_window(at);
	struct candidates all = {
		.continued = top_bits(window),
		.atoms = bytes_within(window, FIRST_ATOM_HEADER, UINT8_MAX),
		.addresses = bytes_within(window, HEADER_ADDRESS_MATCH, HEADER_ADDRESS_MATCH + 2),
		.short_addresses = bytes_equal(window, HEADER_ADDRESS_SHORT),
		.four_bytes = bytes_equal(window, HEADER_ADDRESS_32),
		.eight_bytes = bytes_equal(window, HEADER_ADDRESS_64),
	};

	all.addresses |= all.short_addresses | all.four_bytes | all.eight_bytes;
	if (kinds & WITH_TIMESTAMPS && kinds & WITH_CYCLES)
		all.timestamps_with_count = bytes_equal(window, HEADER_TIMESTAMP_WITH_CYCLES);
	if (kinds & WITH_TIMESTAMPS)
		all.timestamps = bytes_equal(window, HEADER_TIMESTAMP) | all.timestamps_with_count;
	if (kinds & WITH_TIMESTAMPS && config->timestamp_markers)
		all.markers = bytes_equal(window, HEADER_TIMESTAMP_MARKER);
	if (kinds & WITH_CYCLES)
		add_cycle_counts(&all, window, config->counts_carry_commits);
	return all;
}

struct payloads {
	uint64_t all, timestamps, counts;
};

/* The numbers that follow these bytes. The carry runs up to each one's last byte. */
SPECIALIZED uint64_t numbers_after(const struct candidates *all, uint64_t bytes)
{
	return (all->continued + (bytes << 1)) ^ all->continued;
}

SPECIALIZED uint64_t counts_of(const struct candidates *all, uint64_t headers)
{
	uint64_t firsts = numbers_after(all, all->two_counts & headers);
	uint64_t stamps = numbers_after(all, all->timestamps_with_count & headers);

	return firsts | numbers_after(all, (all->one_count & headers) |
						   ((firsts | stamps) & ~all->continued));
}

SPECIALIZED struct payloads payloads_of(const struct candidates *all, uint64_t headers)
{
	uint64_t shorts = all->short_addresses & headers, eights = all->eight_bytes & headers;
	uint64_t longs = (all->four_bytes & headers) | eights | eights << 4, fixed;
	struct payloads payloads = { .timestamps = numbers_after(all, all->timestamps & headers),
				     .counts = counts_of(all, headers) };

	longs |= longs << 1;
	fixed = longs | longs << 2 | shorts | (shorts << 1 & all->continued) |
		(all->one_byte & headers);
	payloads.all = fixed << 1 | payloads.timestamps | payloads.counts;
	return payloads;
}

/*
 * A payload byte can look like a header. So take all that do for headers, strike out those in
 * payloads, and repeat until nothing changes. Each pass settles at least the first that was wrong.
 */
SPECIALIZED struct payloads find_payloads(const struct candidates *all, uint64_t possible)
{
	uint64_t candidates =
		possible & (all->short_addresses | all->four_bytes | all->eight_bytes |
			    all->timestamps | all->one_byte | all->one_count | all->two_counts);
	struct payloads payloads = payloads_of(all, candidates);
	uint64_t headers;

	do {
		headers = candidates & ~payloads.all;
		payloads = payloads_of(all, headers);
	} while (headers != (candidates & ~payloads.all));
	return payloads;
}

/* The bits that have three more above them. */
SPECIALIZED uint64_t runs_of_4(uint64_t bits)
{
	bits &= bits >> 1;
	return bits & bits >> 2;
}

/*
 * As scan_read_timestamps(), if none has more than four bytes. resolve_timestamps() turns the
 * payloads after list[0] into the low halves of their values, and returns whether none falls.
 */
SPECIALIZED bool read_short_timestamps(struct scan *scan, size_t stride)
{
	uint32_t list[1 + SCAN_BYTES / 2 + SCAN_SLACK], *end = list + 1;
	const uint32_t *latest[ARRAY_SIZE(scan->chunks)];
	const uint64_t high_half = scan->timestamp >> 32 << 32;
	const size_t count = scan->chunk_count;
	const uint8_t *bytes = scan->bytes;
	bool rises;

	list[0] = (uint32_t)scan->timestamp;
	for (size_t i = 0; i < count; i++, bytes += stride) {
		latest[i] = end - 1;
		if (scan->chunks[i].timestamps)
			end = list_payloads(end, bytes, &scan->chunks[i].timestamps, stride);
	}
	/* The highest that there can be fills up the last vector. */
	for (size_t i = 0; i < VECTOR_BYTES / sizeof(*end); i++)
		end[i] = 0x7fffffff;
	rises = resolve_timestamps(list, (size_t)(end - list) - 1);
	for (size_t i = 0; i < count; i++)
		scan->chunks[i].timestamp = high_half | *latest[i];
	return rises;
}

/* Fills in the chunks' masks. Returns whether a timestamp has more than four bytes. */
SPECIALIZED bool find_headers(struct scan *scan, unsigned kinds, size_t stride)
{
	const struct etm_config config = *scan->config;
	const uint8_t *at = scan->bytes, *const end = at + scan->size;
	struct chunk *chunk = scan->chunks;
	uint64_t carried = 0, stops = 0, wide = 0, markers = 0;

	for (; !stops; at += stride, chunk++) {
		struct candidates all = classify(at, &config, kinds);
		uint64_t possible = (BIT64(stride) - 1) & ~carried, headers;
		struct payloads payloads = find_payloads(&all, possible);
		uint64_t long_stamps = runs_of_4(payloads.timestamps & all.continued);
		uint64_t long_counts = runs_of_4(payloads.counts & all.continued);

		headers = possible & ~payloads.all;
		carried = payloads.all >> stride;
		stops = (headers &
			 ~(all.atoms | all.addresses | all.cycles | all.markers | all.timestamps)) |
			(long_stamps & long_stamps >> 4) | (long_counts & long_counts >> 1);
		if (__builtin_expect(stops || (size_t)(end - at) <= stride, 0)) {
			stops |= BIT64(min64((size_t)(end - at), 63));
			headers &= ~stops & (stops - 1);
			long_stamps &= ~stops & (stops - 1);
		}
		wide |= long_stamps;
		chunk->atoms = headers & all.atoms;
		chunk->addresses = headers & all.addresses;
		chunk->tokens = headers & (all.atoms | all.addresses);
		chunk->timestamps = headers & all.timestamps;
		chunk->markers = headers & all.markers;
		markers |= chunk->markers;
		chunk->cycles = headers & all.cycles;
	}
	scan->chunk_count = (size_t)(chunk - scan->chunks);
	scan->has_markers = markers;
	return wide;
}

SPECIALIZED bool lex_kinds(struct scan *scan, unsigned kinds)
{
	const size_t stride = kinds & WITH_CYCLES ? CHUNK_BYTES_WITH_CYCLES : CHUNK_BYTES;
	bool is_wide = find_headers(scan, kinds, stride);

	list_packets(scan, stride);
	return !kinds ||
	       (is_wide ? scan_read_timestamps(scan) : read_short_timestamps(scan, stride));
}

static VARIANT bool lex_with_vectors(struct scan *scan)
{
	if (scan->config->cycle_counts)
		return scan->takes_timestamps ? lex_kinds(scan, WITH_CYCLES | WITH_TIMESTAMPS)
					      : lex_kinds(scan, WITH_CYCLES);
	return scan->takes_timestamps ? lex_kinds(scan, WITH_TIMESTAMPS) : lex_kinds(scan, 0);
}

#endif
