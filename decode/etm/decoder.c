#include "decode/etm/decoder.h"

#include <string.h>

enum {
	/* Hardware follows a sync with an address, a context and a timestamp well within this. */
	JOIN_OFFSET = 192,
	/* OpenCSD cannot join just anywhere, so it goes on in steps until it can. */
	JOIN_STEP = 8,
	MAX_JOIN_OFFSET = 2048,
};

static bool is_for_opencsd(const struct etm_piece *piece)
{
	return piece->options.opencsd || piece->config->needs_opencsd;
}

static uint8_t *put_long_address(uint8_t *at, uint64_t address)
{
	*at++ = 0x9d;
	*at++ = address >> 2 & 0x7f;
	*at++ = address >> 9 & 0x7f;
	for (unsigned shift = 16; shift < 64; shift += 8)
		*at++ = (uint8_t)(address >> shift);
	return at;
}

/* Packets that give a new decoder the same history, for a trace without sync points. */
static size_t make_sync(const struct native_state *state, uint8_t *bytes)
{
	static const uint8_t sync_and_info[] = { [ASYNC_SIZE - 1] = 0x80, 0x01, 0x00 };
	uint8_t *at = mempcpy(bytes, sync_and_info, sizeof(sync_and_info));

	*at++ = 0x81; /* context: AArch64, non-secure */
	*at++ = 0x30 | (state->position.context.level & 3);
	for (unsigned i = 3; i--;)
		at = put_long_address(at, state->history.addresses[i]);
	return (size_t)(at - bytes);
}

/* OpenCSD silently repeats the trace since the last sync point, which gives it the same state. */
static void hand_over(struct etm_work *work, struct etm_source *source, size_t stop)
{
	const struct native_state *state = &source->native;
	const struct etm_piece *piece = &work->piece;
	const uint8_t *from = packet_find_last_sync(piece->bytes, stop);
	size_t size = from ? (size_t)(piece->bytes + stop - from) : 0;
	uint8_t made[64 + PACKET_MAX_SIZE];

	if (!from) {
		from = made;
		size = make_sync(state, made);
		memcpy(made + size, state->partial, state->partial_size);
		size += state->partial_size;
	}
	size -= state->partial_size;
	opencsd_catch_up(source->opencsd, piece, from, size, &state->position, &work->flows[1]);
	opencsd_decode(source->opencsd, piece, from + size, state->partial_size, &work->flows[1],
		       &work->counts);
}

/* Gives OpenCSD the rest of the piece, which the native decoder has left at `stop`. */
static void decode_rest(struct etm_work *work, struct etm_source *source, size_t stop)
{
	const struct etm_piece *piece = &work->piece;

	if (stop < piece->size && !source->opencsd && !source->rejected) {
		source->opencsd = opencsd_open(piece->config);
		source->rejected = !source->opencsd;
		if (source->rejected)
			flow_add_gap(&work->flows[1], GAP_BAD_TRACE, 0);
		else if (!is_for_opencsd(piece))
			hand_over(work, source, stop);
	}
	if (source->opencsd)
		opencsd_decode(source->opencsd, piece, piece->bytes + stop, piece->size - stop,
			       &work->flows[1], &work->counts);
	else if (stop < piece->size)
		flow_add_loss(&work->flows[1],
			      (struct loss){ LOSS_BAD_TRACE, NULL, piece->size - stop });
}

static void discard_ahead(struct etm_work *work)
{
	flow_clear(&work->flows[1]);
	etm_source_free(&work->at_end);
	work->at_end = (struct etm_source){ 0 };
	work->counts = (struct etm_counts){ 0 };
	work->ahead = AHEAD_NOT;
}

/* As native_decode(), into an empty flow. */
static size_t decode_natively(struct etm_work *work, struct native_state *state, size_t from,
			      size_t to, struct flow *flow, struct etm_counts *counts)
{
	const struct native_state state_before = *state;
	const struct etm_counts counts_before = *counts;
	size_t stop = native_decode(state, &work->piece, from, to, flow, counts);

	if (stop != MET_LIVE_PATCHING)
		return stop;
	*state = state_before;
	*counts = counts_before;
	flow_clear(flow);
	work->piece.expects_live_patching = true;
	return native_decode(state, &work->piece, from, to, flow, counts);
}

/* False if it meets trace for OpenCSD before the join. */
static bool decode_ahead_natively(struct etm_work *work)
{
	const struct etm_piece *piece = &work->piece;
	struct flow *flow = &work->flows[1];
	struct etm_counts ignored = { 0 };
	size_t stop;

	work->at_join = (struct native_state){ 0 };
	if (decode_natively(work, &work->at_join, 0, work->join, flow, &ignored) != work->join)
		return false;
	flow_clear(flow);
	work->at_end.native = work->at_join;
	stop = decode_natively(work, &work->at_end.native, work->join, piece->size, flow,
			       &work->counts);
	decode_rest(work, &work->at_end, stop);
	return true;
}

/* Moves the join on to where the decoder's outline tells its state, if there is such a place. */
static bool lead_opencsd_in(struct etm_work *work, struct opencsd *decoder)
{
	const struct etm_piece *piece = &work->piece;
	struct etm_counts ignored = { 0 };

	for (size_t done = 0; work->join < piece->size && work->join < MAX_JOIN_OFFSET;
	     done = work->join, work->join += JOIN_STEP) {
		opencsd_decode(decoder, piece, piece->bytes + done, work->join - done,
			       &work->flows[1], &ignored);
		if (opencsd_outline(decoder, &work->outline))
			return true;
	}
	return false;
}

static bool decode_ahead_with_opencsd(struct etm_work *work)
{
	if (!work->piece.first) {
		/* With speculation and the like, an outline does not tell the state. */
		if (work->piece.config->needs_opencsd)
			return false;
		work->at_end.opencsd = opencsd_open(work->piece.config);
		if (!work->at_end.opencsd || !lead_opencsd_in(work, work->at_end.opencsd))
			return false;
		flow_clear(&work->flows[1]);
	}
	decode_rest(work, &work->at_end, work->join);
	return true;
}

void etm_decode_ahead(struct etm_work *work)
{
	const struct etm_piece *piece = &work->piece;
	struct flow *flow = &work->flows[1];

	discard_ahead(work);
	work->view = capabilities_view(work->capabilities);
	work->piece.capabilities = &work->view;
	work->piece.expects_live_patching = false;
	work->join = piece->first ? 0 : JOIN_OFFSET;
	if (piece->size <= work->join ||
	    (!piece->first && !packet_find_sync(piece->bytes, ASYNC_SIZE)))
		return;
	flow_expect(flow, piece->size);
	if (!is_for_opencsd(piece) && decode_ahead_natively(work))
		work->ahead = AHEAD_NATIVELY;
	else if (decode_ahead_with_opencsd(work))
		work->ahead = AHEAD_WITH_OPENCSD;
	else
		discard_ahead(work);
	if (flow->store->edges_per_byte != flow->edge_count / piece->size)
		flow->store->edges_per_byte = flow->edge_count / piece->size;
}

static struct trace_position *position_of(struct etm_source *source)
{
	return source->opencsd ? opencsd_position(source->opencsd) : &source->native.position;
}

static void adopt_ahead(struct etm_work *work, struct etm_source *source)
{
	uint64_t timestamp = position_of(source)->timestamp;

	etm_source_free(source);
	*source = work->at_end;
	work->at_end.opencsd = NULL;
	if (!position_of(source)->timestamp)
		position_of(source)->timestamp = timestamp;
}

static void go_on_natively(struct etm_work *work, struct etm_source *source)
{
	const struct etm_piece *piece = &work->piece;
	struct native_state *state = &source->native;
	struct etm_counts lead_in = { 0 };
	size_t join = work->ahead == AHEAD_NATIVELY ? work->join : 0;
	size_t stop = decode_natively(work, state, 0, join, &work->flows[0], &lead_in);

	if (join && stop == join && native_state_matches(state, &work->at_join)) {
		adopt_ahead(work, source);
	} else {
		lead_in.lexed_bytes += work->counts.lexed_bytes;
		discard_ahead(work);
		if (stop == join)
			stop = decode_natively(work, state, join, piece->size, &work->flows[1],
					       &work->counts);
		decode_rest(work, source, stop);
	}
	etm_counts_add(&work->counts, &lead_in);
}

static bool can_hand_back(const struct etm_work *work, struct etm_source *source)
{
	const struct native_state *guess = &work->at_join;

	return work->ahead == AHEAD_NATIVELY && guess->sync == SYNCED &&
	       guess->position.context.known && guess->exception.kind != PACKET_EXCEPTION &&
	       !position_of(source)->context.in_guest;
}

static void hand_back(struct etm_work *work, struct etm_source *source)
{
	const struct etm_piece *piece = &work->piece;

	opencsd_decode(source->opencsd, piece, piece->bytes,
		       work->join - work->at_join.partial_size, &work->flows[0], &work->counts);
	opencsd_finish(source->opencsd, piece, &work->flows[0], false);
	adopt_ahead(work, source);
}

static void go_on_with_opencsd(struct etm_work *work, struct etm_source *source)
{
	size_t join = work->ahead == AHEAD_WITH_OPENCSD ? work->join : 0;
	struct etm_counts lead_in = { 0 };
	struct flow begun;

	opencsd_decode(source->opencsd, &work->piece, work->piece.bytes, join, &work->flows[0],
		       &lead_in);
	if (join && opencsd_matches(source->opencsd, &work->outline)) {
		adopt_ahead(work, source);
	} else {
		discard_ahead(work);
		/* It goes on in the same flow, as it may have to change that one's last edge. */
		begun = work->flows[0];
		work->flows[0] = work->flows[1];
		work->flows[1] = begun;
		decode_rest(work, source, join);
	}
	etm_counts_add(&work->counts, &lead_in);
}

static void end_fragment(struct etm_work *work, struct etm_source *source)
{
	struct native_state *state = &source->native;
	struct flow *flow = &work->flows[1];
	bool is_cut = native_is_mid_packet(state);

	if (source->opencsd) {
		opencsd_finish(source->opencsd, &work->piece, flow, true);
		return;
	}
	flow_add_gap(flow, is_cut ? GAP_TRUNCATED : GAP_TRACE_ON, walk_next_address(&state->walk));
	if (is_cut && !source->rejected)
		loss_count_skipped(&state->position.loss, flow, LOSS_TRUNCATED, state->partial,
				   state->partial_size);
}

void etm_decode_in_turn(struct etm_work *work, struct etm_source *source)
{
	work->is_redone = capabilities_outdate(work->capabilities, &work->view);
	if (work->is_redone)
		etm_decode_ahead(work);
	work->view.known = capabilities_view(work->capabilities).known;
	flow_clear(&work->flows[0]);
	if (work->piece.first && work->ahead != AHEAD_NOT) {
		adopt_ahead(work, source);
	} else if (source->opencsd && can_hand_back(work, source)) {
		hand_back(work, source);
	} else if (source->opencsd) {
		go_on_with_opencsd(work, source);
	} else if (source->rejected || is_for_opencsd(&work->piece)) {
		discard_ahead(work);
		decode_rest(work, source, 0);
	} else {
		go_on_natively(work, source);
	}
	work->is_redone |= work->ahead == AHEAD_NOT;
	if (!work->piece.expects_live_patching)
		capabilities_add(work->capabilities, &work->view.learnt);
	if (work->piece.last)
		end_fragment(work, source);
}

void etm_source_free(struct etm_source *source)
{
	opencsd_close(source->opencsd);
	source->opencsd = NULL;
}

void etm_work_free(struct etm_work *work)
{
	etm_source_free(&work->at_end);
	flow_free(&work->flows[0]);
	flow_free(&work->flows[1]);
}
