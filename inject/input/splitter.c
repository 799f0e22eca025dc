#include "inject/input/splitter.h"

#include "decode/etm/packet/packet.h"

enum {
	/* Large enough to hide the cost of a task, small enough for its flow to stay in cache. */
	PIECE_SIZE = FRAME_BLOCK_SIZE,
	SPE_PIECE_SIZE = SPE_BYTES_PER_WEIGHT * PIECE_SIZE,
	SHORT_PIECE_SIZE = 8 << 10,
	IN_STEP_BYTES = 192 << 10,
	MAX_SLICES = 8,
};

struct source {
	unsigned trace_id;
	const struct etm_config *unit; /* NULL for SPE, or for an unknown ID */
	uint64_t number;	       /* 0 before its first piece */
	/* What is not yet in a piece: these bytes, and then the slices. */
	struct buffer bytes;
	VEC(struct slice) slices;
	size_t size;
	bool is_late;
};

struct splitter {
	struct splitting *shared;
	struct fragment fragment;
	struct trace_bytes rest;
	unsigned trace_id;	    /* that the frames so far ended with */
	VEC(struct source) sources; /* in the order of their first bytes */
	QUEUE(struct task *) pieces;
	bool follows_loss, finished;
};

struct splitter *splitter_new(struct splitting *shared)
{
	struct splitter *splitter = xzalloc(sizeof(*splitter));

	splitter->shared = shared;
	return splitter;
}

static void forget_fragment(struct splitter *splitter)
{
	for (size_t i = 0; i < splitter->sources.count; i++) {
		struct source *source = &splitter->sources.items[i];

		for (size_t k = 0; k < source->slices.count; k++)
			frame_block_release(source->slices.items[k].block);
		vec_free(&source->slices);
		buffer_free(&source->bytes);
	}
	splitter->sources.count = 0;
	trace_bytes_free(&splitter->rest);
}

void splitter_free(struct splitter *splitter)
{
	forget_fragment(splitter);
	for (size_t i = splitter->pieces.first; i < splitter->pieces.count; i++)
		task_free(splitter->pieces.items[i]);
	vec_free(&splitter->sources);
	vec_free(&splitter->pieces);
	free(splitter);
}

void splitter_start(struct splitter *splitter, const struct fragment_data *data)
{
	forget_fragment(splitter);
	splitter->fragment = data->fragment;
	splitter->rest = data->bytes;
	splitter->trace_id = TRACE_ID_UNKNOWN;
	splitter->follows_loss = data->fragment.overwritten;
	splitter->finished = false;
}

static size_t piece_size(const struct splitter *splitter)
{
	/* In step, a decoded piece of every CPU may be waiting. */
	size_t share =
		splitter->fragment.raw ? IN_STEP_BYTES / max64(splitter->shared->unit_count, 1) : 0;

	if (splitter->shared->in_step)
		return min64(max64(share, SHORT_PIECE_SIZE), PIECE_SIZE);
	return splitter->fragment.kind == TRACE_SPE ? SPE_PIECE_SIZE : PIECE_SIZE;
}

static bool is_spe(const struct splitter *splitter)
{
	return splitter->fragment.kind == TRACE_SPE;
}

static struct task *add_piece(struct splitter *splitter, struct source *source)
{
	struct task *task = task_new(is_spe(splitter) ? TASK_SPE : TASK_ETM);

	task->piece = (struct piece){ .fragment = splitter->fragment,
				      .unit = source->unit,
				      .earliest = splitter->fragment.since,
				      .first = !source->number,
				      .follows_loss = splitter->follows_loss };
	if (!source->number)
		source->number = ++splitter->shared->source_count;
	task->piece.source = source->number;
	*vec_add(&splitter->pieces) = task;
	return task;
}

static bool is_late_by_records(const struct splitter *splitter)
{
	return splitter->fragment.since > splitter->shared->plan->window_last;
}

static bool needs_timestamp(const struct splitter *splitter, const struct piece *piece)
{
	return piece->unit &&
	       (splitter->shared->in_step || (piece->first && is_late_by_records(splitter)));
}

/*
 * A buffer may come after a newer one, so trace that has times of its own is judged by those. An
 * ETM source's time only rises from its first timestamp on. For SPE, see window.c.
 */
static bool starts_late(const struct splitter *splitter, const struct piece *first)
{
	const struct plan *plan = splitter->shared->plan;

	if (!is_late_by_records(splitter) || is_spe(splitter))
		return false;
	if (!plan_dates_unit(plan, first->unit))
		return true;
	return first->first_timestamp &&
	       time_from_ticks(&first->fragment.clock, first->first_timestamp) > plan->window_last;
}

static void judge_time(const struct splitter *splitter, struct source *source, struct piece *piece)
{
	if (piece->first)
		source->is_late = starts_late(splitter, piece);
	piece->is_late = source->is_late;
}

/* Copies the slices, so that all bytes are in one place. */
static void join_slices(struct source *source)
{
	for (size_t i = 0; i < source->slices.count; i++) {
		put_bytes(&source->bytes, source->slices.items[i].bytes,
			  source->slices.items[i].size);
		frame_block_release(source->slices.items[i].block);
	}
	source->slices.count = 0;
}

/* Keeps the last `size` bytes, which are all in the last slice or, without one, in `bytes`. */
static void hand_over(struct source *source, struct task *task, size_t size)
{
	size_t count = source->slices.count;

	task->bytes = source->bytes;
	source->bytes = (struct buffer){ 0 };
	for (size_t i = 0; i < count; i++)
		task_add_slice(task, source->slices.items[i]);
	source->slices.count = 0;
	source->size = size;
	if (size && count) {
		struct slice kept = source->slices.items[count - 1];

		kept.bytes += kept.size - size;
		kept.size = size;
		frame_block_hold(kept.block);
		*vec_add(&source->slices) = kept;
	} else if (size) {
		put_bytes(&source->bytes, task->bytes.bytes + task->bytes.size - size, size);
	}
}

/* Makes a piece of the source's first `size` bytes. */
static struct piece *cut(struct splitter *splitter, struct source *source, size_t size)
{
	struct task *task = add_piece(splitter, source);

	if (needs_timestamp(splitter, &task->piece))
		join_slices(source);
	if (!source->size)
		buffer_room(&source->bytes, 1); /* an empty piece needs an address too */
	task->piece.lookahead = source->size - size;
	hand_over(source, task, task->piece.lookahead);
	if (needs_timestamp(splitter, &task->piece))
		task->piece.first_timestamp =
			packet_first_timestamp(source->unit, task->bytes.bytes, size);
	judge_time(splitter, source, &task->piece);
	return &task->piece;
}

/* How many of the bytes are from their last sync point on that has room for lookahead, or 0. */
static size_t size_from_last_sync(const uint8_t *bytes, size_t size)
{
	const uint8_t *sync = packet_find_last_sync(bytes, size - min64(size, PIECE_LOOKAHEAD));

	return sync ? size - (size_t)(sync - bytes) : 0;
}

/* Where to cut, or 0 to wait for more bytes. */
static size_t find_cut(const struct splitter *splitter, struct source *source)
{
	size_t rest = 0;

	if (source->size < piece_size(splitter) / 2)
		return 0;
	if (source->slices.count)
		rest = size_from_last_sync(vec_last(&source->slices)->bytes,
					   vec_last(&source->slices)->size);
	if (!rest || rest == source->size) {
		join_slices(source);
		rest = size_from_last_sync(source->bytes.bytes, source->size);
	}
	if (rest && rest != source->size)
		return source->size - rest;
	return source->size < 4 * piece_size(splitter) ? 0 : source->size - PIECE_LOOKAHEAD;
}

static void cut_what_is_due(struct splitter *splitter)
{
	/* The sources of one thread's buffer take turns, and their order must be kept. */
	bool all = splitter->sources.count > 1 &&
		   (splitter->shared->in_step || splitter->fragment.per_thread);

	for (size_t i = 0; i < splitter->sources.count; i++) {
		struct source *source = &splitter->sources.items[i];
		size_t size = all ? source->size : find_cut(splitter, source);

		if (size)
			cut(splitter, source, size);
		/* A source that says little must not keep many blocks alive. */
		if (source->slices.count > MAX_SLICES)
			join_slices(source);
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
	return is_spe(splitter)
		       ? NULL
		       : trace_ids_unit_of_cpu(splitter->shared->trace_ids, splitter->fragment.cpu);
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
		piece = cut(splitter, source, source->size);
		vec_free(&source->slices);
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
	return add_source(
		splitter, trace_id,
		trace_ids_unit(splitter->shared->trace_ids, splitter->fragment.cpu, trace_id));
}

static void deliver(struct splitter *splitter, const struct slice *slice)
{
	unsigned id = slice->trace_id == TRACE_ID_CARRIED ? splitter->trace_id : slice->trace_id;
	struct source *source;

	if (id == TRACE_ID_BARRIER) {
		end_sources(splitter, GAP_OVERFLOW);
		splitter->follows_loss = true;
	}
	if (!slice->size || !trace_id_is_source(id))
		return;
	source = source_of(splitter, id);
	if (!source->unit) {
		splitter->shared->stats->unknown_source_bytes += slice->size;
		return;
	}
	if (source->unit->cpu == NO_CPU)
		splitter->shared->stats->unclaimed_bytes += slice->size;
	frame_block_hold(slice->block);
	*vec_add(&source->slices) = *slice;
	source->size += slice->size;
}

static int read_frames(struct splitter *splitter, size_t size)
{
	struct frame_block *block =
		frame_blocks_take(&splitter->shared->blocks, &splitter->rest, size);
	int result = frame_block_unpack(block);

	if (!result) {
		const struct slice *slices;
		size_t count = frame_block_slices(block, &slices);

		trace_bytes_skip(&splitter->rest, size);
		for (size_t i = 0; i < count; i++)
			deliver(splitter, &slices[i]);
		if (frame_block_last_id(block) != TRACE_ID_CARRIED)
			splitter->trace_id = frame_block_last_id(block);
	}
	frame_block_release(block);
	return result;
}

static enum gap_reason ending(const struct splitter *splitter)
{
	return splitter->fragment.cut_short ? GAP_TRUNCATED : GAP_TRACE_ON;
}

static int split_frames(struct splitter *splitter)
{
	if (read_frames(splitter, min64(splitter->rest.size, piece_size(splitter))))
		return -1;
	if (splitter->rest.size)
		cut_what_is_due(splitter);
	return 0;
}

static int split_raw(struct splitter *splitter)
{
	struct trace_bytes *rest = &splitter->rest;
	struct source *source = splitter->sources.count ? splitter->sources.items
							: add_source(splitter, TRACE_ID_UNKNOWN,
								     own_unit(splitter));
	struct task *task;

	if (!source->unit && !is_spe(splitter)) {
		splitter->shared->stats->unknown_source_bytes += rest->size;
		trace_bytes_skip(rest, rest->size);
		return 0;
	}
	task = add_piece(splitter, source);
	if (needs_timestamp(splitter, &task->piece) &&
	    raw_piece_first_timestamp(rest, piece_size(splitter), source->unit,
				      &task->piece.first_timestamp))
		return -1;
	judge_time(splitter, source, &task->piece);
	if (raw_piece_size(rest, piece_size(splitter)) == rest->size) {
		splitter->finished = task->piece.last = true;
		task->piece.ending = ending(splitter);
	}
	return task_take_raw_piece(task, rest, piece_size(splitter));
}

int splitter_next(struct splitter *splitter, struct task **task)
{
	const struct trace_bytes *rest = &splitter->rest;

	while (queue_is_empty(&splitter->pieces) && !splitter->finished) {
		uint64_t size = rest->size;

		if (size && (splitter->fragment.raw ? split_raw : split_frames)(splitter))
			return -1;
		splitter->shared->bytes_read += size - rest->size;
		if (!rest->size && !splitter->finished) {
			end_sources(splitter, ending(splitter));
			splitter->finished = true;
		}
	}
	*task = splitter_has_pieces(splitter) ? *queue_front(&splitter->pieces) : NULL;
	if (*task)
		queue_pop(&splitter->pieces);
	return 0;
}

bool splitter_has_pieces(const struct splitter *splitter)
{
	return !queue_is_empty(&splitter->pieces);
}

bool splitter_is_done(const struct splitter *splitter)
{
	return splitter->finished && !splitter_has_pieces(splitter);
}
