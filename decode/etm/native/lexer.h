/*
 * The fast path's first pass. It finds the packets that make up nearly all trace: atoms, plain A64
 * addresses, timestamps, their markers and cycle counts. It knows nothing of the code.
 */
#ifndef DECODE_ETM_NATIVE_LEXER_H
#define DECODE_ETM_NATIVE_LEXER_H

#include "decode/etm/flow/piece.h"
#include "decode/etm/packet/timestamp.h"

enum {
	SCAN_BYTES = 4096,
	SCAN_OVERRUN = 64, /* how far past its end the lexer may read */
	/* A chunk's last packet must end within the 64 bytes that a mask covers. */
	CHUNK_BYTES = 56,
	CHUNK_BYTES_WITH_CYCLES = 48,
	MAX_TIMESTAMP_BYTES = 8, /* of payload; one with a ninth is left to the general parser */
	MAX_CYCLE_COUNT_BYTES = 5,
	SCAN_SLACK = 32, /* vectors write whole */
	GROUP_TOKENS = 8,
};

/* Each mask has a bit for the header of each such packet. */
struct chunk {
	uint64_t atoms, addresses, timestamps, markers, cycles;
	uint64_t timestamp; /* the latest before it, as timestamp_spread() gives it */
	uint64_t tokens;    /* atoms and addresses */
	uint16_t tokens_before;
};

/* As much trace as the fast path takes at a time. */
struct scan {
	/* The lexer's caller sets these. */
	const struct etm_config *config;
	const uint8_t *bytes;
	size_t size;
	uint64_t timestamp;    /* the latest before it, as timestamp_spread() gives it */
	bool takes_timestamps; /* else the first one ends it */

	/* The packets up to the first of another kind. After the last atom they may be unsound. */
	size_t chunk_count, token_count, address_count;
	bool has_markers;
	struct chunk chunks[SCAN_BYTES / CHUNK_BYTES_WITH_CYCLES + 1];
	uint8_t tokens[SCAN_BYTES + SCAN_SLACK]; /* the headers of atoms and addresses */
	uint16_t address_offsets[SCAN_BYTES + SCAN_SLACK];

	/* From the variant's parse_addresses(), after those before the scan, oldest first. */
	uint64_t addresses[ADDRESS_HISTORY + SCAN_BYTES + SCAN_SLACK];

	/* From the variant's unpack(). */
	uint32_t atom_count;
	size_t lone_addresses; /* those before the first that no atom follows */
	uint32_t atoms_before_address[SCAN_BYTES + 2 * SCAN_SLACK]; /* and then `atom_count` */
	uint32_t atoms_before_group[(SCAN_BYTES + SCAN_SLACK) / GROUP_TOKENS];
	uint8_t atoms_in_group[SCAN_BYTES + SCAN_SLACK]; /* before each token */
};

struct variant {
	/* Returns false if a timestamp is below the one before it. */
	bool (*lex)(struct scan *scan);
	void (*parse_addresses)(struct scan *scan);
	/* Past the flow's last edge, writes EDGE_EXECUTED or 0 for each atom. */
	void (*unpack)(struct scan *scan, struct flow *flow);
	/* As edges_instructions(), for at most 2^16. */
	uint64_t (*add_up)(const struct block_store *store, const edge_id *edges, size_t count);
};

/* NULL if this machine cannot run it. */
const struct variant *variant_find(enum etm_variant name);

static inline uint64_t scan_address(const struct scan *scan, size_t index)
{
	return scan->addresses[ADDRESS_HISTORY + index];
}

static inline uint32_t atoms_before_token(const struct scan *scan, size_t token)
{
	return scan->atoms_before_group[token / GROUP_TOKENS] + scan->atoms_in_group[token];
}

static inline size_t chunk_size(const struct etm_config *config)
{
	return config->cycle_counts ? CHUNK_BYTES_WITH_CYCLES : CHUNK_BYTES;
}

uint64_t timestamp_after_chunk(const struct scan *scan, size_t index);

extern const struct variant avx2_variant, neon_variant;

/* For the variants. Sets each chunk's `timestamp`, and returns as lex() does. */
bool scan_read_timestamps(struct scan *scan);
void parse_addresses_portably(struct scan *scan);
void parse_addresses_avx2(struct scan *scan);

#endif
