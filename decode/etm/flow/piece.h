/* The interface that both decoders answer to: a piece of one source's trace in, a flow out. */
#ifndef DECODE_ETM_FLOW_PIECE_H
#define DECODE_ETM_FLOW_PIECE_H

#include "decode/etm/flow/region_cache.h"
#include "decode/etm/native/paths.h"

struct etm_options {
	bool check_code; /* treat trace that contradicts the code as a gap */
	bool timestamps; /* mark them in the flow */
	bool cycles;	 /* likewise */
	bool opencsd;	 /* never use the native decoder */
};

struct etm_piece {
	const struct etm_config *config;
	struct etm_options options;
	const uint8_t *bytes;
	size_t size;
	size_t lookahead;    /* readable bytes after `size`, which start the next piece */
	bool first, last;    /* of the fragment */
	struct paths *paths; /* given if few edges will be read; then the flow may have folds */
	code_finder *find;
	void *owner;
};

struct etm_counts {
	uint64_t unsynced_bytes;
	uint64_t opencsd_bytes;
};

#endif
