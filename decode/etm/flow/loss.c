#include "decode/etm/flow/loss.h"

#include "decode/etm/packet/packet.h"

void loss_count_skipped(struct loss_state *state, struct flow *flow, enum loss_cause cause,
			const uint8_t *bytes, size_t size)
{
	size_t end = size;

	while (end && (!bytes[end - 1] || bytes[end - 1] == HEADER_IGNORE))
		end--;
	if (end) {
		flow_add_loss(flow, (struct loss){ cause, NULL, state->filler + end });
		state->filler = 0;
	}
	state->filler += size - end;
}

bool loss_state_equal(const struct loss_state *a, const struct loss_state *b)
{
	return a->cause == b->cause && a->site == b->site && a->filler == b->filler;
}
