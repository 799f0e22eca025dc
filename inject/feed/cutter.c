#include "inject/feed/cutter.h"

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

void cutter_open(struct cutter *cutter, struct cutting *shared,
		 const struct consignment *consignment)
{
	*cutter = (struct cutter){ .shared = shared,
				   .consignment = *consignment,
				   .deformatter.id = TRACE_ID_UNKNOWN };
}

void cutter_close(struct cutter *cutter)
{
	for (size_t i = 0; i < cutter->sources.count; i++)
		buffer_free(&cutter->sources.items[i].bytes);
	for (size_t i = cutter->pieces.first; i < cutter->pieces.count; i++)
		task_free(cutter->pieces.items[i]);
	vec_free(&cutter->sources);
	vec_free(&cutter->pieces);
	deformatter_free(&cutter->deformatter);
	consignment_free(&cutter->consignment);
}

static size_t piece_size(const struct cutter *cutter)
{
	return cutter->shared->in_step ? SHORT_PIECE_SIZE : PIECE_SIZE;
}

static bool is_spe(const struct cutter *cutter)
{
	return cutter->consignment.fragment.kind == TRACE_SPE;
}

/* Makes a piece of the source's first `size` bytes. */
static struct piece *cut(struct cutter *cutter, struct source *source, size_t size)
{
	struct task *task = xzalloc(sizeof(*task));
	size_t rest = source->bytes.size - size;

	task->kind = is_spe(cutter) ? TASK_SPE : TASK_ETM;
	task->piece = (struct piece){ .fragment = cutter->consignment.fragment,
				      .unit = source->unit,
				      .lookahead = rest,
				      .first = !source->number };
	if (!source->number)
		source->number = ++cutter->shared->source_count;
	task->piece.source = source->number;
	buffer_room(&source->bytes, !source->bytes.size); /* an empty piece needs an address too */
	task->bytes = source->bytes;
	source->bytes = (struct buffer){ 0 };
	if (rest) {
		buffer_room(&source->bytes, rest + piece_size(cutter));
		put_bytes(&source->bytes, task->bytes.bytes + size, rest);
	}
	*vec_add(&cutter->pieces) = task;
	return &task->piece;
}

/* Where to cut, or 0 to wait for more bytes. */
static size_t find_cut(const struct cutter *cutter, const struct buffer *bytes)
{
	const uint8_t *sync;

	if (bytes->size < piece_size(cutter) / 2)
		return 0;
	if (is_spe(cutter))
		return spe_guess_boundary(bytes->bytes, bytes->size);
	sync = packet_find_last_sync(bytes->bytes, bytes->size - LOOKAHEAD);
	if (sync && sync != bytes->bytes)
		return (size_t)(sync - bytes->bytes);
	return bytes->size < 4 * piece_size(cutter) ? 0 : bytes->size - LOOKAHEAD;
}

static void cut_what_is_due(struct cutter *cutter)
{
	/* The sources of one thread's buffer take turns, and their order must be kept. */
	bool all = cutter->sources.count > 1 &&
		   (cutter->shared->in_step || cutter->consignment.fragment.per_thread);

	for (size_t i = 0; i < cutter->sources.count; i++) {
		struct source *source = &cutter->sources.items[i];
		size_t size = all ? source->bytes.size : find_cut(cutter, &source->bytes);

		if (size)
			cut(cutter, source, size);
	}
}

static struct source *add_source(struct cutter *cutter, unsigned trace_id,
				 const struct etm_config *unit)
{
	*vec_add(&cutter->sources) = (struct source){ .trace_id = trace_id, .unit = unit };
	return vec_last(&cutter->sources);
}

static const struct etm_config *own_unit(const struct cutter *cutter)
{
	return is_spe(cutter)
		       ? NULL
		       : units_of_cpu(cutter->shared->units, cutter->consignment.fragment.cpu);
}

/* A loss is one gap however many sources it hits, so only the first one is told the reason. */
static void end_sources(struct cutter *cutter, enum gap_reason reason)
{
	for (size_t i = 0; i < cutter->sources.count || reason != GAP_TRACE_ON; i++) {
		struct source *source = i < cutter->sources.count
						? &cutter->sources.items[i]
						: add_source(cutter, 0, own_unit(cutter));
		struct piece *piece;

		if (!source->unit && !is_spe(cutter) && !source->trace_id)
			source->unit = units_of_cpu(cutter->shared->units, NO_CPU);
		if (!source->unit && !is_spe(cutter))
			continue;
		piece = cut(cutter, source, source->bytes.size);
		piece->last = true;
		piece->ending = reason;
		reason = GAP_TRACE_ON;
	}
	cutter->sources.count = 0;
}

static struct source *source_of(struct cutter *cutter, unsigned trace_id)
{
	for (size_t i = 0; i < cutter->sources.count; i++) {
		if (cutter->sources.items[i].trace_id == trace_id)
			return &cutter->sources.items[i];
	}
	return add_source(
		cutter, trace_id,
		units_of_id(cutter->shared->units, cutter->consignment.fragment.cpu, trace_id));
}

static void deliver(struct cutter *cutter, unsigned trace_id, const uint8_t *bytes, size_t size)
{
	struct source *source;

	if (trace_id == TRACE_ID_BARRIER)
		end_sources(cutter, GAP_OVERFLOW);
	if (!size || !trace_id_is_source(trace_id))
		return;
	source = source_of(cutter, trace_id);
	if (source->unit)
		put_bytes(&source->bytes, bytes, size);
	else
		cutter->shared->tally->unknown_source_bytes += size;
}

static void deliver_runs(struct cutter *cutter, const uint8_t *data, size_t size)
{
	const struct deformatter *deformatter = &cutter->deformatter;

	for (size_t i = 0; i < deformatter->run_count; i++) {
		const struct frame_run *run = &deformatter->runs[i];
		size_t end = i + 1 < deformatter->run_count ? run[1].start : size;

		deliver(cutter, run->id, data + run->start, end - run->start);
	}
}

/* The bytes of the fragment's only source so far, if the frames are still its own; else NULL. */
static struct buffer *sole_owner(const struct cutter *cutter)
{
	struct source *source = cutter->sources.items;

	return cutter->sources.count == 1 && source->unit &&
			       source->trace_id == cutter->deformatter.id
		       ? &source->bytes
		       : NULL;
}

/* Mostly they all are one source's, and are then unpacked where they belong. */
static int read_frames(struct cutter *cutter, size_t size)
{
	struct buffer *scratch = &cutter->shared->frames, *owner = sole_owner(cutter);
	uint8_t *data = buffer_room(owner ? owner : scratch, size);

	if (consignment_read(&cutter->consignment, data, size))
		return -1;
	size = frames_unpack(&cutter->deformatter, data, size / FRAME_SIZE, data);
	if (owner && cutter->deformatter.run_count == 1)
		owner->size += size;
	else
		deliver_runs(cutter, owner ? memcpy(buffer_room(scratch, size), data, size) : data,
			     size);
	return 0;
}

static int read_raw(struct cutter *cutter, size_t size)
{
	struct source *source = cutter->sources.count
					? cutter->sources.items
					: add_source(cutter, TRACE_ID_UNKNOWN, own_unit(cutter));
	bool is_known = source->unit || is_spe(cutter);
	struct buffer *to = is_known ? &source->bytes : &cutter->shared->frames;

	if (consignment_read(&cutter->consignment, buffer_room(to, size), size))
		return -1;
	if (is_known)
		to->size += size;
	else
		cutter->shared->tally->unknown_source_bytes += size;
	return 0;
}

int cutter_fill(struct cutter *cutter)
{
	const struct consignment *consignment = &cutter->consignment;

	while (queue_is_empty(&cutter->pieces) && !cutter->finished) {
		size_t size = min64(consignment->size, piece_size(cutter));

		if (size && (consignment->fragment.raw ? read_raw : read_frames)(cutter, size))
			return -1;
		cutter->shared->bytes_read += size;
		cutter->finished = !consignment->size;
		if (cutter->finished)
			end_sources(cutter,
				    consignment->fragment.cut_short ? GAP_TRUNCATED : GAP_TRACE_ON);
		else
			cut_what_is_due(cutter);
	}
	return 0;
}
