/* Each variant must agree with the general parser. The iteration is the seed. */
#include <stdlib.h>

#include "decode/etm/native/lexer.h"
#include "tests/rig/random.h"
#include "tests/rig/test.h"

enum {
	SEEDS = 12,
	SCANES = 150
};

static uint64_t random_state;

static uint32_t below(uint32_t limit)
{
	return random_below(&random_state, limit);
}

/* Often one that would be a header, were it not in a payload. */
static uint8_t payload_byte(void)
{
	static const uint8_t headers[] = { 0x95, 0x9a, 0x9d, 0x90, 0xc0, 0x00,
					   0x02, 0x03, 0x0c, 0x0e, 0x0f };

	return below(2) ? headers[below(COUNT_OF(headers))] : (uint8_t)below(256);
}

static void put_payload(struct blob *trace, unsigned size)
{
	while (size--)
		blob_u8(trace, payload_byte());
}

static void put_address(struct blob *trace)
{
	static const uint8_t forms[][2] = { { 0x90, 0 }, { 0x91, 0 }, { 0x92, 0 }, { 0x95, 1 },
					    { 0x95, 1 }, { 0x9a, 4 }, { 0x9d, 8 } };
	const uint8_t *form = forms[below(COUNT_OF(forms))];

	blob_u8(trace, form[0]);
	put_payload(trace, form[1]);
	put_payload(trace, form[0] == 0x95 && trace->data[trace->size - 1] & 0x80);
}

static void put_count(struct blob *trace)
{
	for (unsigned more = below(3) ? 0 : below(below(500) ? 5 : 7); more; more--)
		blob_u8(trace, payload_byte() | 0x80);
	blob_u8(trace, payload_byte() & 0x7f);
}

static void put_cycles(struct blob *trace, const struct etm_config *config)
{
	uint8_t header = (uint8_t)(0x0c + below(below(2) ? 4 : 20));

	blob_u8(trace, header);
	put_payload(trace, header < 0x0e);
	if ((header == 0x0e || header == 0x0f) && config->counts_carry_commits)
		put_count(trace);
	if (header == 0x0e)
		put_count(trace);
}

struct clock {
	uint64_t now;
	unsigned fewest_bytes, step_bits;
};

static void put_timestamp(struct blob *trace, const struct etm_config *config, struct clock *clock)
{
	uint64_t before = clock->now;
	bool has_count = config->cycle_counts && below(2);
	unsigned shift = 0;

	clock->now += below(2000) ? below(1U << below(clock->step_bits)) : -(uint64_t)below(200);
	blob_u8(trace, has_count ? 0x03 : 0x02);
	for (; (before ^ clock->now) >> shift > 0x7f || shift / 7 + 1 < clock->fewest_bytes;
	     shift += 7)
		blob_u8(trace, (uint8_t)(clock->now >> shift | 0x80));
	blob_u8(trace, clock->now >> shift & 0x7f);
	if (has_count)
		put_count(trace);
}

static void put_packet(struct blob *trace, const struct etm_config *config, struct clock *clock)
{
	unsigned kind = below(10);

	if (!below(4000))
		blob_u8(trace, (uint8_t)below(FIRST_ATOM_HEADER));
	else if (kind < 2 && (trace->data[trace->size - 1] >= FIRST_ATOM_HEADER || !below(50)))
		put_address(trace);
	else if (kind < 5 && config->timestamps)
		put_timestamp(trace, config, clock);
	else if (kind == 5 && config->cycle_counts)
		put_cycles(trace, config);
	else if (kind == 6 && config->timestamp_markers)
		blob_u8(trace, 0x88);
	else
		blob_u8(trace,
			(uint8_t)(below(20) ? 0xf5 + below(11) : FIRST_ATOM_HEADER + below(64)));
}

/* It ends where the lexer may read no further. */
static uint8_t *random_trace(const struct etm_config *config, uint64_t timestamp, size_t size)
{
	struct clock clock = { timestamp, below(2) ? 1 : 1 + below(below(20) ? 8 : 9),
			       1 + below(16) };
	struct blob trace = { 0 };
	uint8_t *exact = rig_alloc(size + SCAN_OVERRUN);

	blob_u8(&trace, 0xf7);
	while (trace.size < size + SCAN_OVERRUN)
		put_packet(&trace, config, &clock);
	memcpy(exact, trace.data, size + SCAN_OVERRUN);
	blob_free(&trace);
	return exact;
}

static size_t number_size(const uint8_t *bytes)
{
	size_t size = 1;

	while (bytes[size - 1] & 0x80 && size <= MAX_TIMESTAMP_BYTES)
		size++;
	return size;
}

static bool is_for_lexer(const struct scan *scan, const uint8_t *at, const struct packet *packet)
{
	switch (packet->kind) {
	case PACKET_ATOMS:
		return true;
	case PACKET_ADDRESS:
		return !packet->has_context && !packet->thumb;
	case PACKET_TIMESTAMP:
		return scan->takes_timestamps && number_size(at + 1) <= MAX_TIMESTAMP_BYTES &&
		       (*at == 0x02 || scan->config->cycle_counts);
	case PACKET_CYCLES:
		return scan->config->cycle_counts;
	case PACKET_TIMESTAMP_MARKER:
		return scan->takes_timestamps;
	default:
		return false;
	}
}

struct progress {
	struct packet_history history;
	size_t tokens, atoms, addresses, timings;
	size_t lone_addresses; /* as in the scan */
	bool has_fallen;
};

#define REQUIRE(condition)                                              \
	do {                                                            \
		if (!(condition))                                       \
			ck_abort_msg("at %zu: %s", offset, #condition); \
	} while (0)

static void check_packet(const struct scan *scan, const edge_id *edges, size_t offset,
			 const struct packet *packet, struct progress *done)
{
	const struct chunk *chunk = &scan->chunks[offset / chunk_size(scan->config)];
	unsigned bit = offset % chunk_size(scan->config);

	REQUIRE((size_t)(chunk - scan->chunks) < scan->chunk_count);
	REQUIRE((chunk->atoms >> bit & 1) == (packet->kind == PACKET_ATOMS));
	REQUIRE((chunk->timestamps >> bit & 1) == (packet->kind == PACKET_TIMESTAMP));
	REQUIRE((chunk->markers >> bit & 1) == (packet->kind == PACKET_TIMESTAMP_MARKER));
	REQUIRE(scan->has_markers || !chunk->markers);
	REQUIRE((chunk->cycles >> bit & 1) == (packet->kind == PACKET_CYCLES));
	REQUIRE(chunk->tokens_before +
			(size_t)__builtin_popcountll(chunk->tokens & (BIT64(bit) - 1)) ==
		done->tokens);
	done->timings += packet->kind == PACKET_TIMESTAMP || packet->kind == PACKET_CYCLES;
	if (packet->kind == PACKET_ATOMS || packet->kind == PACKET_ADDRESS)
		REQUIRE(atoms_before_token(scan, done->tokens++) == done->atoms);
	for (uint64_t atoms = packet->value; packet->kind == PACKET_ATOMS && atoms > 1; atoms >>= 1)
		REQUIRE(edges[done->atoms++] == (atoms & 1 ? EDGE_EXECUTED : 0));
	if (packet->kind == PACKET_ATOMS && done->lone_addresses + 1 == done->addresses &&
	    scan->atoms_before_address[done->lone_addresses] +
			    atom_packets[scan->bytes[offset]].count ==
		    done->atoms)
		done->lone_addresses++;
	if (packet->kind != PACKET_ADDRESS)
		return;
	REQUIRE(scan->atoms_before_address[done->addresses] == done->atoms);
	REQUIRE(scan_address(scan, done->addresses++) == packet->value);
}

/* Goes through the scan with the general parser. */
static struct progress check_scan(const struct scan *scan, const edge_id *edges,
				  struct packet_history history)
{
	struct progress done = { history, 0, 0, 0, 0, 0, false };
	size_t offset = 0, chunk = 0, size;
	struct packet packet;

	for (; offset < scan->size; offset += size) {
		uint64_t earlier = done.history.timestamp;

		if (scan->takes_timestamps && offset >= chunk * chunk_size(scan->config) &&
		    chunk < scan->chunk_count)
			REQUIRE(timestamp_gather(scan->chunks[chunk++].timestamp) == earlier);
		size = packet_parse(scan->config, &done.history, scan->bytes + offset,
				    PACKET_MAX_SIZE, &packet);
		if (!is_for_lexer(scan, scan->bytes + offset, &packet))
			break;
		done.has_fallen |= done.history.timestamp < earlier;
		check_packet(scan, edges, offset, &packet, &done);
	}
	REQUIRE(scan->token_count == done.tokens && scan->address_count == done.addresses);
	REQUIRE(scan->atom_count == done.atoms &&
		scan->atoms_before_address[done.addresses] == done.atoms);
	REQUIRE(scan->lone_addresses == done.lone_addresses);
	return done;
}

struct totals {
	size_t atoms, addresses, timings, falls, false_alarms;
};

static void try_scan(const struct variant *variant, struct scan *scan, struct totals *totals)
{
	const struct etm_config config = { .protocol = PROTOCOL_ETE,
					   .timestamps = below(4),
					   .timestamp_markers = !below(3),
					   .cycle_counts = below(2),
					   .counts_carry_commits = below(2),
					   .cycle_count_bits = 20 };
	struct packet_history history = { .timestamp = (uint64_t)(1 + below(1 << 20))
						       << (10 + below(26)) };
	struct flow flow = { 0 };
	struct progress done;
	bool rises;

	history.timestamp -= below(1000);
	memset(scan, payload_byte(), sizeof(*scan));
	for (size_t i = 0; i < ADDRESS_HISTORY; i++)
		history.addresses[i] = scan->addresses[ADDRESS_HISTORY - 1 - i] =
			(uint64_t)below(UINT32_MAX) << (2 + below(31));
	scan->config = &config;
	scan->size = 1 + below(below(3) ? SCAN_BYTES : 200);
	scan->bytes = random_trace(&config, history.timestamp, scan->size);
	scan->timestamp = timestamp_spread(history.timestamp);
	scan->takes_timestamps = config.timestamps && below(10);
	rises = variant->lex(scan);
	variant->parse_addresses(scan);
	variant->unpack(scan, &flow);
	done = check_scan(scan, flow.edges, history);
	if (rises && done.has_fallen)
		ck_abort_msg("a timestamp fell unnoticed");
	totals->atoms += done.atoms;
	totals->addresses += done.addresses;
	totals->timings += done.timings;
	totals->falls += done.has_fallen;
	totals->false_alarms += !rises && !done.has_fallen;
	free((void *)scan->bytes);
	flow_free(&flow);
}

static void check_lexing(const struct variant *variant, int seed)
{
	struct scan *scan = rig_alloc(sizeof(*scan));
	struct totals totals = { 0 };

	random_state = (uint64_t)seed;
	for (unsigned i = 0; i < SCANES; i++)
		try_scan(variant, scan, &totals);
	ck_assert_uint_gt(totals.atoms, 500 * SCANES);
	ck_assert_uint_gt(totals.addresses, 30 * SCANES);
	ck_assert_uint_gt(totals.timings, 50 * SCANES);
	ck_assert_uint_gt(totals.falls, 0);
	/* Only a packet that ends the scan can cause one. */
	ck_assert_uint_lt(totals.false_alarms, SCANES / 10);
	free(scan);
}

/* Some of the blocks are too long for their names to tell. */
static void check_adding_up(const struct variant *variant)
{
	struct block_store *store = block_store_new();
	edge_id edges[300];
	uint64_t sum = 0;

	for (size_t count = 0; count < COUNT_OF(edges); count++) {
		uint16_t length =
			(uint16_t)(count < 200 ? below(ID_MAX_COUNT) : ID_MAX_COUNT + count - 200);

		ck_assert_uint_eq(variant->add_up(store, edges, count), sum);
		edges[count] = edge_from(
			block_literal(store, (struct block){ .count = length, .kind = KIND_CALL }),
			below(2));
		sum += length;
	}
	block_store_release(store);
}

static const struct variant *vector_variant(void)
{
	return variant_find(VARIANT_AVX2) ? variant_find(VARIANT_AVX2) : variant_find(VARIANT_NEON);
}

static const char *lacks_vectors(void)
{
	return vector_variant() ? NULL : "AVX2 or NEON";
}

TEST_LOOP(lexer, portable_variant_agrees_with_the_general_parser, SEEDS)
{
	check_lexing(variant_find(VARIANT_PORTABLE), iteration);
	check_adding_up(variant_find(VARIANT_PORTABLE));
}

TEST_WITH(lexer, vector_variant_agrees_with_the_general_parser, .iterations = SEEDS,
	  .lacks = lacks_vectors)
{
	ck_assert_ptr_eq(variant_find(VARIANT_FASTEST), vector_variant());
	ck_assert_ptr_ne(variant_find(VARIANT_PORTABLE), vector_variant());
	check_lexing(vector_variant(), iteration);
	check_adding_up(vector_variant());
}
