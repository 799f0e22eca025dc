#include "decode/etm/native/lexer.h"

#include "base/bytes.h"

/*
 * Plain A64 address packets are parsed without branching on their form, which is hard to predict.
 * This gives 0 if the packet is of another kind. It reads two bytes.
 */
static inline size_t plain_address_size(const uint8_t *packet)
{
	static const uint8_t sizes[256] = {
		[HEADER_ADDRESS_MATCH] = 1,	[HEADER_ADDRESS_MATCH + 1] = 1,
		[HEADER_ADDRESS_MATCH + 2] = 1, [HEADER_ADDRESS_SHORT] = 2,
		[HEADER_ADDRESS_32] = 5,	[HEADER_ADDRESS_64] = 9,
	};

	return (size_t)sizes[packet[0]] + (packet[0] == HEADER_ADDRESS_SHORT && packet[1] & 0x80);
}

/* The header's low four bits tell the forms apart, with the top bit of the next byte. */
#define ADDRESS_FORM(header, top_bit) (((header)&15) * 2 + (top_bit))
#define BOTH_FORMS(header, value) [ADDRESS_FORM(header, 0)] = (value), (value)
#define SHORT_FORMS(one_byte, two_bytes) \
	[ADDRESS_FORM(HEADER_ADDRESS_SHORT, 0)] = (one_byte), (two_bytes)

/* `latest` points at the last of three earlier addresses. It reads 9 bytes. */
static inline uint64_t plain_address(const uint8_t *packet, const uint64_t *latest)
{
	static const struct {
		/* What stays of which older address, and the bits that move by 2, 1 and 0. */
		int64_t age[32];
		uint64_t old[32], first[32], second[32], rest[32];
	} forms = {
		.age = { BOTH_FORMS(HEADER_ADDRESS_MATCH + 1, -1),
			 BOTH_FORMS(HEADER_ADDRESS_MATCH + 2, -2) },
		.old = { BOTH_FORMS(HEADER_ADDRESS_MATCH, UINT64_MAX),
			 BOTH_FORMS(HEADER_ADDRESS_MATCH + 1, UINT64_MAX),
			 BOTH_FORMS(HEADER_ADDRESS_MATCH + 2, UINT64_MAX),
			 SHORT_FORMS(~UINT64_C(0x1ff), ~UINT64_C(0x1ffff)),
			 BOTH_FORMS(HEADER_ADDRESS_32, ~UINT64_C(0xffffffff)) },
		.first = { SHORT_FORMS(0x7f, 0x7f), BOTH_FORMS(HEADER_ADDRESS_32, 0x7f),
			   BOTH_FORMS(HEADER_ADDRESS_64, 0x7f) },
		.second = { SHORT_FORMS(0, 0xff00), BOTH_FORMS(HEADER_ADDRESS_32, 0x7f00),
			    BOTH_FORMS(HEADER_ADDRESS_64, 0x7f00) },
		.rest = { BOTH_FORMS(HEADER_ADDRESS_32, 0xffff0000),
			  BOTH_FORMS(HEADER_ADDRESS_64, ~UINT64_C(0xffff)) },
	};
	uint64_t payload = load_word(packet + 1);
	size_t form = ADDRESS_FORM((size_t)packet[0], payload >> 7 & 1);

	return (latest[forms.age[form]] & forms.old[form]) +
	       ((payload & forms.rest[form]) + 4 * (payload & forms.first[form]) +
		2 * (payload & forms.second[form]));
}

uint64_t timestamp_after_chunk(const struct scan *scan, size_t index)
{
	const uint8_t *bytes = scan->bytes + index * chunk_size(scan->config);
	uint64_t timestamp = scan->chunks[index].timestamp;

	for (uint64_t headers = scan->chunks[index].timestamps; headers; headers &= headers - 1)
		timestamp = timestamp_apply(timestamp, bytes + __builtin_ctzll(headers));
	return timestamp;
}

bool scan_read_timestamps(struct scan *scan)
{
	const uint8_t *bytes = scan->bytes;
	uint64_t latest = scan->timestamp;
	bool runs_back = false;

	for (size_t i = 0; i < scan->chunk_count; i++, bytes += chunk_size(scan->config)) {
		scan->chunks[i].timestamp = latest;
		for (uint64_t left = scan->chunks[i].timestamps; left; left &= left - 1) {
			uint64_t earlier = latest;

			latest = timestamp_apply(earlier, bytes + __builtin_ctzll(left));
			runs_back |= latest < earlier;
		}
	}
	return !runs_back;
}

/* The size of a packet that has `size` bytes and then a number; 0 if either is too long. */
static size_t with_number(const uint8_t *packet, size_t size, size_t longest)
{
	size_t count = 1;

	while (size && count <= longest && packet[size + count - 1] & 0x80)
		count++;
	return size && count <= longest ? size + count : 0;
}

static size_t timestamp_size(const struct scan *scan, const uint8_t *packet)
{
	size_t size = scan->takes_timestamps ? with_number(packet, 1, MAX_TIMESTAMP_BYTES) : 0;

	if (*packet == HEADER_TIMESTAMP)
		return size;
	return scan->config->cycle_counts ? with_number(packet, size, MAX_CYCLE_COUNT_BYTES) : 0;
}

static size_t cycle_count_size(const struct etm_config *config, const uint8_t *packet)
{
	size_t size = 1;

	if (*packet < HEADER_CYCLES_LONG)
		return 2;
	if (*packet <= HEADER_CYCLES_UNKNOWN && config->counts_carry_commits)
		size = with_number(packet, size, MAX_CYCLE_COUNT_BYTES);
	return *packet == HEADER_CYCLES_LONG ? with_number(packet, size, MAX_CYCLE_COUNT_BYTES)
					     : size;
}

/* Returns the packet's size, or 0 if it ends the scan. */
static size_t lex_packet(struct scan *scan, struct chunk *chunk, size_t offset, uint64_t bit)
{
	const struct etm_config *config = scan->config;
	const uint8_t *packet = scan->bytes + offset;
	size_t size = plain_address_size(packet);

	if (*packet >= FIRST_ATOM_HEADER) {
		chunk->atoms |= bit;
		scan->tokens[scan->token_count++] = *packet;
		return 1;
	}
	if (size) {
		chunk->addresses |= bit;
		scan->tokens[scan->token_count++] = *packet;
		scan->address_offsets[scan->address_count++] = (uint16_t)offset;
	} else if (*packet == HEADER_TIMESTAMP || *packet == HEADER_TIMESTAMP_WITH_CYCLES) {
		size = timestamp_size(scan, packet);
		chunk->timestamps |= size ? bit : 0;
	} else if (config->cycle_counts && *packet >= FIRST_CYCLES_HEADER &&
		   *packet <= LAST_CYCLES_HEADER) {
		size = cycle_count_size(config, packet);
		chunk->cycles |= size ? bit : 0;
	} else if (*packet == HEADER_TIMESTAMP_MARKER && config->timestamp_markers &&
		   scan->takes_timestamps) {
		size = 1;
		chunk->markers |= bit;
		scan->has_markers = true;
	}
	return size;
}

static bool lex_portably(struct scan *scan)
{
	size_t offset = 0, size = 1, stride = chunk_size(scan->config);

	scan->chunk_count = scan->token_count = scan->address_count = 0;
	scan->has_markers = false;
	for (size_t start = 0; size && start < scan->size; start += stride) {
		struct chunk *chunk = &scan->chunks[scan->chunk_count++];
		size_t end = min64(start + stride, scan->size);

		*chunk = (struct chunk){ .tokens_before = (uint16_t)scan->token_count };
		for (; size && offset < end; offset += size)
			size = lex_packet(scan, chunk, offset, BIT64(offset - start));
		chunk->tokens = chunk->atoms | chunk->addresses;
	}
	return scan_read_timestamps(scan);
}

void parse_addresses_portably(struct scan *scan)
{
	uint64_t *latest = scan->addresses + ADDRESS_HISTORY - 1;

	for (size_t i = 0, count = scan->address_count; i < count; i++, latest++)
		latest[1] = plain_address(scan->bytes + scan->address_offsets[i], latest);
}

static void unpack_portably(struct scan *scan, struct flow *flow)
{
	uint32_t count = 0, *position = scan->atoms_before_address;
	edge_id *edges;

	flow_reserve(flow, scan->token_count * MAX_PACKET_ATOMS + SCAN_SLACK);
	edges = flow->edges + flow->edge_count;
	for (size_t i = 0; i < scan->token_count; i++) {
		struct atom_packet packet = atom_packets[scan->tokens[i]];

		if (i % GROUP_TOKENS == 0)
			scan->atoms_before_group[i / GROUP_TOKENS] = count;
		scan->atoms_in_group[i] =
			(uint8_t)(count - scan->atoms_before_group[i / GROUP_TOKENS]);
		*position = count;
		position += !packet.count;
		/* Four at a time, as the count is hard to predict. */
		for (uint32_t first = 0; !first || first < packet.count; first += 4) {
#pragma GCC unroll 4
			for (uint32_t atom = first; atom < first + 4; atom++)
				edges[count + atom] = edge_from(NO_BLOCK, packet.bits >> atom & 1);
		}
		count += packet.count;
	}
	*position = scan->atom_count = count;
	for (position = scan->atoms_before_address; *position != count && *position != position[1];)
		position++;
	scan->lone_addresses = (size_t)(position - scan->atoms_before_address);
}

const struct variant *variant_find(enum etm_variant name)
{
	static const struct variant portable_variant = { lex_portably, parse_addresses_portably,
							 unpack_portably, edges_instructions };

#ifdef __x86_64__
	if ((name == VARIANT_AVX2 || name == VARIANT_FASTEST) && __builtin_cpu_supports("avx2") &&
	    __builtin_cpu_supports("bmi2"))
		return &avx2_variant;
#elif defined(__AARCH64EL__)
	if (name == VARIANT_NEON || name == VARIANT_FASTEST)
		return &neon_variant;
#endif
	return name == VARIANT_PORTABLE || name == VARIANT_FASTEST ? &portable_variant : NULL;
}
