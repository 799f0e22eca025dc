#include "decode/etm/flow/mark_reader.h"

#include "base/bytes.h"
#include "base/search.h"
#include "decode/etm/packet/packet.h"
#include "decode/etm/packet/timestamp.h"

enum {
	MAX_TIMESTAMPS_PER_CHUNK = 64 / 2,
	MAX_EDGES_BACK = 128,	  /* half the distance between two milestones */
	FEWEST_EDGES_TO_SKIP = 8, /* fewer are read in less time than a search takes */
};

static inline uint64_t next_timing(const struct timing_chunk *chunk)
{
	uint64_t timings = chunk->timestamps | chunk->cycles;

	return timings & -timings;
}

/*
 * Moves the chunk over the atoms before its next timestamp or cycle count, which it has. Returns
 * the packet's bit.
 */
static inline uint64_t seek_timing(struct timing_chunk *chunk)
{
	uint64_t bit = next_timing(chunk), place = bit;

	if (__builtin_expect(chunk->places && bit & chunk->timestamps, 0))
		place = highest_bit(chunk->places & (bit | (bit - 1)));
	for (uint64_t atoms = chunk->atoms & (place - 1); atoms; atoms &= atoms - 1)
		chunk->edge += atom_packets[chunk->bytes[__builtin_ctzll(atoms)]].count;
	chunk->atoms &= -place;
	return bit;
}

static inline bool has_timing(const struct timing_chunk *chunk)
{
	return chunk->timestamps | chunk->cycles;
}

static inline void drop_timing(struct timing_chunk *chunk, uint64_t bit)
{
	chunk->timestamps &= ~bit;
	chunk->cycles &= ~bit;
}

/* Puts the reader's chunk at the next timestamp or cycle count, if there is one. */
static void load_timing(struct mark_reader *reader)
{
	const struct lazy_marks *lazy = &reader->source->lazy;

	if (!has_timing(&reader->timing) && reader->chunk < lazy->timings.count) {
		reader->timing = lazy->timings.items[reader->chunk++];
		reader->timing.timestamp = timestamp_gather(reader->timing.timestamp);
	}
	if (has_timing(&reader->timing))
		seek_timing(&reader->timing);
}

void mark_reader_open(struct mark_reader *reader, const struct flow *source,
		      struct mark_needs needs)
{
	*reader =
		(struct mark_reader){ .source = source,
				      .needs = needs,
				      .flow = { .store = source->store, .edges = source->edges } };
	load_timing(reader);
}

void mark_reader_close(struct mark_reader *reader)
{
	free(reader->flow.marks);
}

bool mark_reader_is_done(const struct mark_reader *reader)
{
	return reader->flow.edge_count == reader->source->edge_count &&
	       reader->mark == reader->source->mark_count;
}

static void move_to(struct flow *flow, size_t edge)
{
	if (edge == flow->edge_count)
		return;
	flow->instructions += edges_instructions(flow->store, flow->edges + flow->edge_count,
						 edge - flow->edge_count);
	flow->edge_count = edge;
}

/* The reader's place, or the last milestone after it that lies before both limits. */
static struct milestone last_milestone(struct mark_reader *reader, size_t edge, uint64_t count)
{
	const struct milestone *milestones = reader->source->lazy.milestones.items;
	const size_t total = reader->source->lazy.milestones.count, at = reader->flow.edge_count;
	size_t index;

	while (reader->milestone < total && milestones[reader->milestone].edge <= at)
		reader->milestone++;
	PARTITION_NEAR(index, reader->milestone, total,
		       milestones[index].edge < edge && milestones[index].instructions < count);
	return index > reader->milestone ? milestones[index - 1]
					 : (struct milestone){ at, reader->flow.instructions };
}

size_t mark_reader_find_instruction(struct mark_reader *reader, uint64_t count)
{
	const struct flow *source = reader->source;
	struct milestone start;
	struct flow_point at;

	if (count > source->instructions)
		return source->edge_count;
	if (count <= reader->flow.instructions)
		return reader->flow.edge_count;
	start = last_milestone(reader, SIZE_MAX, count);
	at = (struct flow_point){ .edges = start.edge, .instructions = start.instructions };
	flow_seek(source, &at, count);
	reader->found = (struct milestone){ at.edges, at.instructions };
	return at.edges;
}

/* As move_to(), over many edges. */
static void jump_to(struct mark_reader *reader, size_t edge)
{
	struct flow *flow = &reader->flow;
	struct milestone start = reader->found;

	if (start.edge - edge < MAX_EDGES_BACK)
		start = (struct milestone){ edge, start.instructions -
							  edges_instructions(flow->store,
									     flow->edges + edge,
									     start.edge - edge) };
	else
		start = last_milestone(reader, edge + 1, UINT64_MAX);
	flow->edge_count = start.edge;
	flow->instructions = start.instructions;
	move_to(flow, edge);
}

size_t mark_reader_find_gap(struct mark_reader *reader)
{
	const struct flow *source = reader->source;

	reader->gap = max64(reader->gap, reader->mark);
	while (reader->gap < source->mark_count && source->marks[reader->gap].type != MARK_GAP)
		reader->gap++;
	return reader->gap < source->mark_count ? source->marks[reader->gap].edge
						: source->edge_count;
}

size_t mark_reader_find_site(const struct mark_reader *reader, size_t limit,
			     bool (*is_other)(const void *context, const void *site),
			     const void *context)
{
	const struct flow *source = reader->source;
	const struct region_change *changes = source->lazy.regions.items;

	for (size_t i = reader->mark; i < source->mark_count && source->marks[i].edge < limit;
	     i++) {
		if (source->marks[i].site && is_other(context, source->marks[i].site))
			limit = source->marks[i].edge;
	}
	for (size_t i = reader->change; i < source->lazy.regions.count && changes[i].edge < limit;
	     i++) {
		if (is_other(context, changes[i].site))
			limit = changes[i].edge;
	}
	return limit;
}

size_t mark_reader_find_time(const struct mark_reader *reader,
			     bool (*is_late)(const void *context, uint64_t timestamp),
			     const void *context)
{
	const struct timing_chunk *chunks = reader->source->lazy.timings.items;
	size_t index;

	PARTITION(index, reader->source->lazy.timings.count,
		  !is_late(context, timestamp_gather(chunks[index].timestamp)));
	return index && chunks[index - 1].edge > reader->flow.edge_count
		       ? chunks[index - 1].edge - 1
		       : reader->flow.edge_count;
}

/* How many chunks start before `edge`; at least those that the reader has left behind. */
static size_t chunks_before(const struct mark_reader *reader, size_t edge)
{
	const struct lazy_marks *lazy = &reader->source->lazy;
	size_t index;

	PARTITION_NEAR(index, reader->chunk - (reader->chunk != 0), lazy->timings.count,
		       lazy->timings.items[index].edge < edge);
	return index;
}

/* For a chunk that starts before `edge`: its packets that lie before that, and their last edge. */
struct chunk_front {
	uint64_t atoms, timestamps, cycles;
	uint32_t edge;
};

static inline struct chunk_front front_of(const struct timing_chunk *chunk, size_t edge)
{
	uint64_t left = chunk->atoms, mask, later_places;
	uint32_t at = chunk->edge;

	for (; left; left &= left - 1) {
		uint32_t next = at + atom_packets[chunk->bytes[__builtin_ctzll(left)]].count;

		if (next >= edge)
			break;
		at = next;
	}
	mask = ~left & (left - 1);
	later_places = chunk->places & ~mask;
	return (struct chunk_front){
		chunk->atoms & mask,
		chunk->timestamps & (chunk->places ? ~later_places & (later_places - 1) : mask),
		chunk->cycles & mask, at
	};
}

/* The edge of the chunk's last such packet before `edge`, or 0. */
static size_t last_in_chunk(const struct timing_chunk *chunk, enum mark_type type, size_t edge)
{
	struct chunk_front front = front_of(chunk, edge);
	uint64_t place = type == MARK_TIMESTAMP ? front.timestamps : front.cycles;

	if (!place)
		return 0;
	place = highest_bit(place);
	if (chunk->places && type == MARK_TIMESTAMP)
		place = highest_bit(chunk->places & (place | (place - 1)));
	for (uint64_t atoms = front.atoms & -place; atoms; atoms &= atoms - 1)
		front.edge -= atom_packets[chunk->bytes[__builtin_ctzll(atoms)]].count;
	return front.edge;
}

/* The edge of the last timestamp or cycle count before `edge`; at least the reader's. */
static size_t previous(const struct mark_reader *reader, enum mark_type type, size_t edge)
{
	const struct flow *source = reader->source;
	size_t last = reader->flow.edge_count, index;

	if (edge <= last)
		return last;
	for (index = chunks_before(reader, edge); index--;) {
		const struct timing_chunk *chunk = &source->lazy.timings.items[index];

		if (chunk->edge < edge)
			last = max64(last, last_in_chunk(chunk, type, edge));
		if (last >= chunk->edge)
			break;
	}
	PARTITION_NEAR(index, reader->mark, source->mark_count, source->marks[index].edge < edge);
	while (index-- && source->marks[index].edge > last) {
		if (source->marks[index].type == type)
			return source->marks[index].edge;
	}
	return last;
}

/* The first edge whose marks may matter. Also sets from where on timestamps do. */
static size_t first_needed(struct mark_reader *reader, size_t edge)
{
	const size_t at = reader->flow.edge_count;
	size_t branches = reader->needs.branches;

	if (reader->needs.timestamps) {
		edge = previous(reader, MARK_TIMESTAMP, edge + 1);
		/* A gap on that edge may come before the timestamp, and have the time of the last.
		 */
		if (reader->needs.counts_time || reader->needs.cycles ||
		    edge == mark_reader_find_gap(reader))
			edge = previous(reader, MARK_TIMESTAMP, edge);
		reader->first_timestamp = edge;
	} else if (reader->needs.cycles) {
		edge = previous(reader, MARK_CYCLES, edge + 1);
	}
	if (branches == SIZE_MAX)
		return at;
	/* A gap is reported at the last instruction before it. */
	edge -= edge > at;
	while (branches && edge > at)
		branches -= edge_is_taken(reader->source->store, reader->source->edges[--edge]);
	/* A timestamp's cycles are those since the last cycle count. */
	return reader->needs.cycles ? previous(reader, MARK_CYCLES, edge) : edge;
}

static inline void put_region(struct mark_reader *reader, struct region_change change)
{
	reader->region = change;
	flow_add_mark(
		&reader->flow,
		(struct mark){ .type = MARK_REGION, .value = change.base, .site = change.site });
}

static inline bool is_wanted(const struct mark_reader *reader, enum mark_type type, uint32_t cycles)
{
	return type != MARK_TIMESTAMP || cycles ||
	       reader->flow.edge_count >= reader->first_timestamp;
}

static inline void put_mark(struct mark_reader *reader, const struct mark *mark)
{
	reader->flow.edge_count = mark->edge;
	reader->flow.instructions = mark->instructions;
	if (mark->type == MARK_REGION)
		put_region(reader,
			   (struct region_change){ mark->value, mark->site, mark->edge, 0 });
	else if (is_wanted(reader, mark->type, mark->cycles))
		flow_add_mark(&reader->flow, *mark);
}

/* A lazy change is always to a region that a real mark has named, and so none goes unseen. */
static void skip_regions(struct mark_reader *reader, size_t edge)
{
	const struct flow *source = reader->source;
	const struct region_change *changes = source->lazy.regions.items;
	size_t index;

	for (; reader->mark < source->mark_count && source->marks[reader->mark].edge < edge;
	     reader->mark++) {
		if (source->marks[reader->mark].type == MARK_REGION)
			put_mark(reader, &source->marks[reader->mark]);
	}
	PARTITION_NEAR(index, reader->change, source->lazy.regions.count,
		       changes[index].edge < edge);
	if (index > reader->change && changes[index - 1].edge > reader->region.edge)
		reader->region = changes[index - 1];
	reader->change = index;
}

static void skip_timings(struct mark_reader *reader, size_t edge)
{
	struct timing_chunk *chunk = &reader->timing;
	size_t count = chunks_before(reader, edge);
	struct chunk_front front;
	uint64_t timestamp;

	if (count > reader->chunk) {
		*chunk = reader->source->lazy.timings.items[count - 1];
		reader->chunk = count;
		timestamp = chunk->timestamp;
	} else if (has_timing(chunk) && chunk->edge < edge) {
		timestamp = timestamp_spread(chunk->timestamp);
	} else {
		return;
	}
	front = front_of(chunk, edge);
	for (uint64_t left = front.timestamps; left; left &= left - 1)
		timestamp = timestamp_apply(timestamp, chunk->bytes + __builtin_ctzll(left));
	chunk->timestamp = timestamp_gather(timestamp);
	chunk->atoms &= ~front.atoms;
	chunk->timestamps &= ~front.timestamps;
	chunk->cycles &= ~front.cycles;
	chunk->edge = front.edge;
	load_timing(reader);
}

void mark_reader_skip(struct mark_reader *reader, size_t edge)
{
	if (reader->source->lazy.time_runs_back ||
	    edge < reader->flow.edge_count + FEWEST_EDGES_TO_SKIP)
		return;
	edge = first_needed(reader, edge);
	if (edge > reader->flow.edge_count) {
		skip_regions(reader, edge);
		jump_to(reader, edge);
		put_region(reader, reader->region);
	}
	skip_timings(reader, reader->needs.cycles ? edge : reader->first_timestamp);
}

static enum mark_type put_timing(struct mark_reader *reader)
{
	struct timing_chunk *chunk = &reader->timing;
	struct flow *flow = &reader->flow;
	uint64_t bit = next_timing(chunk); /* load_timing() has moved there */
	const enum mark_type type = bit & chunk->timestamps ? MARK_TIMESTAMP : MARK_CYCLES;
	struct timing timing = packet_parse_timing(reader->source->lazy.config,
						   chunk->bytes + __builtin_ctzll(bit),
						   chunk->timestamp, chunk->cycle_threshold);

	move_to(flow, chunk->edge);
	if (is_wanted(reader, type, timing.cycles))
		flow_add_mark(flow,
			      (struct mark){ .type = (uint8_t)type,
					     .value = type == MARK_TIMESTAMP ? timing.timestamp : 0,
					     .cycles = timing.cycles,
					     .detail = chunk->places &&
						       bit & chunk->timestamps & ~chunk->places });
	chunk->timestamp = timing.timestamp;
	drop_timing(chunk, bit);
	load_timing(reader);
	return type;
}

static size_t next_timing_edge(const struct mark_reader *reader)
{
	return has_timing(&reader->timing) ? reader->timing.edge : SIZE_MAX;
}

static size_t next_change_edge(const struct mark_reader *reader)
{
	const struct lazy_marks *lazy = &reader->source->lazy;

	return reader->change < lazy->regions.count ? lazy->regions.items[reader->change].edge
						    : SIZE_MAX;
}

static size_t next_mark_edge(const struct mark_reader *reader)
{
	const struct flow *source = reader->source;

	return reader->mark < source->mark_count ? source->marks[reader->mark].edge : SIZE_MAX;
}

/* Of marks at one edge, the lazy ones came first. Returns the type of the mark. */
static enum mark_type read_mark_at(struct mark_reader *reader, size_t edge)
{
	const struct mark *real;

	if (edge == next_timing_edge(reader))
		return put_timing(reader);
	if (edge == next_change_edge(reader)) {
		move_to(&reader->flow, edge);
		put_region(reader, reader->source->lazy.regions.items[reader->change++]);
		return MARK_REGION;
	}
	real = &reader->source->marks[reader->mark++];
	put_mark(reader, real);
	return real->type;
}

void mark_reader_read(struct mark_reader *reader, size_t edge)
{
	const struct mark_needs needs = reader->needs;
	enum mark_type dating = needs.timestamps ? MARK_TIMESTAMP : MARK_CYCLES;
	size_t end = reader->source->edge_count, next;

	if (!needs.timestamps && !needs.cycles)
		end = min64(edge + 1, end);
	while ((next = min64(min64(next_timing_edge(reader), next_change_edge(reader)),
			     next_mark_edge(reader))) <= end) {
		if (read_mark_at(reader, next) == dating && next > edge)
			end = next;
	}
	move_to(&reader->flow, end);
}

void flow_write_lazy_marks(struct flow *flow)
{
	struct mark_reader reader;

	if (!flow->lazy.regions.count && !flow->lazy.timings.count)
		return;
	mark_reader_open(&reader, flow, (struct mark_needs){ 0 });
	mark_reader_read(&reader, flow->edge_count);
	free(flow->marks);
	flow->marks = reader.flow.marks;
	flow->mark_count = reader.flow.mark_count;
	flow->mark_capacity = reader.flow.mark_capacity;
	flow->marker = reader.flow.marker;
	flow->lazy.regions.count = flow->lazy.timings.count = 0;
}

/* Lists those among the marks from `*mark` on that lie before `edge`. */
static struct timestamp *list_marks(const struct flow *flow, size_t *mark, size_t edge,
				    struct timestamp *next)
{
	for (; *mark < flow->mark_count && flow->marks[*mark].edge < edge; ++*mark) {
		if (flow->marks[*mark].type == MARK_TIMESTAMP)
			*next++ = (struct timestamp){ flow->marks[*mark].instructions,
						      flow->marks[*mark].value };
	}
	return next;
}

/* The first edge whose real marks come after the chunk's timestamps. None lies among those. */
static size_t first_edge_after(const struct timing_chunk *chunk)
{
	return chunk->edge + ((chunk->atoms & (chunk->timestamps - 1) & ~chunk->timestamps) != 0);
}

static struct timestamp *list_chunk(struct timing_chunk chunk, const uint32_t *totals,
				    struct timestamp *next)
{
	for (chunk.cycles = 0; chunk.timestamps; chunk.timestamps &= chunk.timestamps - 1) {
		uint64_t bit = seek_timing(&chunk);

		chunk.timestamp =
			timestamp_apply(chunk.timestamp, chunk.bytes + __builtin_ctzll(bit));
		*next++ =
			(struct timestamp){ totals[chunk.edge], timestamp_gather(chunk.timestamp) };
	}
	return next;
}

void flow_list_timestamps(const struct flow *flow, const uint32_t *totals,
			  struct timestamps *timestamps)
{
	const struct timing_chunk *chunks = flow->lazy.timings.items;
	struct timestamp *next =
		vec_reserve(&timestamps->list,
			    flow->mark_count + flow->lazy.timings.count * MAX_TIMESTAMPS_PER_CHUNK);
	size_t mark = 0;

	for (size_t i = 0; i < flow->lazy.timings.count; i++)
		next = list_chunk(chunks[i], totals,
				  list_marks(flow, &mark, first_edge_after(&chunks[i]), next));
	timestamps->list.count =
		(size_t)(list_marks(flow, &mark, SIZE_MAX, next) - timestamps->list.items);
}
