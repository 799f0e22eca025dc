#include "decode/etm/decoder.h"

#include <string.h>

#include "decode/etm/opencsd.h"

/* Hardware follows a sync with an address, a context and a timestamp well within this. */
enum {
	JOIN_OFFSET = 192
};

static bool is_for_opencsd(const struct etm_piece *piece)
{
	return piece->options.opencsd || piece->config->needs_opencsd;
}

void etm_decode_ahead(struct etm_work *work)
{
	const struct etm_piece *piece = &work->piece;
	struct etm_counts ignored = { 0 };

	flow_clear(&work->flows[1]);
	work->counts = ignored;
	work->decoded_ahead = false;
	work->join = piece->first ? 0 : JOIN_OFFSET;
	if (is_for_opencsd(piece) || piece->size <= work->join ||
	    (!piece->first && !packet_find_sync(piece->bytes, ASYNC_SIZE)))
		return;
	flow_expect(&work->flows[1], piece->size, piece->paths);
	work->at_join = (struct native_state){ 0 };
	if (native_decode(&work->at_join, piece, 0, work->join, &work->flows[1], &ignored) !=
	    work->join)
		return;
	flow_clear(&work->flows[1]);
	work->at_stop = work->at_join;
	work->stop = native_decode(&work->at_stop, piece, work->join, piece->size, &work->flows[1],
				   &work->counts);
	work->flows[1].cache->edges_per_byte = work->flows[1].edge_count / piece->size;
	work->decoded_ahead = true;
}

static void discard_ahead(struct etm_work *work)
{
	flow_clear(&work->flows[1]);
	work->counts = (struct etm_counts){ 0 };
}

static size_t adopt_ahead(struct etm_work *work, struct etm_source *source, uint64_t timestamp)
{
	source->native = work->at_stop;
	if (!source->native.position.timestamp)
		source->native.position.timestamp = timestamp;
	return work->stop;
}

/* Returns how far the native decoder got. */
static size_t decode_natively(struct etm_work *work, struct etm_source *source)
{
	const struct etm_piece *piece = &work->piece;
	struct native_state *state = &source->native;
	struct etm_counts lead_in = { 0 };
	size_t join = work->decoded_ahead ? work->join : 0;
	size_t stop = native_decode(state, piece, 0, join, &work->flows[0], &lead_in);

	if (work->decoded_ahead && stop == join &&
	    (piece->first || native_state_matches(state, &work->at_join))) {
		stop = adopt_ahead(work, source, state->position.timestamp);
	} else {
		discard_ahead(work);
		if (stop == join)
			stop = native_decode(state, piece, join, piece->size, &work->flows[1],
					     &work->counts);
	}
	work->counts.unsynced_bytes += lead_in.unsynced_bytes;
	return stop;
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

static bool can_hand_back(const struct etm_work *work, const struct etm_source *source)
{
	const struct native_state *guess = &work->at_join;

	return work->decoded_ahead && work->stop == work->piece.size && guess->sync == SYNCED &&
	       guess->position.context.known && guess->exception.kind != PACKET_EXCEPTION &&
	       !opencsd_position(source->opencsd)->context.in_guest;
}

static size_t hand_back(struct etm_work *work, struct etm_source *source)
{
	const struct etm_piece *piece = &work->piece;
	uint64_t timestamp;

	opencsd_decode(source->opencsd, piece, piece->bytes,
		       work->join - work->at_join.partial_size, &work->flows[0], &work->counts);
	opencsd_finish(source->opencsd, piece, &work->flows[0], false);
	timestamp = opencsd_position(source->opencsd)->timestamp;
	etm_source_free(source);
	return adopt_ahead(work, source, timestamp);
}

static void start_opencsd(struct etm_work *work, struct etm_source *source, size_t stop)
{
	source->opencsd = opencsd_open(work->piece.config);
	source->rejected = !source->opencsd;
	if (source->rejected)
		flow_add_gap(&work->flows[1], GAP_BAD_TRACE, 0);
	else if (!is_for_opencsd(&work->piece))
		hand_over(work, source, stop);
}

void etm_decode_in_turn(struct etm_work *work, struct etm_source *source)
{
	const struct etm_piece *piece = &work->piece;
	size_t stop = 0;

	flow_clear(&work->flows[0]);
	if (source->opencsd && can_hand_back(work, source))
		stop = hand_back(work, source);
	else if (source->opencsd || source->rejected || is_for_opencsd(piece))
		discard_ahead(work);
	else
		stop = decode_natively(work, source);

	if (stop < piece->size && !source->opencsd && !source->rejected)
		start_opencsd(work, source, stop);
	if (source->opencsd)
		opencsd_decode(source->opencsd, piece, piece->bytes + stop, piece->size - stop,
			       &work->flows[1], &work->counts);
	if (piece->last && source->opencsd)
		opencsd_finish(source->opencsd, piece, &work->flows[1], true);
	else if (piece->last)
		flow_add_gap(&work->flows[1],
			     native_is_mid_packet(&source->native) ? GAP_TRUNCATED : GAP_TRACE_ON,
			     walk_next_address(&source->native.walk));
}

void etm_source_free(struct etm_source *source)
{
	opencsd_close(source->opencsd);
	source->opencsd = NULL;
}
