/*
 * The fast path's first pass. It finds the packets that make up nearly all trace: atoms, plain A64
 * addresses, timestamps, their markers and cycle counts. It knows nothing of the code.
 */
#ifndef DECODE_ETM_NATIVE_LEXER_H
#define DECODE_ETM_NATIVE_LEXER_H

#include "decode/etm/flow/piece.h"
#include "decode/etm/packet/timestamp.h"

enum {
	BATCH_BYTES = 4096,
	BATCH_OVERRUN = 64, /* how far past its end the lexer may read */
	/* A chunk's last packet must end within the 64 bytes that a mask covers. */
	CHUNK_BYTES = 56,
	CHUNK_BYTES_WITH_CYCLES = 48,
	MAX_TIMESTAMP_BYTES = 8, /* of payload; one with a ninth is left to the general parser */
	MAX_CYCLE_COUNT_BYTES = 5,
	BATCH_SLACK = 32, /* vectors write whole */
	GROUP_TOKENS = 8,
};

/* Each mask has a bit for the header of each such packet. */
struct chunk {
	uint64_t atoms, addresses, timestamps, markers, cycles;
	uint64_t timestamp; /* the latest before it, as timestamp_spread() gives it */
	uint64_t tokens;    /* atoms and addresses */
	uint16_t tokens_before;
};

struct batch {
	/* The lexer's caller sets these. */
	const struct etm_config *config;
	const uint8_t *bytes;
	size_t size;
	uint64_t timestamp;    /* the latest before it, as timestamp_spread() gives it */
	bool takes_timestamps; /* else the first one ends it */

	/* The packets up to the first of another kind. After the last atom they may be unsound. */
	size_t chunk_count, token_count, address_count;
	bool has_markers;
	struct chunk chunks[BATCH_BYTES / CHUNK_BYTES_WITH_CYCLES + 1];
	uint8_t tokens[BATCH_BYTES + BATCH_SLACK]; /* the headers of atoms and addresses */
	uint16_t address_offsets[BATCH_BYTES + BATCH_SLACK];

	/* From the kernel's parse_addresses(), after those before the batch, oldest first. */
	uint64_t addresses[ADDRESS_HISTORY + BATCH_BYTES + BATCH_SLACK];

	/* From the kernel's unpack(). */
	uint32_t atom_count;
	size_t lone_addresses; /* those before the first that no atom follows */
	uint32_t atoms_before_address[BATCH_BYTES + 2 * BATCH_SLACK]; /* and then `atom_count` */
	uint32_t atoms_before_group[(BATCH_BYTES + BATCH_SLACK) / GROUP_TOKENS];
	uint8_t atoms_in_group[BATCH_BYTES + BATCH_SLACK]; /* before each token */
};

struct kernel {
	/* Returns false if a timestamp is below the one before it. */
	bool (*lex)(struct batch *batch);
	void (*parse_addresses)(struct batch *batch);
	/* Past the flow's last edge, writes EDGE_EXECUTED or 0 for each atom. */
	void (*unpack)(struct batch *batch, struct flow *flow);
	/* As edges_instructions(), for at most 2^16. */
	uint64_t (*add_up)(const struct block_store *store, const edge_id *edges, size_t count);
};

/* NULL if this machine cannot run it. */
const struct kernel *kernel_find(enum etm_kernel name);

static inline uint64_t batch_address(const struct batch *batch, size_t index)
{
	return batch->addresses[ADDRESS_HISTORY + index];
}

static inline uint32_t atoms_before_token(const struct batch *batch, size_t token)
{
	return batch->atoms_before_group[token / GROUP_TOKENS] + batch->atoms_in_group[token];
}

static inline size_t chunk_size(const struct etm_config *config)
{
	return config->cycle_counts ? CHUNK_BYTES_WITH_CYCLES : CHUNK_BYTES;
}

uint64_t timestamp_after_chunk(const struct batch *batch, size_t index);

extern const struct kernel avx2_kernel, neon_kernel;

/* For the kernels. Sets each chunk's `timestamp`, and returns as lex() does. */
bool batch_read_timestamps(struct batch *batch);
void parse_addresses_portably(struct batch *batch);
void parse_addresses_avx2(struct batch *batch);

#endif
