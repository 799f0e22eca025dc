#include "inject/input/aux_buffers.h"

#include "decode/spe/parser.h"

enum {
	MAX_PADDING = 7,
	SNIFF_SIZE = 512
};

/* The kernel counts a ring's pages in an int. Higher offsets are not those of a ring. */
#define MAX_RING_SIZE BIT64(43)

/* The size is a power of two, and the driver turns round only in the second half. */
static uint64_t ring_size(uint64_t used)
{
	uint64_t size = 1;

	while (size < used && size < MAX_RING_SIZE)
		size *= 2;
	return size;
}

uint64_t ring_advance(struct ring *ring, const struct aux_record *aux)
{
	if (aux->size && aux->offset - min64(aux->size, aux->offset) < ring->head)
		ring->lap_start =
			round_up(ring->lap_start + ring->highest, ring_size(ring->highest));
	if (aux->size)
		ring->head = aux->offset;
	ring->highest = max64(ring->highest, ring->head);
	return ring->lap_start + aux->offset;
}

/*
 * Where in the stream a snapshot starts that was taken after the AUX records so far. It ends at the
 * driver's head, which they have reached or are about to.
 */
static uint64_t ring_place_snapshot(const struct ring *ring, uint64_t offset, uint64_t size)
{
	uint64_t lead = (offset + size - ring->head) % ring_size(max64(ring->highest, size));
	uint64_t end = ring->lap_start + ring->head + lead;

	return ring->lap_start && end >= size ? end - size : offset;
}

static void free_buffer(void *value)
{
	struct aux_buffer *buffer = value;

	vec_free(&buffer->chunks);
	free(buffer);
}

void aux_buffers_free(struct aux_buffers *buffers)
{
	table_free(&buffers->by_key, free_buffer);
	vec_free(&buffers->filled);
	scratch_free(&buffers->scratch);
}

struct aux_buffer *aux_buffers_get(struct aux_buffers *buffers, enum trace_kind kind,
				   bool per_thread, uint32_t owner)
{
	uint64_t key = (uint64_t)(2 * kind + per_thread) << 32 | owner;
	struct aux_buffer *buffer = table_get_or_add(&buffers->by_key, key, sizeof(*buffer));

	buffer->kind = kind;
	buffer->per_thread = per_thread;
	buffer->owner = owner;
	return buffer;
}

static int store_payload(struct aux_buffers *buffers, struct reader *reader,
			 struct file_range *range)
{
	struct payload payload = reader_payload(reader);
	const uint8_t *bytes;
	ssize_t count;

	if (payload.fd >= 0) {
		*range = (struct file_range){ .fd = payload.fd,
					      .position = payload.offset,
					      .size = payload.size };
		return 0;
	}
	if (scratch_start(&buffers->scratch, range))
		return -1;
	while ((count = reader_take_payload(reader, &bytes)) > 0) {
		if (scratch_append(range, bytes, (size_t)count))
			return -1;
	}
	return (int)count;
}

static bool is_continued_by(const struct aux_buffer *buffer, uint64_t offset)
{
	return offset && buffer->latest_end - offset <= MAX_PADDING;
}

/* An AUXTRACE record does not say which event it is from. */
static struct aux_buffer *choose_buffer(struct aux_buffers *buffers,
					const struct aux_info *aux_info,
					const struct auxtrace_record *auxtrace,
					const struct file_range *range)
{
	bool per_thread = auxtrace->cpu == NO_CPU;
	uint32_t owner = per_thread ? auxtrace->tid : auxtrace->cpu;
	struct aux_buffer *etm = aux_buffers_get(buffers, TRACE_ETM, per_thread, owner);
	struct aux_buffer *spe = aux_buffers_get(buffers, TRACE_SPE, per_thread, owner);
	size_t size = min64(range->size, SNIFF_SIZE);
	uint8_t start[SNIFF_SIZE];

	if (aux_info->has[TRACE_ETM] != aux_info->has[TRACE_SPE])
		return aux_info->has[TRACE_ETM] ? etm : spe;
	if (is_continued_by(etm, auxtrace->offset) != is_continued_by(spe, auxtrace->offset))
		return is_continued_by(etm, auxtrace->offset) ? etm : spe;
	if (file_range_peek(range, start, size))
		return NULL;
	return spe_looks_like_records(start, size) ? spe : etm;
}

/* Makes sure that no byte is held twice. Any other step back in the offsets is a new start. */
static void remove_overlap(const struct aux_buffers *buffers, struct aux_buffer *buffer,
			   struct chunk *chunk)
{
	uint64_t end = chunk->offset + chunk->bytes.size,
		 overlap = buffer->latest_end - chunk->offset;
	uint64_t padding = 0;
	bool may_be_snapshot = buffers->overwritten || !buffers->has_aux_records[buffer->kind];

	if (chunk->offset >= buffer->latest_end)
		return;
	if (overlap > MAX_PADDING && (!may_be_snapshot || end < buffer->latest_end))
		return;
	/* perf pads each record to 8 bytes, and the next one has what really lies there. */
	if (!queue_is_empty(&buffer->chunks)) {
		struct file_range *last = &vec_last(&buffer->chunks)->bytes;

		padding = min64(min64(overlap, MAX_PADDING), last->size);
		file_range_drop_back(last, padding);
		buffer->chunks.count -= !last->size;
	}
	if (overlap > MAX_PADDING) {
		file_range_drop_front(&chunk->bytes, overlap - padding);
		chunk->offset += overlap - padding;
	}
}

struct aux_buffer *aux_buffers_receive(struct aux_buffers *buffers, const struct aux_info *aux_info,
				       struct reader *reader, const struct record *record,
				       uint64_t round)
{
	struct chunk chunk = { .round = round };
	struct auxtrace_record auxtrace;
	struct aux_buffer *buffer;

	if (parse_auxtrace(record, &auxtrace) || store_payload(buffers, reader, &chunk.bytes))
		return NULL;
	buffer = choose_buffer(buffers, aux_info, &auxtrace, &chunk.bytes);
	if (!buffer || !chunk.bytes.size)
		return buffer;
	chunk.offset = ring_place_snapshot(&buffer->ring_read, auxtrace.offset, chunk.bytes.size);
	if (chunk.bytes.size > UINT64_MAX - chunk.offset) {
		error_set_at(record->file, record->offset, "an AUXTRACE range wraps past 2^64");
		return NULL;
	}
	if (!buffer->latest_end)
		*vec_add(&buffers->filled) = buffer;
	remove_overlap(buffers, buffer, &chunk);
	buffer->latest_end = chunk.offset + chunk.bytes.size;
	if (chunk.bytes.size)
		*vec_add(&buffer->chunks) = chunk;
	return buffer;
}

/* Until bytes come, nothing shows whether the buffers follow CPUs or threads. */
void aux_buffers_follow_ring(struct aux_buffers *buffers, const struct origin *origin,
			     const struct aux_record *aux)
{
	struct aux_buffer *buffer = aux_buffers_match(buffers, TRACE_SPE, origin);

	if (buffer) {
		ring_advance(&buffer->ring_read, aux);
		return;
	}
	ring_advance(&aux_buffers_get(buffers, TRACE_SPE, false, origin->cpu)->ring_read, aux);
	ring_advance(&aux_buffers_get(buffers, TRACE_SPE, true, origin->tid)->ring_read, aux);
}

struct aux_buffer *aux_buffers_match(struct aux_buffers *buffers, enum trace_kind kind,
				     const struct origin *origin)
{
	struct aux_buffer *first = buffers->filled.count ? buffers->filled.items[0] : NULL;
	uint32_t owner;

	if (!first)
		return NULL;
	owner = first->per_thread ? origin->tid : origin->cpu;
	/* If either side does not name its owner, there can be only one buffer. */
	if (owner == NO_TASK || first->owner == NO_TASK)
		owner = first->owner;
	return aux_buffers_get(buffers, kind, first->per_thread, owner);
}

bool aux_buffer_has_reached(const struct aux_buffer *buffer, uint64_t end, uint64_t round)
{
	for (size_t i = buffer->chunks.first; i < buffer->chunks.count; i++) {
		const struct chunk *chunk = &buffer->chunks.items[i];

		if (chunk->offset + chunk->bytes.size >= end && !chunk_is_stale(chunk, end, round))
			return true;
	}
	return false;
}
