/*
 * The native decoder's inner loop. Nearly all trace is a series of rounds, each some atom packets
 * and a plain address; a lap follows them through one span.
 */
#ifndef DECODE_ETM_NATIVE_LAP_H
#define DECODE_ETM_NATIVE_LAP_H

#include "decode/etm/flow/blocks.h"
#include "decode/etm/packet/packet.h"

enum {
	LAP_BYTES = 512,
	LAP_UNDERRUN = 8,   /* how far before its start a lap may read */
	LAP_OVERRUN = 64,   /* and how far past its limit */
	LAP_OVERSHOOT = 10, /* it ends less than this far past its limit */
	LAP_MAX_EDGES = 24 * LAP_BYTES + 64,
};

struct lap {
	const uint8_t *at;
	const uint8_t
		*limit; /* no round starts from here on; for lap_run(), at most LAP_BYTES away */
	struct span *span;
	uint64_t base;	       /* the span's address */
	uint64_t addresses[3]; /* the latest three, oldest first */
	size_t edge;	       /* the index of the next */
	uint64_t instructions;
	block_id block;

	uint64_t pattern;	/* of the atoms that it could not follow */
	bool ends_with_address; /* then `block` may be BLOCK_UNLINKED */
};

/* Of the next instruction. */
static inline uint32_t lap_offset(const struct lap *lap, const struct block_cache *cache)
{
	return lap->ends_with_address ? (uint32_t)(lap->addresses[2] - lap->base)
				      : block_at(cache, lap->block)->offset;
}

static inline void lap_push_address(struct lap *lap, uint64_t address)
{
	lap->addresses[0] = lap->addresses[1];
	lap->addresses[1] = lap->addresses[2];
	lap->addresses[2] = address;
}

void lap_run(struct lap *lap, struct block_cache *cache, edge_id *edges);

#endif
