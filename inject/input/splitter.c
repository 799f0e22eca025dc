#include "inject/input/splitter.h"

#include "decode/etm/packet/packet.h"
#include "inject/input/raw_piece.h"

enum {
	/* Large enough to hide the cost of a task, small enough for its flow to stay in cache. */
	PIECE_SIZE = 64 << 10,
	SHORT_PIECE_SIZE = 8 << 10,
};

struct source {
	unsigned trace_id;
	const struct etm_config *unit; /* NULL for SPE, or for an unknown ID */
	uint64_t number;	       /* 0 before its first piece */
	struct buffer bytes;
};

void splitter_open(struct splitter *splitter, struct splitting *shared,
		   const struct fragment_data *fragment_data)
{
	*splitter = (struct splitter){ .shared = shared,
				       .fragment_data = *fragment_data,
				       .deformatter.id = TRACE_ID_UNKNOWN };
}

void splitter_close(struct splitter *splitter)
{
	for (size_t i = 0; i < splitter->sources.count; i++)
		buffer_free(&splitter->sources.items[i].bytes);
	for (size_t i = splitter->pieces.first; i < splitter->pieces.count; i++)
		task_free(splitter->pieces.items[i]);
	vec_free(&splitter->sources);
	vec_free(&splitter->pieces);
	deformatter_free(&splitter->deformatter);
	fragment_data_free(&splitter->fragment_data);
}

static size_t piece_size(const struct splitter *splitter)
{
	return splitter->shared->in_step ? SHORT_PIECE_SIZE : PIECE_SIZE;
}

static bool is_spe(const struct splitter *splitter)
{
	return splitter->fragment_data.fragment.kind == TRACE_SPE;
}

static struct task *add_piece(struct splitter *splitter, struct source *source)
{
	struct task *task = xzalloc(sizeof(*task));

	task->kind = is_spe(splitter) ? TASK_SPE : TASK_ETM;
	task->piece = (struct piece){ .fragment = splitter->fragment_data.fragment,
				      .unit = source->unit,
				      .first = !source->number };
	if (!source->number)
		source->number = ++splitter->shared->source_count;
	task->piece.source = source->number;
	*vec_add(&splitter->pieces) = task;
	return task;
}

static bool needs_timestamp(const struct splitter *splitter, const struct source *source)
{
	return splitter->shared->in_step && source->unit;
}

/* Makes a piece of the source's first `size` bytes. */
static struct piece *cut(struct splitter *splitter, struct source *source, size_t size)
{
	struct task *task = add_piece(splitter, source);
	size_t rest = source->bytes.size - size;

	task->piece.lookahead = rest;
	buffer_room(&source->bytes, !source->bytes.size); /* an empty piece needs an address too */
	task->bytes = source->bytes;
	source->bytes = (struct buffer){ 0 };
	if (rest) {
		buffer_room(&source->bytes, rest + piece_size(splitter));
		put_bytes(&source->bytes, task->bytes.bytes + size, rest);
	}
	if (needs_timestamp(splitter, source))
		task->piece.first_timestamp =
			packet_first_timestamp(source->unit, task->bytes.bytes, size);
	return &task->piece;
}

/* Where to cut, or 0 to wait for more bytes. */
static size_t find_cut(const struct splitter *splitter, const struct buffer *bytes)
{
	const uint8_t *sync;

	if (bytes->size < piece_size(splitter) / 2)
		return 0;
	sync = packet_find_last_sync(bytes->bytes, bytes->size - PIECE_LOOKAHEAD);
	if (sync && sync != bytes->bytes)
		return (size_t)(sync - bytes->bytes);
	return bytes->size < 4 * piece_size(splitter) ? 0 : bytes->size - PIECE_LOOKAHEAD;
}

static void cut_what_is_due(struct splitter *splitter)
{
	/* The sources of one thread's buffer take turns, and their order must be kept. */
	bool all = splitter->sources.count > 1 &&
		   (splitter->shared->in_step || splitter->fragment_data.fragment.per_thread);

	for (size_t i = 0; i < splitter->sources.count; i++) {
		struct source *source = &splitter->sources.items[i];
		size_t size = all ? source->bytes.size : find_cut(splitter, &source->bytes);

		if (size)
			cut(splitter, source, size);
	}
}

static struct source *add_source(struct splitter *splitter, unsigned trace_id,
				 const struct etm_config *unit)
{
	*vec_add(&splitter->sources) = (struct source){ .trace_id = trace_id, .unit = unit };
	return vec_last(&splitter->sources);
}

static const struct etm_config *own_unit(const struct splitter *splitter)
{
	return is_spe(splitter) ? NULL
				: trace_ids_unit_of_cpu(splitter->shared->trace_ids,
							splitter->fragment_data.fragment.cpu);
}

/* A loss is one gap however many sources it hits, so only the first one is told the reason. */
static void end_sources(struct splitter *splitter, enum gap_reason reason)
{
	for (size_t i = 0; i < splitter->sources.count || reason != GAP_TRACE_ON; i++) {
		struct source *source = i < splitter->sources.count
						? &splitter->sources.items[i]
						: add_source(splitter, 0, own_unit(splitter));
		struct piece *piece;

		if (!source->unit && !is_spe(splitter) && !source->trace_id)
			source->unit = trace_ids_unit_of_cpu(splitter->shared->trace_ids, NO_CPU);
		if (!source->unit && !is_spe(splitter))
			continue;
		piece = cut(splitter, source, source->bytes.size);
		piece->last = true;
		piece->ending = reason;
		reason = GAP_TRACE_ON;
	}
	splitter->sources.count = 0;
}

static struct source *source_of(struct splitter *splitter, unsigned trace_id)
{
	for (size_t i = 0; i < splitter->sources.count; i++) {
		if (splitter->sources.items[i].trace_id == trace_id)
			return &splitter->sources.items[i];
	}
	return add_source(splitter, trace_id,
			  trace_ids_unit(splitter->shared->trace_ids,
					 splitter->fragment_data.fragment.cpu, trace_id));
}

static void deliver(struct splitter *splitter, unsigned trace_id, const uint8_t *bytes, size_t size)
{
	struct source *source;

	if (trace_id == TRACE_ID_BARRIER)
		end_sources(splitter, GAP_OVERFLOW);
	if (!size || !trace_id_is_source(trace_id))
		return;
	source = source_of(splitter, trace_id);
	if (source->unit)
		put_bytes(&source->bytes, bytes, size);
	else
		splitter->shared->stats->unknown_source_bytes += size;
}

static void deliver_runs(struct splitter *splitter, const uint8_t *data, size_t size)
{
	const struct deformatter *deformatter = &splitter->deformatter;

	for (size_t i = 0; i < deformatter->run_count; i++) {
		const struct frame_run *run = &deformatter->runs[i];
		size_t end = i + 1 < deformatter->run_count ? run[1].start : size;

		deliver(splitter, run->id, data + run->start, end - run->start);
	}
}

/* The bytes of the fragment's only source so far, if the frames are still its own; else NULL. */
static struct buffer *sole_owner(const struct splitter *splitter)
{
	struct source *source = splitter->sources.items;

	return splitter->sources.count == 1 && source->unit &&
			       source->trace_id == splitter->deformatter.id
		       ? &source->bytes
		       : NULL;
}

/* Mostly they all are one source's, and are then unpacked where they belong. */
static int read_frames(struct splitter *splitter, size_t size)
{
	struct buffer *scratch = &splitter->shared->frames, *owner = sole_owner(splitter);
	uint8_t *data = buffer_room(owner ? owner : scratch, size);

	if (fragment_data_peek(&splitter->fragment_data, 0, data, size))
		return -1;
	fragment_data_skip(&splitter->fragment_data, size);
	size = frames_unpack(&splitter->deformatter, data, size / FRAME_SIZE, data);
	if (owner && splitter->deformatter.run_count == 1)
		owner->size += size;
	else
		deliver_runs(splitter,
			     owner ? memcpy(buffer_room(scratch, size), data, size) : data, size);
	return 0;
}

static enum gap_reason ending(const struct splitter *splitter)
{
	return splitter->fragment_data.fragment.cut_short ? GAP_TRUNCATED : GAP_TRACE_ON;
}

static int split_frames(struct splitter *splitter)
{
	if (read_frames(splitter, min64(splitter->fragment_data.size, piece_size(splitter))))
		return -1;
	if (splitter->fragment_data.size)
		cut_what_is_due(splitter);
	return 0;
}

static int split_raw(struct splitter *splitter)
{
	struct fragment_data *rest = &splitter->fragment_data;
	struct source *source = splitter->sources.count ? splitter->sources.items
							: add_source(splitter, TRACE_ID_UNKNOWN,
								     own_unit(splitter));
	struct task *task;

	if (!source->unit && !is_spe(splitter)) {
		splitter->shared->stats->unknown_source_bytes += rest->size;
		fragment_data_skip(rest, rest->size);
		return 0;
	}
	task = add_piece(splitter, source);
	if (needs_timestamp(splitter, source) &&
	    raw_piece_first_timestamp(rest, piece_size(splitter), source->unit,
				      &task->piece.first_timestamp))
		return -1;
	if (raw_piece_size(rest, piece_size(splitter)) == rest->size) {
		splitter->finished = task->piece.last = true;
		task->piece.ending = ending(splitter);
	}
	return raw_piece_take(task, rest, piece_size(splitter));
}

int splitter_fill(struct splitter *splitter)
{
	const struct fragment_data *rest = &splitter->fragment_data;

	while (queue_is_empty(&splitter->pieces) && !splitter->finished) {
		uint64_t size = rest->size;

		if (size && (rest->fragment.raw ? split_raw : split_frames)(splitter))
			return -1;
		splitter->shared->bytes_read += size - rest->size;
		if (!rest->size && !splitter->finished) {
			end_sources(splitter, ending(splitter));
			splitter->finished = true;
		}
	}
	return 0;
}
