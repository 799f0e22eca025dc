/*
 * OpenCSD, for the trace that the native decoder does not cover, and as its reference. The library
 * keeps its decode trees and its error log in unguarded globals: use it from one thread at a time.
 */
#ifndef DECODE_ETM_OPENCSD_H
#define DECODE_ETM_OPENCSD_H

#include "decode/etm/piece.h"

struct opencsd;

/* NULL if the library rejects the configuration. */
struct opencsd *opencsd_open(const struct etm_config *config);
void opencsd_close(struct opencsd *decoder);

/* Brings it up to date with trace that was already decoded, and then takes over at `position`. */
void opencsd_catch_up(struct opencsd *decoder, const struct etm_piece *piece, const uint8_t *bytes,
		      size_t size, const struct trace_position *position, struct flow *flow);

/* `bytes` need not lie in the piece. */
void opencsd_decode(struct opencsd *decoder, const struct etm_piece *piece, const uint8_t *bytes,
		    size_t size, struct flow *flow, struct etm_counts *counts);

/* Gets out what the library still holds, and marks the gap at the fragment's end. */
void opencsd_finish(struct opencsd *decoder, const struct etm_piece *piece, struct flow *flow,
		    bool ends_fragment);

const struct trace_position *opencsd_position(const struct opencsd *decoder);

#endif
