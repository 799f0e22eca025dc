/*
 * The native decoder's inner loop. Nearly all trace is a series of rounds, each some atom packets
 * and a plain address; a lap follows them over blocks that are already linked.
 */
#ifndef DECODE_ETM_LAP_H
#define DECODE_ETM_LAP_H

#include "decode/etm/blocks.h"
#include "decode/etm/packet.h"

enum {
	LAP_BYTES = 512,
	LAP_OVERRUN = 64, /* how far past its limit a lap may read */
	LAP_MAX_EDGES = 24 * LAP_BYTES + 64,
};

struct lap {
	const uint8_t *at;
	const uint8_t *limit; /* no round starts from here on; at most LAP_BYTES away */
	struct span *span;
	uint64_t base;	       /* the span's address */
	uint64_t addresses[3]; /* the latest three, oldest first */
	size_t edge;	       /* the index of the next */
	uint64_t instructions;
	block_id block;

	uint64_t pattern;	/* of the atoms that it could not follow */
	bool ends_with_address; /* then `block` may not have been looked up */
};

/* Of the latest address. */
static inline uint32_t lap_offset(const struct lap *lap)
{
	return (uint32_t)(lap->addresses[2] - lap->base);
}

void lap_run(struct lap *lap, const struct block_cache *cache, edge_id *edges);

#endif
