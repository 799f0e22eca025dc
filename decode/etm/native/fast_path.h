/* Decodes the packets that make up nearly all trace, a scan at a time. */
#ifndef DECODE_ETM_NATIVE_FAST_PATH_H
#define DECODE_ETM_NATIVE_FAST_PATH_H

#include "decode/etm/flow/piece.h"
#include "decode/etm/native/walker.h"

struct fast_path;

/* Free it with free(). */
struct fast_path *fast_path_new(struct walker *walker, const struct etm_piece *piece,
				struct etm_counts *counts) NEVER_NULL;

/*
 * Leaves the walker and the history as the general parser would, and returns the first packet that
 * it leaves to that. This may be `at`, and is never beyond `end`.
 */
const uint8_t *fast_path_run(struct fast_path *path, struct packet_history *history,
			     const uint8_t *at, const uint8_t *end);

/* Likewise, for trace in code that is missing. Its caller counts the bytes as lost. */
const uint8_t *fast_path_skip(struct fast_path *path, struct packet_history *history,
			      const uint8_t *at, const uint8_t *end);

#endif
