/* The interface that both decoders answer to: a piece of one source's trace in, a flow out. */
#ifndef DECODE_ETM_FLOW_PIECE_H
#define DECODE_ETM_FLOW_PIECE_H

#include "decode/etm/flow/region_cache.h"

/* The instructions that the native decoder's lexer may use. */
enum etm_kernel {
	KERNEL_FASTEST,
	KERNEL_PORTABLE,
	KERNEL_AVX2,
	KERNEL_NEON,
	KERNEL_NONE, /* no fast path: the general parser takes every packet */
};

struct etm_options {
	bool check_code; /* treat trace that contradicts the code as a gap */
	bool timestamps; /* mark them in the flow */
	bool cycles;	 /* likewise */
	bool opencsd;	 /* never use the native decoder */
	enum etm_kernel kernel; /* one that this machine has */
};

struct etm_piece {
	const struct etm_config *config;
	struct etm_options options;
	const uint8_t *bytes;
	size_t size;
	size_t lookahead;    /* readable bytes after `size`, which start the next piece */
	bool first, last;    /* of the fragment */
	code_finder *find;
	void *owner;
};

/* The loops of the native decoder. */
enum etm_loop {
	LOOP_GENERAL,
	LOOP_LANES,
	LOOP_RETURN_STACK,
	LOOP_COUNT
};

struct etm_counts {
	uint64_t unsynced_bytes;
	uint64_t opencsd_bytes;
	uint64_t loop_bytes[LOOP_COUNT];
	uint64_t lexed_bytes; /* more than the fast loops took, if they often stopped early */
};

static inline void etm_counts_add(struct etm_counts *sum, const struct etm_counts *more)
{
	sum->unsynced_bytes += more->unsynced_bytes;
	sum->opencsd_bytes += more->opencsd_bytes;
	for (unsigned loop = 0; loop < LOOP_COUNT; loop++)
		sum->loop_bytes[loop] += more->loop_bytes[loop];
	sum->lexed_bytes += more->lexed_bytes;
}

#endif
