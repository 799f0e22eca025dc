/* The native decoder: ETMv4 and ETE trace of A64 code, without speculation. */
#ifndef DECODE_ETM_NATIVE_NATIVE_H
#define DECODE_ETM_NATIVE_NATIVE_H

#include "decode/etm/native/walker.h"

enum sync_state {
	SEEKING_SYNC,
	SEEKING_TRACE_INFO,
	SYNCED
};

/* All that is needed to go on decoding at any byte. All zeros is the start of a fragment. */
struct native_state {
	enum sync_state sync;
	struct packet_history history;
	struct trace_position position;
	struct walk_state walk;
	struct packet exception; /* if its kind says so, one that waits for its address */
	uint8_t partial[PACKET_MAX_SIZE];
	size_t partial_size;
};

#define MET_LIVE_PATCHING SIZE_MAX

/*
 * Decodes the piece's bytes from `from` up to `to` and returns `to`, unless it meets a packet that
 * only OpenCSD can handle. Then it returns that packet's offset, and `state` has what came before
 * (with the packet's first bytes in `partial`, if they lay before `from`). It gives up with
 * MET_LIVE_PATCHING if the piece should have expected that.
 */
size_t native_decode(struct native_state *state, const struct etm_piece *piece, size_t from,
		     size_t to, struct flow *flow, struct etm_counts *counts);

/* Whether the trace stops inside a packet. Zeros are padding. */
bool native_is_mid_packet(const struct native_state *state);

/* Whether decoding would go on alike from both. `guess` may lack the latest timestamp. */
bool native_state_matches(const struct native_state *actual, const struct native_state *guess);

#endif
