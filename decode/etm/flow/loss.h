/*
 * Counts the bytes that a decoder passes over while it cannot follow the program. A loss starts
 * with the packet that cannot be followed, and ends before the next one that gives an instruction.
 */
#ifndef DECODE_ETM_FLOW_LOSS_H
#define DECODE_ETM_FLOW_LOSS_H

#include "decode/etm/flow/flow.h"

/* The part that lasts from one piece of a trace to the next. */
struct loss_state {
	enum loss_cause cause; /* of the loss under way, if any */
	const void *site;      /* of its code, or NULL */
	uint64_t filler;       /* the last bytes skipped, which are padding unless others follow */
};

/* For atoms that have no address to start from. An earlier cause stands. */
static inline void loss_lack_address(struct loss_state *state)
{
	if (!state->cause)
		state->cause = LOSS_UNSYNCED;
}

/* For packets that were just decoded and are no padding. */
static inline void loss_count_packets(const struct loss_state *state, struct flow *flow,
				      size_t size)
{
	if (state->cause)
		flow_add_loss(flow, (struct loss){ state->cause, state->site, size });
}

/* For bytes that could not be read as packets. Clear `filler` at the next sync point. */
void loss_count_skipped(struct loss_state *state, struct flow *flow, enum loss_cause cause,
			const uint8_t *bytes, size_t size);

bool loss_state_equal(const struct loss_state *a, const struct loss_state *b);

#endif
