#include "decode/etm/native/native.h"

#include <string.h>

#include "decode/etm/native/fast_path.h"

struct decoder {
	struct native_state *state;
	const struct etm_piece *piece;
	struct etm_counts *counts;
	struct fast_path *fast_path; /* or NULL */
	struct walker walker;
};

static void lose_sync(struct decoder *decoder, enum gap_reason reason)
{
	struct native_state *state = decoder->state;

	walk_gap(&decoder->walker, reason);
	state->sync = SEEKING_SYNC;
	state->exception.kind = PACKET_BAD;
	state->position.context.known = false;
}

static void set_context(struct decoder *decoder, const struct packet *packet, uint64_t last_address)
{
	if (packet->has_context &&
	    region_cache_set_context(&decoder->walker.regions, &packet->context, last_address))
		decoder->walker.block = NO_BLOCK;
}

static void on_address(struct decoder *decoder, const struct packet *packet)
{
	struct packet *exception = &decoder->state->exception;

	set_context(decoder, packet, decoder->state->history.addresses[1]);
	if (exception->kind != PACKET_EXCEPTION) {
		walk_address(&decoder->walker, packet->value);
		return;
	}
	exception->kind = PACKET_BAD;
	walk_exception(&decoder->walker, exception_from_v4((unsigned)exception->value),
		       packet->value, exception->address_is_branch_target);
}

static void on_timestamp(struct decoder *decoder, const struct packet *packet)
{
	if (!decoder->piece->options.timestamps)
		return;
	region_cache_add_timestamp(&decoder->walker.regions, packet->value, packet->cycles);
	if (packet->value)
		decoder->state->position.timestamp = packet->value;
	if (region_cache_time_passes(&decoder->walker.regions))
		decoder->walker.block = NO_BLOCK;
}

static bool may_follow_exception(enum packet_kind kind)
{
	return kind != PACKET_ATOMS && kind != PACKET_SOURCE_ADDRESS && kind != PACKET_EXCEPTION &&
	       kind != PACKET_TRACE_ON;
}

/* False for a bad packet. */
static bool execute(struct decoder *decoder, const struct packet *packet)
{
	struct native_state *state = decoder->state;
	struct walker *walker = &decoder->walker;
	bool misplaced =
		state->exception.kind == PACKET_EXCEPTION && !may_follow_exception(packet->kind);

	switch (misplaced ? PACKET_BAD : packet->kind) {
	case PACKET_ATOMS:
		walk_atoms(walker, packet->value);
		break;
	case PACKET_ADDRESS:
		on_address(decoder, packet);
		break;
	case PACKET_SOURCE_ADDRESS:
		walk_source_address(walker, packet->value);
		break;
	case PACKET_CONTEXT:
		set_context(decoder, packet, state->history.addresses[0]);
		break;
	case PACKET_EXCEPTION:
		state->exception = *packet;
		break;
	case PACKET_TIMESTAMP:
		on_timestamp(decoder, packet);
		break;
	case PACKET_TIMESTAMP_MARKER:
		if (decoder->piece->options.timestamps)
			flow_add_mark(walker->regions.flow,
				      (struct mark){ .type = MARK_TIMESTAMP_MARKER });
		break;
	case PACKET_CYCLES:
		if (decoder->piece->options.cycles)
			flow_add_mark(
				walker->regions.flow,
				(struct mark){ .type = MARK_CYCLES, .cycles = packet->cycles });
		break;
	case PACKET_TRACE_INFO:
		walk_sync(walker);
		break;
	case PACKET_TRACE_ON:
	case PACKET_RESET:
		walk_gap(walker, GAP_TRACE_ON);
		break;
	case PACKET_OVERFLOW:
		lose_sync(decoder, GAP_OVERFLOW);
		break;
	case PACKET_DISCARD:
		lose_sync(decoder, GAP_TRACE_ON);
		break;
	case PACKET_ASYNC:
	case PACKET_NO_FLOW:
		break;
	default: /* includes speculation and Q packets, which this unit was not set up to send */
		lose_sync(decoder, GAP_BAD_TRACE);
		return false;
	}
	return true;
}

static bool needs_opencsd(const struct packet *packet)
{
	return packet->kind == PACKET_TRANSACTION ||
	       (packet->kind != PACKET_BAD && packet->kind != PACKET_Q &&
		(packet->thumb || (packet->has_context && !packet->context.aarch64)));
}

/* Keeps the bytes of a packet, or of a sync, that the next call may complete. */
static void hold_back(struct native_state *state, const uint8_t *bytes, size_t size)
{
	memmove(state->partial, bytes, size);
	state->partial_size = size;
}

static size_t trailing_zeros(const uint8_t *bytes, size_t size)
{
	size_t count = 0;

	while (count < size && count < ASYNC_SIZE - 1 && !bytes[size - 1 - count])
		count++;
	return count;
}

static void count_packets(struct decoder *decoder, size_t size)
{
	loss_count_packets(&decoder->state->position.loss, decoder->walker.regions.flow, size);
}

static void count_skipped(struct decoder *decoder, enum loss_cause cause, const uint8_t *bytes,
			  size_t size)
{
	loss_count_skipped(&decoder->state->position.loss, decoder->walker.regions.flow, cause,
			   bytes, size);
}

/* The step functions return how many bytes they used: 0 if they need more, or HAND_OVER. */
#define HAND_OVER SIZE_MAX

static size_t step_to_sync(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
	const uint8_t *sync = packet_find_sync(bytes, size);
	size_t skipped = sync ? (size_t)(sync - bytes) : size - trailing_zeros(bytes, size);

	decoder->counts->unsynced_bytes += skipped;
	count_skipped(decoder, LOSS_UNSYNCED, bytes, skipped);
	if (!sync)
		return skipped;
	decoder->state->position.loss.filler = 0;
	decoder->state->sync = SEEKING_TRACE_INFO;
	return skipped + ASYNC_SIZE;
}

static bool is_padding(const uint8_t *bytes, size_t size)
{
	return size >= ASYNC_SIZE && trailing_zeros(bytes, ASYNC_SIZE) == ASYNC_SIZE - 1 &&
	       !bytes[0];
}

/* `after` is where `bytes` + `size` lies in the piece. */
static size_t step(struct decoder *decoder, const uint8_t *bytes, size_t size, const uint8_t *after)
{
	struct native_state *state = decoder->state;
	struct packet_history history = state->history;
	struct packet packet;
	size_t used;

	if (state->sync == SEEKING_SYNC)
		return step_to_sync(decoder, bytes, size);
	used = packet_parse(decoder->piece->config, &history, bytes, size, &packet);
	if (!used)
		return 0;
	if (packet.kind == PACKET_BAD && is_padding(bytes, size))
		return 1;
	if (state->sync == SEEKING_TRACE_INFO && packet.kind != PACKET_TRACE_INFO) {
		if (packet.kind == PACKET_BAD)
			state->sync = SEEKING_SYNC;
		if (packet.kind != PACKET_ASYNC)
			count_skipped(decoder, LOSS_UNSYNCED, bytes, used);
		return used;
	}
	if (needs_opencsd(&packet))
		return HAND_OVER;
	state->sync = SYNCED;
	state->history = history;
	state->position.loss.filler = 0;
	decoder->walker.regions.ahead = size - used <= (size_t)(after - decoder->piece->bytes)
						? after - (size - used)
						: decoder->piece->bytes;
	if (!execute(decoder, &packet))
		count_skipped(decoder, LOSS_BAD_TRACE, bytes, used);
	else if (packet.kind != PACKET_ASYNC && *bytes != HEADER_IGNORE)
		count_packets(decoder, used);
	return used;
}

/* Decodes the packets that start in the bytes held back. Returns false for a hand-over. */
static bool finish_partial(struct decoder *decoder, const uint8_t **at, const uint8_t *end)
{
	struct native_state *state = decoder->state;
	size_t held = state->partial_size, done = 0;
	size_t added = end - *at < PACKET_MAX_SIZE ? (size_t)(end - *at) : PACKET_MAX_SIZE;
	uint8_t joined[2 * PACKET_MAX_SIZE];

	memcpy(joined, state->partial, held);
	memcpy(joined + held, *at, added);
	state->partial_size = 0;
	while (done < held) {
		size_t used = step(decoder, joined + done, held + added - done, *at + added);

		if (used == HAND_OVER) {
			hold_back(state, joined + done, held - done);
			return false;
		}
		if (!used) {
			hold_back(state, joined + done, held + added - done);
			done = held + added;
		}
		done += used;
	}
	*at += done - held;
	return true;
}

/* Takes what needs no general parser: all that the fast path can, then atoms that lead nowhere. */
static const uint8_t *take_atoms(struct decoder *decoder, const uint8_t *start, const uint8_t *end)
{
	struct native_state *state = decoder->state;
	const uint8_t *at = fast_path_run(decoder->fast_path, &state->history, start, end);
	const uint8_t *first_lost = at - (at != start); /* a loss stops the fast path at once */

	if (!state->position.loss.cause)
		return at;
	at = fast_path_skip(decoder->fast_path, &state->history, at, end);
	while (state->walk.source == PC_UNKNOWN && !state->walk.return_count &&
	       state->walk.has_lost_returns == decoder->walker.regions.config->return_stack &&
	       at < end - 1 && *at >= FIRST_ATOM_HEADER)
		at++;
	if (at != first_lost)
		count_packets(decoder, (size_t)(at - first_lost));
	return at;
}

static bool must_start_again(const struct decoder *decoder)
{
	return decoder->walker.regions.has_met_live_patching &&
	       !decoder->piece->expects_live_patching;
}

static const uint8_t *run(struct decoder *decoder, const uint8_t *at, const uint8_t *end)
{
	struct native_state *state = decoder->state;

	if (state->partial_size && !finish_partial(decoder, &at, end))
		return at;
	while (at < end && !must_start_again(decoder)) {
		size_t used;

		if (state->sync == SYNCED && state->exception.kind != PACKET_EXCEPTION &&
		    decoder->fast_path && *at >= FIRST_ATOM_HEADER)
			at = take_atoms(decoder, at, end);
		used = step(decoder, at, (size_t)(end - at), end);
		if (used == HAND_OVER)
			return at;
		if (!used) {
			hold_back(state, at, (size_t)(end - at));
			break;
		}
		at += used;
	}
	return end;
}

static unsigned flavour_of(const struct etm_piece *piece)
{
	return (piece->config->waits_are_waypoints ? FLAVOUR_WAITS : 0) |
	       (piece->options.check_code ? FLAVOUR_CHECKED : 0);
}

static void begin(struct decoder *decoder, struct native_state *state,
		  const struct etm_piece *piece, struct flow *flow, struct etm_counts *counts)
{
	struct walker *walker = &decoder->walker;
	struct region_cache *regions = &walker->regions;

	/* The slots come last, and are too large to clear for a short piece. */
	memset(decoder, 0, offsetof(struct decoder, walker.regions.slots));
	decoder->state = state;
	decoder->piece = piece;
	decoder->counts = counts;
	walker->state = &state->walk;
	walker->check_code = piece->options.check_code;
	walker->flavour = flavour_of(piece);
	/* They may be what was contradicted. */
	walker->capabilities = piece->expects_live_patching ? NULL : piece->capabilities;
	regions->find = piece->find;
	regions->owner = piece->owner;
	regions->config = piece->config;
	regions->flow = flow;
	regions->position = &state->position;
	regions->skips_lost_time = piece->options.skips_lost_time;
	regions->expects_live_patching = piece->expects_live_patching;
	regions->history = &state->history;
	regions->end = piece->bytes + piece->size + piece->lookahead;
	if (piece->options.variant != VARIANT_NONE)
		decoder->fast_path = fast_path_new(walker, piece, counts);
}

size_t native_decode(struct native_state *state, const struct etm_piece *piece, size_t from,
		     size_t to, struct flow *flow, struct etm_counts *counts)
{
	struct decoder decoder;
	uint64_t fast_bytes =
		counts->loop_bytes[LOOP_LANES] + counts->loop_bytes[LOOP_RETURN_STACK];
	size_t stop;

	if (from == to && !state->partial_size)
		return to;
	begin(&decoder, state, piece, flow, counts);
	stop = (size_t)(run(&decoder, piece->bytes + from, piece->bytes + to) - piece->bytes);
	free(decoder.fast_path);
	free(decoder.walker.decisions);
	if (must_start_again(&decoder))
		return MET_LIVE_PATCHING;
	counts->inferred_sites += decoder.walker.inferred_sites;
	fast_bytes =
		counts->loop_bytes[LOOP_LANES] + counts->loop_bytes[LOOP_RETURN_STACK] - fast_bytes;
	counts->loop_bytes[LOOP_GENERAL] += stop - from - fast_bytes;
	return stop;
}

bool native_is_mid_packet(const struct native_state *state)
{
	return state->sync == SYNCED &&
	       (state->exception.kind == PACKET_EXCEPTION ||
		trailing_zeros(state->partial, state->partial_size) < state->partial_size);
}

bool native_state_matches(const struct native_state *actual, const struct native_state *guess)
{
	return actual->sync == SYNCED && guess->sync == SYNCED &&
	       packet_history_equal(&actual->history, &guess->history) &&
	       etm_context_equal(&actual->position.context, &guess->position.context) &&
	       loss_state_equal(&actual->position.loss, &guess->position.loss) &&
	       walk_state_equal(&actual->walk, &guess->walk) &&
	       actual->exception.kind == guess->exception.kind &&
	       actual->partial_size == guess->partial_size;
}
