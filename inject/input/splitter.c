#include "inject/input/splitter.h"

#include "decode/etm/packet/packet.h"
#include "decode/spe/record.h"

enum {
	/* Large enough to hide the cost of a task, small enough for its flow to stay in cache. */
	PIECE_SIZE = 64 << 10,
	SHORT_PIECE_SIZE = 8 << 10,
	/* Shows the decoder the timestamp that follows the next piece's sync point. */
	LOOKAHEAD = 64,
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

/* Makes a piece of the source's first `size` bytes. */
static struct piece *cut(struct splitter *splitter, struct source *source, size_t size)
{
	struct task *task = xzalloc(sizeof(*task));
	size_t rest = source->bytes.size - size;

	task->kind = is_spe(splitter) ? TASK_SPE : TASK_ETM;
	task->piece = (struct piece){ .fragment = splitter->fragment_data.fragment,
				      .unit = source->unit,
				      .lookahead = rest,
				      .first = !source->number };
	if (!source->number)
		source->number = ++splitter->shared->source_count;
	task->piece.source = source->number;
	buffer_room(&source->bytes, !source->bytes.size); /* an empty piece needs an address too */
	task->bytes = source->bytes;
	source->bytes = (struct buffer){ 0 };
	if (rest) {
		buffer_room(&source->bytes, rest + piece_size(splitter));
		put_bytes(&source->bytes, task->bytes.bytes + size, rest);
	}
	*vec_add(&splitter->pieces) = task;
	return &task->piece;
}

/* Where to cut, or 0 to wait for more bytes. */
static size_t find_cut(const struct splitter *splitter, const struct buffer *bytes)
{
	const uint8_t *sync;

	if (bytes->size < piece_size(splitter) / 2)
		return 0;
	if (is_spe(splitter))
		return spe_guess_boundary(bytes->bytes, bytes->size);
	sync = packet_find_last_sync(bytes->bytes, bytes->size - LOOKAHEAD);
	if (sync && sync != bytes->bytes)
		return (size_t)(sync - bytes->bytes);
	return bytes->size < 4 * piece_size(splitter) ? 0 : bytes->size - LOOKAHEAD;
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

	if (fragment_data_read(&splitter->fragment_data, data, size))
		return -1;
	size = frames_unpack(&splitter->deformatter, data, size / FRAME_SIZE, data);
	if (owner && splitter->deformatter.run_count == 1)
		owner->size += size;
	else
		deliver_runs(splitter,
			     owner ? memcpy(buffer_room(scratch, size), data, size) : data, size);
	return 0;
}

static int read_raw(struct splitter *splitter, size_t size)
{
	struct source *source = splitter->sources.count ? splitter->sources.items
							: add_source(splitter, TRACE_ID_UNKNOWN,
								     own_unit(splitter));
	bool is_known = source->unit || is_spe(splitter);
	struct buffer *to = is_known ? &source->bytes : &splitter->shared->frames;

	if (fragment_data_read(&splitter->fragment_data, buffer_room(to, size), size))
		return -1;
	if (is_known)
		to->size += size;
	else
		splitter->shared->stats->unknown_source_bytes += size;
	return 0;
}

int splitter_fill(struct splitter *splitter)
{
	const struct fragment_data *fragment_data = &splitter->fragment_data;

	while (queue_is_empty(&splitter->pieces) && !splitter->finished) {
		size_t size = min64(fragment_data->size, piece_size(splitter));

		if (size && (fragment_data->fragment.raw ? read_raw : read_frames)(splitter, size))
			return -1;
		splitter->shared->bytes_read += size;
		splitter->finished = !fragment_data->size;
		if (splitter->finished)
			end_sources(splitter, fragment_data->fragment.cut_short ? GAP_TRUNCATED
										: GAP_TRACE_ON);
		else
			cut_what_is_due(splitter);
	}
	return 0;
}
