#include "decode/etm/native/fast_path.h"

#include "base/bytes.h"
#include "base/search.h"
#include "decode/etm/native/edge_loop.h"

enum {
	MIN_SCAN_BYTES = CHUNK_BYTES_WITH_CYCLES,
	/* The first regions of a piece are all new, and each of them ends a scan. */
	FIRST_SCAN_BYTES = 1024,
	/* A shorter scan costs more than it saves, and the next is likely to be short too. */
	SHORT_SCAN_BYTES = 8,
	PAUSE_BYTES = 128,
	MILESTONE_EDGES = 256,
};

struct fast_path {
	struct walker *walker;
	const struct variant *variant;
	struct etm_options options;
	struct etm_counts *counts;
	/* A scan ends at an atom packet, so it never takes a packet that padding completes. */
	const uint8_t *readable_end;
	size_t scan_size; /* what is lexed beyond a stop is wasted, so this adapts */
	uintptr_t paused_until;
	size_t skip_size; /* likewise, in missing code */
	uintptr_t skip_paused_until;
	struct scan scan;
};

struct fast_path *fast_path_new(struct walker *walker, const struct etm_piece *piece,
				struct etm_counts *counts)
{
	struct fast_path *path = xrealloc(NULL, sizeof(*path)); /* too large to clear */

	path->walker = walker;
	path->variant = variant_find(piece->options.variant);
	path->options = piece->options;
	path->readable_end = walker->regions.end + piece->padding;
	path->counts = counts;
	path->scan_size = FIRST_SCAN_BYTES;
	path->skip_size = MIN_SCAN_BYTES;
	path->paused_until = path->skip_paused_until = 0;
	path->scan.config = walker->regions.config;
	return path;
}

/*
 * A reader may pass over the timestamps of a scan, which is sound only while they rise. And one
 * that may change where the code is has to stop the walker.
 */
static void lex(struct fast_path *path, const struct packet_history *history)
{
	const struct region_cache *regions = &path->walker->regions;
	uint64_t latest = max64(history->timestamp, regions->flow->lazy.timestamp);
	struct scan *scan = &path->scan;

	scan->timestamp = timestamp_spread(min64(latest, TIMESTAMP_SPREAD_LIMIT - 1));
	scan->takes_timestamps = scan->config->timestamps && !regions->has_transient &&
				 history->timestamp == latest && latest < TIMESTAMP_SPREAD_LIMIT;
	if (!path->variant->lex(scan)) {
		scan->takes_timestamps = false;
		path->variant->lex(scan);
	}
}

/* Just after an atom packet. */
struct scan_end {
	size_t token, chunk;
	size_t addresses, offset; /* how many lie before it */
};

/* Ends the scan after the packet that has the last of the first `atoms`. */
static struct scan_end cut_scan(struct scan *scan, uint32_t atoms)
{
	struct scan_end end = { scan->token_count - 1, scan->chunk_count - 1, scan->address_count,
				0 };
	struct chunk *chunk;
	uint64_t tokens;

	for (; atoms_before_token(scan, end.token) >= atoms; end.token--)
		end.addresses -= scan->tokens[end.token] < FIRST_ATOM_HEADER;
	while (scan->chunks[end.chunk].tokens_before > end.token)
		end.chunk--;
	chunk = &scan->chunks[end.chunk];
	tokens = chunk->tokens;
	for (size_t left = end.token - chunk->tokens_before; left; left--)
		tokens &= tokens - 1;
	chunk->timestamps &= tokens ^ (tokens - 1);
	chunk->markers &= tokens ^ (tokens - 1);
	chunk->cycles &= tokens ^ (tokens - 1);
	end.offset = end.chunk * chunk_size(scan->config) + (size_t)__builtin_ctzll(tokens) + 1;
	return end;
}

/* Where the flow is to find a scan's timestamps and cycle counts. */
struct timing_list {
	const struct scan *scan;
	uint64_t timestamps, cycles; /* all ones if they are wanted */
	uint32_t first_edge, cycle_threshold;
};

static inline uint32_t edge_of_token(const struct timing_list *list, size_t token)
{
	return list->first_edge + atoms_before_token(list->scan, token);
}

/* Field by field: a whole struct is copied through the stack, and its loads wait for the stores. */
static inline void set_timing(struct timing_chunk *timing, const struct timing_list *list,
			      const struct chunk *chunk, const uint8_t *bytes)
{
	timing->bytes = bytes;
	timing->atoms = chunk->atoms;
	timing->timestamps = chunk->timestamps & list->timestamps;
	timing->cycles = chunk->cycles & list->cycles;
	timing->places = 0;
	timing->timestamp = chunk->timestamp;
	timing->edge = edge_of_token(list, chunk->tokens_before);
	timing->cycle_threshold = list->cycle_threshold;
}

static void add_plain_timings(struct flow *flow, struct timing_list list, size_t chunk_count)
{
	const size_t stride = chunk_size(list.scan->config), count = flow->lazy.timings.count;
	struct timing_chunk *first = vec_reserve(&flow->lazy.timings, count + chunk_count);
	struct timing_chunk *next = first + count;
	const struct chunk *chunk = list.scan->chunks, *end = chunk + chunk_count;

	for (const uint8_t *bytes = list.scan->bytes; chunk < end; chunk++, bytes += stride) {
		if ((chunk->timestamps & list.timestamps) | (chunk->cycles & list.cycles))
			set_timing(next++, &list, chunk, bytes);
	}
	flow->lazy.timings.count = (size_t)(next - first);
}

/* Takes the chunk's first timestamp out of it, for the flow's marker or else for one at `edge`. */
static void close_marker(struct flow *flow, struct timing_chunk *timing, uint32_t edge)
{
	const uint8_t *packet = timing->bytes + __builtin_ctzll(timing->timestamps);

	if (flow->marker) {
		struct timing parsed = packet_parse_timing(flow->lazy.config, packet,
							   timestamp_gather(timing->timestamp), 0);

		flow_add_timestamp(flow, parsed.timestamp, parsed.cycles);
	} else {
		/* The byte before the packet stands for the marker. */
		*vec_add(&flow->lazy.timings) =
			(struct timing_chunk){ .bytes = packet - 1,
					       .places = BIT64(0),
					       .timestamps = BIT64(1),
					       .timestamp = timing->timestamp,
					       .edge = edge };
	}
	timing->timestamp = timestamp_apply(timing->timestamp, packet);
	timing->timestamps &= timing->timestamps - 1;
}

static void leave_marker(struct flow *flow, uint32_t edge)
{
	uint64_t since =
		edges_instructions(flow->store, flow->edges + edge, flow->edge_count - edge);

	flow_place_mark(flow, &(struct mark){ .type = MARK_TIMESTAMP_MARKER,
					      .edge = edge,
					      .instructions = flow->instructions - since });
}

static uint32_t edge_of_bit(const struct timing_list *list, const struct chunk *chunk, uint64_t bit)
{
	return edge_of_token(list, chunk->tokens_before +
					   (size_t)__builtin_popcountll(chunk->tokens & (bit - 1)));
}

/* Does for each chunk what flow_place_mark() does for each mark. */
static void add_marked_timings(struct flow *flow, struct timing_list list, size_t chunk_count)
{
	const size_t stride = chunk_size(list.scan->config);
	const struct chunk *chunk = list.scan->chunks, *end = chunk + chunk_count;
	bool is_open =
		flow->marker; /* a marker awaits its timestamp: the flow's, or one at `edge` */
	uint32_t edge = 0;

	for (const uint8_t *bytes = list.scan->bytes; chunk < end; chunk++, bytes += stride) {
		struct timing_chunk timing;

		set_timing(&timing, &list, chunk, bytes);

		uint64_t starts = chunk->markers | is_open, others = ~timing.timestamps;
		/* A carry runs from each marker up to the next timestamp. */
		uint64_t open = ((others + starts) ^ others) | starts;
		uint64_t markers = chunk->markers | (timing.cycles & open);
		uint64_t first = timing.timestamps & -timing.timestamps;

		if (is_open && first && !(markers & (first - 1)))
			close_marker(flow, &timing, edge);
		is_open = open >> 63;
		if (markers)
			flow_void_marker(flow);
		if (markers && is_open)
			edge = edge_of_bit(&list, chunk, highest_bit(markers));
		timing.places = markers ? markers | (timing.timestamps & ~open) : 0;
		if (timing.timestamps | timing.cycles)
			*vec_add(&flow->lazy.timings) = timing;
	}
	if (is_open && !flow->marker)
		leave_marker(flow, edge);
}

static void add_timings(const struct fast_path *path, const struct packet_history *history,
			struct scan_end end, size_t first_edge)
{
	struct flow *flow = path->walker->regions.flow;
	const struct timing_list list = { .scan = &path->scan,
					  .timestamps = path->options.timestamps ? UINT64_MAX : 0,
					  .cycles = path->options.cycles ? UINT64_MAX : 0,
					  .first_edge = (uint32_t)first_edge,
					  .cycle_threshold = history->cycle_threshold };

	flow->lazy.config = path->scan.config;
	if (flow->marker || (path->options.timestamps && path->scan.has_markers))
		add_marked_timings(flow, list, end.chunk + 1);
	else
		add_plain_timings(flow, list, end.chunk + 1);
}

static void update_history(const struct fast_path *path, struct packet_history *history,
			   struct scan_end end)
{
	const struct scan *scan = &path->scan;
	struct region_cache *regions = &path->walker->regions;

	for (size_t i = 0; i < ADDRESS_HISTORY; i++)
		history->addresses[i] = scan->addresses[end.addresses + ADDRESS_HISTORY - 1 - i];
	if (!scan->takes_timestamps)
		return;
	history->timestamp = timestamp_gather(timestamp_after_chunk(scan, end.chunk));
	if (path->options.timestamps && history->timestamp)
		regions->position->timestamp = regions->flow->lazy.timestamp = history->timestamp;
}

/* The atoms of that packet from number `atom` of the scan on, as the walker takes them. */
static uint64_t atoms_left(const struct scan *scan, size_t token, uint32_t atom)
{
	struct atom_packet packet = atom_packets[scan->tokens[token]];

	return (packet.bits | BIT64(packet.count)) >> (atom - atoms_before_token(scan, token));
}

static void take_edges(const struct fast_path *path, size_t count)
{
	struct flow *flow = path->walker->regions.flow;

	for (size_t part; count; count -= part) {
		part = min64(count, MILESTONE_EDGES);
		*vec_add(&flow->lazy.milestones) =
			(struct milestone){ flow->edge_count, flow->instructions };
		flow->instructions +=
			path->variant->add_up(flow->store, flow->edges + flow->edge_count, part);
		flow->edge_count += part;
	}
}

static void parse_addresses(struct fast_path *path, const struct packet_history *history)
{
	for (size_t i = 0; i < ADDRESS_HISTORY; i++)
		path->scan.addresses[i] = history->addresses[ADDRESS_HISTORY - 1 - i];
	path->variant->parse_addresses(&path->scan);
}

static void follow(struct fast_path *path, const struct packet_history *history)
{
	struct walker *walker = path->walker;
	struct targets targets = { walker, walker->cached };

	parse_addresses(path, history);
	path->variant->unpack(&path->scan, walker->regions.flow);
	take_edges(path, path->scan.config->return_stack
				 ? follow_with_return_stack(&targets, &path->scan)
				 : follow_in_lanes(&targets, &path->scan));
	walker->regions.marked = walker->cached;
}

/* Counts the `size` bytes that were taken, and sets the next scan's size. */
static void count_scan(struct fast_path *path, size_t size, bool took_all)
{
	const struct scan *scan = &path->scan;

	path->scan_size = took_all ? min64(2 * path->scan_size, SCAN_BYTES)
				   : max64(path->scan_size / 2, MIN_SCAN_BYTES);
	if (size < SHORT_SCAN_BYTES)
		path->paused_until = (uintptr_t)scan->bytes + PAUSE_BYTES;
	path->counts->lexed_bytes +=
		min64(scan->chunk_count * chunk_size(scan->config), scan->size);
	path->counts->loop_bytes[scan->config->return_stack ? LOOP_RETURN_STACK : LOOP_LANES] +=
		size;
}

/* The scan starts with an atom packet, at the walker's block. Returns how many bytes it took. */
static size_t decode_scan(struct fast_path *path, struct packet_history *history)
{
	struct scan *scan = &path->scan;
	struct walker *walker = path->walker;
	size_t first_edge = walker->regions.flow->edge_count;
	struct scan_end end;
	uint32_t atoms;

	lex(path, history);
	follow(path, history);
	atoms = (uint32_t)(walker->regions.flow->edge_count - first_edge);
	end = cut_scan(scan, atoms);
	if (path->options.timestamps || path->options.cycles)
		add_timings(path, history, end, first_edge);
	update_history(path, history, end);
	walker->regions.ahead = scan->bytes + end.offset;
	walk_resume(walker, atoms_left(scan, end.token, atoms));

	count_scan(path, end.offset, atoms == scan->atom_count);
	return end.offset;
}

/* False if the trace is too short, or `at` is no atom packet. */
static bool place_scan(struct fast_path *path, const uint8_t *at, const uint8_t *end, size_t size)
{
	const uint8_t *readable = path->readable_end;

	if (at >= end || *at < FIRST_ATOM_HEADER || readable - at <= SCAN_OVERRUN)
		return false;
	path->scan.bytes = at;
	path->scan.size =
		min64(min64((size_t)(end - at), (size_t)(readable - at) - SCAN_OVERRUN), size);
	return true;
}

const uint8_t *fast_path_run(struct fast_path *path, struct packet_history *history,
			     const uint8_t *at, const uint8_t *end)
{
	struct walker *walker = path->walker;

	while ((uintptr_t)at >= path->paused_until && place_scan(path, at, end, path->scan_size)) {
		walker->regions.ahead = at;
		if (!walk_find_block(walker))
			break;
		at += decode_scan(path, history);
	}
	return at;
}

/* The hole that the walker is lost in, if trace there would leave no mark; or NULL. */
static const struct code_region *quiet_hole(const struct fast_path *path, uint64_t address)
{
	struct walker *walker = path->walker;
	const struct walk_state *state = walker->state;
	const struct loss_state *loss = &walker->regions.position->loss;
	const struct cached_region *cached;

	if (loss->cause != LOSS_MISSING_CODE || walker->regions.has_transient ||
	    state->return_count)
		return NULL;
	if (state->source != PC_UNKNOWN && (state->source != PC_TRACED || state->pc != address))
		return NULL;
	if (path->options.timestamps
		    ? !walker->regions.flow->first_lost_timestamp
		    : path->options.cycles || !region_cache_is_in_missing_code(&walker->regions))
		return NULL;
	cached = region_cache_peek(&walker->regions, address);
	return cached && !cached->region.code && cached->region.site == loss->site ? &cached->region
										   : NULL;
}

/* The offset of the last packet before `offset` that one of a chunk's masks has, or 0. */
static size_t last_before(const struct scan *scan, size_t mask, size_t offset)
{
	const size_t stride = chunk_size(scan->config);
	uint64_t wanted = BIT64(offset % stride) - 1;

	for (size_t i = offset / stride + 1; i--; wanted = UINT64_MAX) {
		uint64_t bits =
			i < scan->chunk_count
				? *(const uint64_t *)((const char *)&scan->chunks[i] + mask) &
					  wanted
				: 0;

		if (bits)
			return i * stride + 63 - (size_t)__builtin_clzll(bits);
	}
	return 0;
}

/*
 * Where the general parser takes over. That is before the first address outside the hole, at a
 * packet that makes up for all that was skipped: a timestamp replaces the marks of those before it.
 */
static size_t end_of_skip(const struct fast_path *path, const struct code_region *hole)
{
	const struct scan *scan = &path->scan;
	size_t index = 0, end;

	while (index < scan->address_count && scan_address(scan, index) - hole->start < hole->size)
		index++;
	end = last_before(scan, offsetof(struct chunk, atoms),
			  index < scan->address_count ? scan->address_offsets[index] : scan->size);
	return path->options.timestamps ? last_before(scan, offsetof(struct chunk, timestamps), end)
					: end;
}

/* Puts the history and the walker where the packet at `offset` starts. */
static void skip_to(struct fast_path *path, struct packet_history *history, size_t offset)
{
	struct scan *scan = &path->scan;
	const size_t stride = chunk_size(scan->config),
		     token = last_before(scan, offsetof(struct chunk, tokens), offset);
	struct scan_end end = { .chunk = offset / stride };

	PARTITION(end.addresses, scan->address_count,
		  scan->address_offsets[end.addresses] < offset);
	scan->chunks[end.chunk].timestamps &= BIT64(offset % stride) - 1;
	update_history(path, history, end);
	walk_lost_atom(path->walker);
	if (scan->bytes[token] < FIRST_ATOM_HEADER)
		walk_address(path->walker, history->addresses[0]);
}

const uint8_t *fast_path_skip(struct fast_path *path, struct packet_history *history,
			      const uint8_t *at, const uint8_t *end)
{
	const struct code_region *hole;
	size_t size;

	if ((uintptr_t)at < path->skip_paused_until ||
	    !(hole = quiet_hole(path, history->addresses[0])) ||
	    !place_scan(path, at, end, path->skip_size))
		return at;
	lex(path, history);
	parse_addresses(path, history);
	size = end_of_skip(path, hole);
	path->skip_size = 2 * size > path->scan.size ? min64(4 * path->skip_size, SCAN_BYTES)
						     : max64(path->skip_size / 2, MIN_SCAN_BYTES);
	if (size < SHORT_SCAN_BYTES)
		path->skip_paused_until = (uintptr_t)at + MIN_SCAN_BYTES;
	if (size)
		skip_to(path, history, size);
	return at + size;
}
