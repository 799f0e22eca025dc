/* The interface that both decoders answer to: a piece of one source's trace in, a flow out. */
#ifndef DECODE_ETM_FLOW_PIECE_H
#define DECODE_ETM_FLOW_PIECE_H

#include "decode/etm/flow/capabilities.h"
#include "decode/etm/flow/counts.h"
#include "decode/etm/flow/region_cache.h"

/* The instructions that the native decoder's lexer may use. */
enum etm_variant {
	VARIANT_FASTEST,
	VARIANT_PORTABLE,
	VARIANT_AVX2,
	VARIANT_NEON,
	VARIANT_NONE, /* no fast path: the general parser takes every packet */
};

struct etm_options {
	bool check_code;	  /* treat trace that contradicts the code as a gap */
	bool timestamps;	  /* mark them in the flow */
	bool cycles;		  /* likewise */
	bool skips_lost_time;	  /* leave out the timestamps in missing code that date nothing */
	bool opencsd;		  /* never use the native decoder */
	enum etm_variant variant; /* one that this machine has */
};

struct etm_piece {
	const struct etm_config *config;
	struct etm_options options;
	const uint8_t *bytes;
	size_t size;
	size_t lookahead; /* readable bytes after `size`, which start the next piece */
	size_t padding;	  /* readable zeros after those, which let the fast path go on to the end */
	bool first, last; /* of the fragment */
	/*
	 * Ftrace's calls, and the static keys in a kcore, are patch sites too. That loses more, so
	 * the decoder sets it only when the piece has contradicted the kernel's code.
	 */
	bool expects_live_patching;
	struct capability_view *capabilities; /* or NULL; the decoder sets it */
	code_finder *find;
	void *owner;
};

#endif
