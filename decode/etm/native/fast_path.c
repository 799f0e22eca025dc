#include "decode/etm/native/fast_path.h"

#include "base/bytes.h"
#include "decode/etm/native/edge_loop.h"

enum {
	MIN_BATCH_BYTES = CHUNK_BYTES_WITH_CYCLES,
	/* The first regions of a piece are all new, and each of them ends a batch. */
	FIRST_BATCH_BYTES = 1024,
	/* A shorter batch costs more than it saves, and the next is likely to be short too. */
	SHORT_BATCH_BYTES = 8,
	PAUSE_BYTES = 128,
	MILESTONE_EDGES = 256,
};

struct fast_path {
	struct walker *walker;
	const struct kernel *kernel;
	struct etm_options options;
	struct etm_counts *counts;
	size_t batch_size; /* what is lexed beyond a stop is wasted, so this adapts */
	uintptr_t paused_until;
	struct batch batch;
};

struct fast_path *fast_path_new(struct walker *walker, struct etm_options options,
				struct etm_counts *counts)
{
	struct fast_path *path = xrealloc(NULL, sizeof(*path)); /* too large to clear */

	path->walker = walker;
	path->kernel = kernel_find(options.kernel);
	path->options = options;
	path->counts = counts;
	path->batch_size = FIRST_BATCH_BYTES;
	path->paused_until = 0;
	path->batch.config = walker->regions.config;
	return path;
}

/*
 * A reader may pass over the timestamps of a batch, which is sound only while they rise. And one
 * that may change where the code is has to stop the walker.
 */
static void lex(struct fast_path *path, const struct packet_history *history)
{
	const struct region_cache *regions = &path->walker->regions;
	uint64_t latest = max64(history->timestamp, regions->flow->lazy.timestamp);
	struct batch *batch = &path->batch;

	batch->timestamp = timestamp_spread(min64(latest, TIMESTAMP_SPREAD_LIMIT - 1));
	batch->takes_timestamps = batch->config->timestamps && !regions->has_transient &&
				  history->timestamp == latest && latest < TIMESTAMP_SPREAD_LIMIT;
	if (!path->kernel->lex(batch)) {
		batch->takes_timestamps = false;
		path->kernel->lex(batch);
	}
}

/* Just after an atom packet. */
struct batch_end {
	size_t token, chunk;
	size_t addresses, offset; /* how many lie before it */
};

/* Ends the batch after the packet that has the last of the first `atoms`. */
static struct batch_end cut_batch(struct batch *batch, uint32_t atoms)
{
	struct batch_end end = { batch->token_count - 1, batch->chunk_count - 1,
				 batch->address_count, 0 };
	struct chunk *chunk;
	uint64_t tokens;

	for (; atoms_before_token(batch, end.token) >= atoms; end.token--)
		end.addresses -= batch->tokens[end.token] < FIRST_ATOM_HEADER;
	while (batch->chunks[end.chunk].tokens_before > end.token)
		end.chunk--;
	chunk = &batch->chunks[end.chunk];
	tokens = chunk->tokens;
	for (size_t left = end.token - chunk->tokens_before; left; left--)
		tokens &= tokens - 1;
	chunk->timestamps &= tokens ^ (tokens - 1);
	chunk->markers &= tokens ^ (tokens - 1);
	chunk->cycles &= tokens ^ (tokens - 1);
	end.offset = end.chunk * chunk_size(batch->config) + (size_t)__builtin_ctzll(tokens) + 1;
	return end;
}

/* A timestamp marker that awaits its timestamp. It is the flow's, if that has one. */
struct open_marker {
	bool is_open;
	uint32_t edge;
};

/* Takes the chunk's first timestamp out of it, for the marker that came before the chunk. */
static struct timing_chunk *close_marker(struct flow *flow, struct timing_chunk *timing,
					 uint32_t edge, struct timing_chunk *next)
{
	const uint8_t *packet = timing->bytes + __builtin_ctzll(timing->timestamps);

	if (flow->marker) {
		struct timing parsed = packet_parse_timing(flow->lazy.config, packet,
							   timestamp_gather(timing->timestamp), 0);

		flow_add_timestamp(flow, parsed.timestamp, parsed.cycles);
	} else {
		/* The byte before the packet stands for the marker. */
		*next++ = (struct timing_chunk){ .bytes = packet - 1,
						 .markers = BIT64(0),
						 .timestamps = BIT64(1),
						 .timestamp = timing->timestamp,
						 .edge = edge };
	}
	timing->timestamp = timestamp_apply(timing->timestamp, packet);
	timing->timestamps &= timing->timestamps - 1;
	return next;
}

/* Does for a chunk what flow_place_mark() does for each mark. It may add a timing at `next`. */
static struct timing_chunk *pair_markers(const struct fast_path *path, const struct chunk *chunk,
					 size_t first_edge, struct timing_chunk *timing,
					 struct open_marker *marker, struct timing_chunk *next)
{
	struct flow *flow = path->walker->regions.flow;
	uint64_t starts = chunk->markers | marker->is_open, others = ~timing->timestamps;
	/* A carry runs from each marker up to the next timestamp. */
	uint64_t open = ((others + starts) ^ others) | starts;
	uint64_t first = timing->timestamps & -timing->timestamps;

	timing->markers = chunk->markers | (timing->cycles & open);
	if (marker->is_open && first && !(timing->markers & (first - 1)))
		next = close_marker(flow, timing, marker->edge, next);
	marker->is_open = open >> 63;
	if (timing->markers)
		flow_void_marker(flow);
	if (timing->markers && marker->is_open) {
		int tokens =
			__builtin_popcountll(chunk->tokens & (highest_bit(timing->markers) - 1));

		marker->edge =
			(uint32_t)first_edge +
			atoms_before_token(&path->batch, chunk->tokens_before + (size_t)tokens);
	}
	return next;
}

static void leave_marker(struct flow *flow, uint32_t edge)
{
	uint64_t since =
		edges_instructions(flow->store, flow->edges + edge, flow->edge_count - edge);

	flow_place_mark(flow, &(struct mark){ .type = MARK_TIMESTAMP_MARKER,
					      .edge = edge,
					      .instructions = flow->instructions - since });
}

/* Tells the flow where to find the timestamps and cycle counts. */
static inline __attribute__((always_inline)) void add_timings(const struct fast_path *path,
							      const struct packet_history *history,
							      struct batch_end end,
							      size_t first_edge, bool with_markers)
{
	const struct batch *batch = &path->batch;
	struct flow *flow = path->walker->regions.flow;
	struct lazy_marks *lazy = &flow->lazy;
	const uint64_t timestamps = path->options.timestamps ? UINT64_MAX : 0;
	const uint64_t cycles = path->options.cycles ? UINT64_MAX : 0;
	const size_t stride = chunk_size(batch->config);
	const uint32_t threshold = history->cycle_threshold;
	const uint8_t *bytes = batch->bytes;
	struct open_marker marker = { .is_open = flow->marker };
	struct timing_chunk *next;

	lazy->config = batch->config;
	/* A chunk that closes a marker makes two. */
	vec_reserve(&lazy->timings, lazy->timings.count + (1 + with_markers) * (end.chunk + 1));
	next = lazy->timings.items + lazy->timings.count;
	for (const struct chunk *chunk = batch->chunks; chunk <= batch->chunks + end.chunk;
	     chunk++, bytes += stride) {
		struct timing_chunk timing = {
			.bytes = bytes,
			.atoms = chunk->atoms,
			.timestamps = chunk->timestamps & timestamps,
			.cycles = chunk->cycles & cycles,
			.timestamp = chunk->timestamp,
			.cycle_threshold = threshold,
		};

		if (with_markers)
			next = pair_markers(path, chunk, first_edge, &timing, &marker, next);
		if (!(timing.timestamps | timing.cycles))
			continue;
		timing.edge =
			(uint32_t)first_edge + atoms_before_token(batch, chunk->tokens_before);
		*next++ = timing;
	}
	lazy->timings.count = (size_t)(next - lazy->timings.items);
	if (marker.is_open && !flow->marker)
		leave_marker(flow, marker.edge);
}

static void update_history(const struct fast_path *path, struct packet_history *history,
			   struct batch_end end)
{
	const struct batch *batch = &path->batch;
	struct region_cache *regions = &path->walker->regions;

	for (size_t i = 0; i < ADDRESS_HISTORY; i++)
		history->addresses[i] = batch->addresses[end.addresses + ADDRESS_HISTORY - 1 - i];
	if (!batch->takes_timestamps)
		return;
	history->timestamp = timestamp_gather(timestamp_after_chunk(batch, end.chunk));
	if (path->options.timestamps && history->timestamp)
		regions->position->timestamp = regions->flow->lazy.timestamp = history->timestamp;
}

/* The atoms of that packet from number `atom` of the batch on, as the walker takes them. */
static uint64_t atoms_left(const struct batch *batch, size_t token, uint32_t atom)
{
	struct atom_packet packet = atom_packets[batch->tokens[token]];

	return (packet.bits | BIT64(packet.count)) >> (atom - atoms_before_token(batch, token));
}

static void take_edges(const struct fast_path *path, size_t count)
{
	struct flow *flow = path->walker->regions.flow;

	for (size_t part; count; count -= part) {
		part = min64(count, MILESTONE_EDGES);
		*vec_add(&flow->lazy.milestones) =
			(struct milestone){ flow->edge_count, flow->instructions };
		flow->instructions +=
			path->kernel->add_up(flow->store, flow->edges + flow->edge_count, part);
		flow->edge_count += part;
	}
}

static void follow(struct fast_path *path, const struct packet_history *history)
{
	struct walker *walker = path->walker;
	struct targets targets = { walker, walker->cached };

	for (size_t i = 0; i < ADDRESS_HISTORY; i++)
		path->batch.addresses[i] = history->addresses[ADDRESS_HISTORY - 1 - i];
	path->kernel->parse_addresses(&path->batch);
	path->kernel->unpack(&path->batch, walker->regions.flow);
	take_edges(path, path->batch.config->return_stack
				 ? follow_with_return_stack(&targets, &path->batch)
				 : follow_in_lanes(&targets, &path->batch));
	walker->regions.marked = walker->cached;
}

/* Counts the `size` bytes that were taken, and sets the next batch's size. */
static void count_batch(struct fast_path *path, size_t size, bool took_all)
{
	const struct batch *batch = &path->batch;

	path->batch_size = took_all ? min64(2 * path->batch_size, BATCH_BYTES)
				    : max64(path->batch_size / 2, MIN_BATCH_BYTES);
	if (size < SHORT_BATCH_BYTES)
		path->paused_until = (uintptr_t)batch->bytes + PAUSE_BYTES;
	path->counts->lexed_bytes +=
		min64(batch->chunk_count * chunk_size(batch->config), batch->size);
	path->counts->loop_bytes[batch->config->return_stack ? LOOP_RETURN_STACK : LOOP_LANES] +=
		size;
}

/* The batch starts with an atom packet, at the walker's block. Returns how many bytes it took. */
static size_t decode_batch(struct fast_path *path, struct packet_history *history)
{
	struct batch *batch = &path->batch;
	struct walker *walker = path->walker;
	size_t first_edge = walker->regions.flow->edge_count;
	struct batch_end end;
	uint32_t atoms;

	lex(path, history);
	follow(path, history);
	atoms = (uint32_t)(walker->regions.flow->edge_count - first_edge);
	end = cut_batch(batch, atoms);
	if (path->options.timestamps && batch->config->timestamp_markers)
		add_timings(path, history, end, first_edge, true);
	else if (path->options.timestamps || path->options.cycles)
		add_timings(path, history, end, first_edge, false);
	update_history(path, history, end);
	walker->regions.ahead = batch->bytes + end.offset;
	walk_resume(walker, atoms_left(batch, end.token, atoms));

	count_batch(path, end.offset, atoms == batch->atom_count);
	return end.offset;
}

const uint8_t *fast_path_run(struct fast_path *path, struct packet_history *history,
			     const uint8_t *at, const uint8_t *end)
{
	struct walker *walker = path->walker;

	while (at < end && (uintptr_t)at >= path->paused_until && *at >= FIRST_ATOM_HEADER &&
	       walker->regions.end - at > BATCH_OVERRUN) {
		size_t readable = (size_t)(walker->regions.end - at) - BATCH_OVERRUN;

		walker->regions.ahead = at;
		if (!walk_find_block(walker))
			break;
		path->batch.bytes = at;
		path->batch.size = min64(min64((size_t)(end - at), readable), path->batch_size);
		at += decode_batch(path, history);
	}
	return at;
}
