#include "inject/input/aux_buffers.h"

#include "decode/spe/record.h"

enum {
	MAX_PADDING = 7,
	SNIFF_SIZE = 512
};

static void free_stream(void *value)
{
	struct stream *stream = value;

	vec_free(&stream->chunks);
	free(stream);
}

void aux_buffers_free(struct aux_buffers *streams)
{
	table_free(&streams->by_key, free_stream);
	vec_free(&streams->fed);
	spill_free(&streams->spill);
}

struct stream *aux_buffers_get(struct aux_buffers *streams, enum trace_kind kind, bool per_thread,
			       uint32_t owner)
{
	uint64_t key = (uint64_t)(2 * kind + per_thread) << 32 | owner;
	struct stream *stream = table_get_or_add(&streams->by_key, key, sizeof(*stream));

	stream->kind = kind;
	stream->per_thread = per_thread;
	stream->owner = owner;
	return stream;
}

static int store_payload(struct aux_buffers *streams, struct reader *reader, struct stored *stored)
{
	struct payload payload = reader_payload(reader);
	const uint8_t *bytes;
	ssize_t count;

	if (payload.fd >= 0) {
		*stored = (struct stored){ .fd = payload.fd,
					   .position = payload.offset,
					   .size = payload.size };
		return 0;
	}
	if (spill_start(&streams->spill, stored))
		return -1;
	while ((count = reader_take_payload(reader, &bytes)) > 0) {
		if (spill_append(stored, bytes, (size_t)count))
			return -1;
	}
	return (int)count;
}

static bool is_continued_by(const struct stream *stream, uint64_t offset)
{
	return offset && stream->latest_end - offset <= MAX_PADDING;
}

/* An AUXTRACE record does not say which event it is from. */
static struct stream *choose_stream(struct aux_buffers *streams, const struct aux_info *aux_info,
				    const struct auxtrace_record *auxtrace,
				    const struct stored *stored)
{
	bool per_thread = auxtrace->cpu == NO_CPU;
	uint32_t owner = per_thread ? auxtrace->tid : auxtrace->cpu;
	struct stream *etm = aux_buffers_get(streams, TRACE_ETM, per_thread, owner);
	struct stream *spe = aux_buffers_get(streams, TRACE_SPE, per_thread, owner);
	size_t size = min64(stored->size, SNIFF_SIZE);
	uint8_t start[SNIFF_SIZE];

	if (aux_info->has[TRACE_ETM] != aux_info->has[TRACE_SPE])
		return aux_info->has[TRACE_ETM] ? etm : spe;
	if (is_continued_by(etm, auxtrace->offset) != is_continued_by(spe, auxtrace->offset))
		return is_continued_by(etm, auxtrace->offset) ? etm : spe;
	if (stored_peek(stored, start, size))
		return NULL;
	return spe_looks_like_records(start, size) ? spe : etm;
}

/* Makes sure that no byte is held twice. Any other step back in the offsets is a new start. */
static void remove_overlap(const struct aux_buffers *streams, struct stream *stream,
			   struct chunk *chunk)
{
	uint64_t end = chunk->offset + chunk->bytes.size,
		 overlap = stream->latest_end - chunk->offset;
	uint64_t padding = 0;
	bool may_be_snapshot = streams->overwritten || !streams->has_aux_records[stream->kind];

	if (chunk->offset >= stream->latest_end)
		return;
	if (overlap > MAX_PADDING && (!may_be_snapshot || end < stream->latest_end))
		return;
	/* perf pads each record to 8 bytes, and the next one has what really lies there. */
	if (!queue_is_empty(&stream->chunks)) {
		struct stored *last = &vec_last(&stream->chunks)->bytes;

		padding = min64(min64(overlap, MAX_PADDING), last->size);
		stored_drop_back(last, padding);
		stream->chunks.count -= !last->size;
	}
	if (overlap > MAX_PADDING) {
		stored_drop_front(&chunk->bytes, overlap - padding);
		chunk->offset += overlap - padding;
	}
}

struct stream *aux_buffers_receive(struct aux_buffers *streams, const struct aux_info *aux_info,
				   struct reader *reader, const struct record *record,
				   uint64_t round)
{
	struct chunk chunk = { .round = round };
	struct auxtrace_record auxtrace;
	struct stream *stream;

	if (parse_auxtrace(record, &auxtrace) || store_payload(streams, reader, &chunk.bytes))
		return NULL;
	stream = choose_stream(streams, aux_info, &auxtrace, &chunk.bytes);
	if (!stream || !chunk.bytes.size)
		return stream;
	chunk.offset = ring_place_snapshot(&stream->ring_read, auxtrace.offset, chunk.bytes.size);
	if (chunk.bytes.size > UINT64_MAX - chunk.offset) {
		error_set_at(record->file, record->offset, "an AUXTRACE range wraps past 2^64");
		return NULL;
	}
	if (!stream->latest_end)
		*vec_add(&streams->fed) = stream;
	remove_overlap(streams, stream, &chunk);
	stream->latest_end = chunk.offset + chunk.bytes.size;
	if (chunk.bytes.size)
		*vec_add(&stream->chunks) = chunk;
	return stream;
}

/* Until bytes come, nothing shows whether the buffers follow CPUs or threads. */
void aux_buffers_follow_ring(struct aux_buffers *streams, const struct origin *origin,
			     const struct aux_record *aux)
{
	struct stream *stream = aux_buffers_match(streams, TRACE_SPE, origin);

	if (stream) {
		ring_advance(&stream->ring_read, aux);
		return;
	}
	ring_advance(&aux_buffers_get(streams, TRACE_SPE, false, origin->cpu)->ring_read, aux);
	ring_advance(&aux_buffers_get(streams, TRACE_SPE, true, origin->tid)->ring_read, aux);
}

struct stream *aux_buffers_match(struct aux_buffers *streams, enum trace_kind kind,
				 const struct origin *origin)
{
	struct stream *first = streams->fed.count ? streams->fed.items[0] : NULL;
	uint32_t owner;

	if (!first)
		return NULL;
	owner = first->per_thread ? origin->tid : origin->cpu;
	/* If either side does not name its owner, there can be only one buffer. */
	if (owner == NO_TASK || first->owner == NO_TASK)
		owner = first->owner;
	return aux_buffers_get(streams, kind, first->per_thread, owner);
}

bool stream_has_reached(const struct stream *stream, uint64_t end, uint64_t round)
{
	for (size_t i = stream->chunks.first; i < stream->chunks.count; i++) {
		const struct chunk *chunk = &stream->chunks.items[i];

		if (chunk->offset + chunk->bytes.size >= end && !chunk_is_stale(chunk, end, round))
			return true;
	}
	return false;
}
