/* The fast path's second pass. It follows a batch's atoms through the code, and writes the edges.
 */
#ifndef DECODE_ETM_NATIVE_EDGE_LOOP_H
#define DECODE_ETM_NATIVE_EDGE_LOOP_H

#include "decode/etm/native/lexer.h"
#include "decode/etm/native/walker.h"

struct fast_path {
	struct walker *walker;
	const struct kernel *kernel;
	struct etm_options options;
	struct etm_counts *counts;
	struct cached_region *other_region; /* the last that it left: most jumps lead back there */
	size_t batch_size; /* what is lexed beyond a stop is wasted, so this adapts */

	struct batch batch;
};

/*
 * Each starts at the walker's block, and makes edges of the first atoms that the kernel has put
 * past the flow's end. It returns how many, at least one. It stops before whatever is out of the
 * ordinary, and leaves the last edge for the walker to follow.
 */
uint32_t follow_in_lanes(struct fast_path *path);
uint32_t follow_with_return_stack(struct fast_path *path);

#endif
