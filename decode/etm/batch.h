/*
 * Decodes many rounds at once. Each starts at a traced address, so they can be walked in any order:
 * by their number of atoms, which makes the loop predictable and lets the cache misses overlap.
 */
#ifndef DECODE_ETM_BATCH_H
#define DECODE_ETM_BATCH_H

#include "decode/etm/walker.h"

/*
 * The walker is at a block, and ends up at one. Moves `*at`, and returns how many rounds it has
 * passed. `limit` is as in struct rounds_request.
 */
size_t batch_decode(struct walker *walker, struct packet_history *history, const uint8_t **at,
		    const uint8_t *limit);

#endif
