/* OpenCSD, for the trace that the native decoder does not cover, and as its reference. */
#ifndef DECODE_ETM_OPENCSD_OPENCSD_H
#define DECODE_ETM_OPENCSD_OPENCSD_H

#include "decode/etm/flow/piece.h"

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

struct trace_position *opencsd_position(struct opencsd *decoder);

/* The library's state is hidden. This much tells it, for a unit that does not need OpenCSD. */
struct opencsd_outline {
	struct packet_history history;
	struct etm_context context;
	struct loss_state loss;
	uint64_t last_end, expected;	/* as in the translator */
	uint64_t since_range, unparsed; /* in bytes */
};

/* False at a point where it does not tell all, such as in a gap. */
bool opencsd_outline(const struct opencsd *decoder, struct opencsd_outline *outline);

/* Whether decoding would go on alike from both. */
bool opencsd_matches(const struct opencsd *decoder, const struct opencsd_outline *guess);

#endif
