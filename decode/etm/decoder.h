/*
 * Decodes one source's trace piece by piece, with whichever decoder it needs.
 *
 * A piece that starts at a sync point is decoded ahead, on any thread, as if nothing came before
 * it. In its turn, its first bytes are decoded again from the real state. If both have reached the
 * same state by then, as they do with any sound trace, the work done ahead stands; if not, it is
 * done again. It is also done again if it lacked what the pieces before it have since shown of a
 * kernel's patches. So the result is always that of decoding the pieces one after the other.
 */
#ifndef DECODE_ETM_DECODER_H
#define DECODE_ETM_DECODER_H

#include "decode/etm/native/native.h"
#include "decode/etm/opencsd/opencsd.h"

/* What lasts from piece to piece of a fragment. All zeros at its start. */
struct etm_source {
	struct native_state native;
	struct opencsd *opencsd; /* while that is in charge */
	bool rejected;		 /* OpenCSD cannot decode this unit */
};

enum ahead {
	AHEAD_NOT,
	AHEAD_NATIVELY,
	AHEAD_WITH_OPENCSD
};

/* Zeros and the first three make a new one. */
struct etm_work {
	struct etm_piece piece;
	struct flow flows[2]; /* the result: one, then the other. Their caller sets their store */
	struct capabilities *capabilities; /* of the recording, or NULL */
	struct etm_counts counts;
	bool is_redone; /* the second flow is not the one that was decoded ahead */

	struct capability_view view;
	enum ahead ahead; /* how it was decoded up to the join */
	size_t join;
	struct native_state at_join;
	struct opencsd_outline outline; /* the same for OpenCSD */
	struct etm_source at_end;
};

void etm_decode_ahead(struct etm_work *work);

/* For one piece at a time, in order. The last piece's flow ends in a gap. */
void etm_decode_in_turn(struct etm_work *work, struct etm_source *source);

void etm_source_free(struct etm_source *source);
void etm_work_free(struct etm_work *work);

#endif
