/* The fast path's second pass follows a batch's atoms through the code, and writes the edges. */
#ifndef DECODE_ETM_NATIVE_EDGE_LOOP_H
#define DECODE_ETM_NATIVE_EDGE_LOOP_H

#include "decode/etm/native/lexer.h"
#include "decode/etm/native/targets.h"

enum {
	/* In the place of an atom's edge, until that is known: an address came just before it. */
	AFTER_ADDRESS = LINK_AWAITS_ADDRESS
};

/*
 * Each starts at the walker's block, and makes edges of the first atoms that the kernel has put
 * past the flow's end. It returns how many, at least one. It stops before whatever is out of the
 * ordinary, and leaves the last edge for the walker to follow.
 */
uint32_t follow_in_lanes(struct targets *targets, const struct batch *batch);
uint32_t follow_with_return_stack(struct targets *targets, const struct batch *batch);

#endif
