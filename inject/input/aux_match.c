#include "inject/input/aux_match.h"

#include "decode/etm/packet/frames.h"
#include "decode/spe/layouts.h"
#include "format/sample_view.h"

enum {
	/* After two more rounds, every record up to an entry's time has been read. */
	SETTLING_ROUNDS = 2,
	SMALLEST_PAGE = 4096,
	ETE_IGNORE_PACKET = 0x70,
};

struct aux_match {
	struct ingest *ingest;
	struct stats *stats;
	struct watermark *watermark;
	bool samples_need_code;

	QUEUE(struct fragment_data) ready;
	bool swept; /* the trace that no AUX record claimed has been taken */
};

/* The bytes that an AUX record speaks of. */
struct claim {
	struct aux_buffer *buffer;
	uint64_t start, end, flags;
	struct ring ring; /* the buffer's, after this record */
};

struct aux_match *aux_match_new(struct ingest *ingest, struct watermark *watermark,
				struct stats *stats, bool samples_need_code)
{
	struct aux_match *match = xzalloc(sizeof(*match));

	match->ingest = ingest;
	match->watermark = watermark;
	match->stats = stats;
	match->samples_need_code = samples_need_code;
	return match;
}

void aux_match_free(struct aux_match *match)
{
	for (size_t i = match->ready.first; i < match->ready.count; i++)
		trace_bytes_free(&match->ready.items[i].bytes);
	vec_free(&match->ready);
	free(match);
}

static struct fragment_data new_fragment_data(const struct aux_match *match,
					      struct aux_buffer *buffer, const struct entry *entry)
{
	return (struct fragment_data){
		.buffer = buffer,
		.fragment = {
			.kind = buffer->kind,
			.cpu = buffer->per_thread ? entry->origin.cpu : buffer->owner,
			.tid = buffer->per_thread && buffer->owner != NO_TASK ? buffer->owner : entry->origin.tid,
			.per_thread = buffer->per_thread,
			.raw = buffer->raw || buffer->kind == TRACE_SPE,
			.since = min64(buffer->since, entry->view.time),
			.view = { entry->view.time, ingest_horizon(match->ingest) },
			.clock = match->ingest->clock,
		},
	};
}

static void dispatch(struct aux_match *match, const struct fragment_data *data)
{
	match->stats->trace_bytes += data->bytes.size;
	match->stats->fragments += data->bytes.size != 0;
	*vec_add(&match->ready) = *data;
}

/* Drops the padding that unformatted trace starts with. */
static int strip_padding(struct fragment_data *data)
{
	uint8_t filler = data->fragment.kind == TRACE_SPE ? SPE_HEADER_PADDING : ETE_IGNORE_PACKET;
	uint8_t bytes[SMALLEST_PAGE];

	while (data->fragment.raw && data->bytes.size) {
		size_t size = min64(data->bytes.size, sizeof(bytes)), count = 0;

		if (trace_bytes_peek(&data->bytes, 0, bytes, size))
			return -1;
		while (count < size && bytes[count] == filler)
			count++;
		trace_bytes_skip(&data->bytes, count);
		if (count < size)
			break;
	}
	return 0;
}

/* Gives 1 if formatted trace starts with the barrier of a sink that has wrapped, 0, or -1. */
static int starts_with_barrier(const struct fragment_data *data)
{
	const uint64_t barrier = UINT64_C(0x7fffffff7fffffff);
	uint8_t frame[FRAME_SIZE];

	if (data->fragment.raw || data->bytes.size < sizeof(frame))
		return 0;
	if (trace_bytes_peek(&data->bytes, 0, frame, sizeof(frame)))
		return -1;
	return load_word(frame) == barrier && load_word(frame + 8) == barrier;
}

/* Takes the buffer's next run of bytes, from the first frame boundary after `base`. */
static void take_run(struct fragment_data *data, uint64_t base, uint64_t end)
{
	struct aux_buffer *buffer = data->buffer;
	struct chunk *chunk = queue_front(&buffer->chunks);
	uint64_t skip = data->fragment.raw ? 0 : (base - chunk->offset) % FRAME_SIZE;

	skip = min64(skip, min64(chunk->bytes.size, end - chunk->offset));
	file_range_drop_front(&chunk->bytes, skip);
	chunk->offset += skip;
	if (chunk->bytes.size)
		trace_bytes_take(&data->bytes, buffer, end);
	else
		queue_pop(&buffer->chunks);
}

/* Trace whose AUX record was lost is still good. Fewer than 8 bytes are perf's padding. */
static int take_unclaimed(struct aux_match *match, struct aux_buffer *buffer,
			  const struct entry *entry, uint64_t end)
{
	struct fragment_data data = new_fragment_data(match, buffer, entry);
	int result;

	take_run(&data, 0, end);
	data.fragment.overwritten = match->ingest->buffers.overwritten;
	result = data.bytes.size >= 8 ? strip_padding(&data) : 0;
	if (!result && data.bytes.size >= 8)
		dispatch(match, &data);
	else
		trace_bytes_free(&data.bytes);
	return result;
}

static int take_all_unclaimed(struct aux_match *match, struct aux_buffer *buffer,
			      const struct entry *entry)
{
	const struct etm_metadata *etm = &match->ingest->aux_info.etm;
	int result = 0;

	if (buffer->kind == TRACE_ETM && !match->ingest->buffers.has_aux_records[TRACE_ETM])
		buffer->raw = etm->units[0].protocol == PROTOCOL_ETE;
	while (!result && !queue_is_empty(&buffer->chunks) &&
	       queue_front(&buffer->chunks)->round <= entry->round)
		result = take_unclaimed(match, buffer, entry, UINT64_MAX);
	return result;
}

static int take_earlier_bytes(struct aux_match *match, const struct claim *claim,
			      const struct entry *entry)
{
	struct aux_buffer *buffer = claim->buffer;

	while (!queue_is_empty(&buffer->chunks)) {
		const struct chunk *chunk = queue_front(&buffer->chunks);
		bool is_stale = chunk_is_stale(chunk, claim->end, entry->round);

		if (!is_stale && chunk->offset >= claim->start)
			break;
		if (take_unclaimed(match, buffer, entry,
				   is_stale ? chunk->offset + chunk->bytes.size : claim->start))
			return -1;
	}
	return 0;
}

static bool has_bytes_in(const struct claim *claim)
{
	const struct aux_buffer *buffer = claim->buffer;

	return !queue_is_empty(&buffer->chunks) &&
	       queue_front(&buffer->chunks)->offset - claim->start < claim->end - claim->start;
}

static bool reports_loss(const struct claim *claim)
{
	/* For SPE a collision is between two sampled operations, and loses no record. */
	uint64_t wrap = claim->buffer->kind == TRACE_ETM ? AUX_COLLISION : 0;

	return claim->flags & (AUX_TRUNCATED | AUX_PARTIAL | wrap);
}

/* Reading the start costs a system call, so it is done only where a driver may have written it. */
static int inspect_start(struct fragment_data *data, const struct claim *claim, bool *is_lossy)
{
	int barrier = *is_lossy ? starts_with_barrier(data) : 0;

	/* A sink that wraps reports it twice, and the barrier is at the right end. */
	if (barrier > 0)
		*is_lossy = false;
	/* Under an erratum, TRBE starts on a page and skips its first bytes. */
	if (barrier >= 0 && claim->buffer->kind == TRACE_ETM && claim->start % SMALLEST_PAGE == 0)
		return strip_padding(data);
	return barrier < 0 ? -1 : 0;
}

static int take_claimed(struct aux_match *match, const struct claim *claim,
			const struct entry *entry)
{
	uint64_t missing = claim->end - claim->start;
	bool is_snapshot = claim->flags & AUX_OVERWRITE, is_lossy = reports_loss(claim), more;

	do {
		struct fragment_data data = new_fragment_data(match, claim->buffer, entry);
		uint64_t from = claim->end, size;

		if (has_bytes_in(claim)) {
			from = queue_front(&claim->buffer->chunks)->offset;
			take_run(&data, claim->start, claim->end);
		}
		size = data.bytes.size;
		if (from == claim->start && inspect_start(&data, claim, &is_lossy)) {
			trace_bytes_free(&data.bytes);
			return -1;
		}
		/* A snapshot is meant to lose what was overwritten. */
		missing = is_snapshot ? 0 : missing - min64(missing, size);
		more = has_bytes_in(claim);
		data.fragment.overwritten = is_snapshot && from != claim->start;
		data.fragment.cut_short =
			more || is_lossy || (missing && (!size || from + size < claim->end));
		dispatch(match, &data);
	} while (more);
	match->stats->lost_bytes += missing;
	return 0;
}

static struct claim claim_of(struct aux_buffer *buffer, const struct aux_record *aux)
{
	struct claim claim = { .buffer = buffer,
			       .flags = aux->flags,
			       .ring = buffer->ring_claimed };

	if (!(aux->flags & AUX_OVERWRITE))
		claim.end = aux->offset + aux->size;
	else
		claim.end =
			buffer->kind == TRACE_SPE ? ring_advance(&claim.ring, aux) : aux->offset;
	claim.start = claim.end - min64(aux->size, claim.end);
	return claim;
}

static bool is_settled(const struct ingest *ingest, const struct entry *entry)
{
	return ingest->at_end || !ingest->timed || ingest->rounds >= entry->round + SETTLING_ROUNDS;
}

static int take_aux(struct aux_match *match, const struct claim *claim, const struct entry *entry)
{
	struct aux_buffer *buffer = claim->buffer;

	buffer->raw = claim->flags & AUX_RAW_FORMAT;
	buffer->ring_claimed = claim->ring;
	if (take_earlier_bytes(match, claim, entry) || take_claimed(match, claim, entry))
		return -1;
	watermark_take_trace(match->watermark, buffer, entry->view.time);
	buffer->since = entry->view.time;
	return 0;
}

/* The handle_ functions give 1 when they are done with the entry, 0 if it must wait, or -1. */
static int handle_aux(struct aux_match *match, const struct entry *entry)
{
	struct ingest *ingest = match->ingest;
	enum trace_kind kind = aux_info_kind_of(&ingest->aux_info, entry->origin.event);
	struct aux_buffer *buffer = aux_buffers_match(&ingest->buffers, kind, &entry->origin);
	struct aux_record aux;
	struct claim claim;
	bool is_news;

	if (parse_aux(&entry->record, &aux))
		return -1;
	if (!buffer && aux.size && !ingest->at_end)
		return 0;
	if (!buffer)
		buffer = aux_buffers_get(&ingest->buffers, kind, false, entry->origin.cpu);
	claim = claim_of(buffer, &aux);
	is_news = aux.size || reports_loss(&claim);
	if (is_news && !is_settled(ingest, entry))
		return 0;
	if (aux.size && !ingest->at_end && !aux_buffer_has_reached(buffer, claim.end, entry->round))
		return 0;
	if (is_news && (aux.size ? take_aux : take_claimed)(match, &claim, entry))
		return -1;
	match->stats->spe_aux_records += kind == TRACE_SPE;
	match->stats->spe_collisions += kind == TRACE_SPE && aux.flags & AUX_COLLISION;
	return 1;
}

/* In a recording without AUX records, each AUXTRACE record stands for one. */
static int handle_auxtrace(struct aux_match *match, const struct entry *entry)
{
	if (match->ingest->buffers.has_aux_records[entry->buffer->kind])
		return 1;
	if (!is_settled(match->ingest, entry))
		return 0;
	if (take_all_unclaimed(match, entry->buffer, entry))
		return -1;
	entry->buffer->since = entry->view.time;
	return 1;
}

static int take_embedded(struct aux_match *match, const struct entry *entry)
{
	struct ingest *ingest = match->ingest;
	enum trace_kind kind = ingest->aux_info.has[TRACE_ETM] ? TRACE_ETM : TRACE_SPE;
	struct aux_buffer *buffer =
		aux_buffers_get(&ingest->buffers, kind, false, entry->origin.cpu);
	struct fragment_data data = new_fragment_data(match, buffer, entry);
	struct sample_view view;
	struct cursor field;

	if (sample_view_open(&view, &entry->record, entry->origin.event))
		return -1;
	field = sample_field(&view, SAMPLE_AUX);
	data.bytes.size = take64(&field);
	if (!data.bytes.size)
		return 0;
	/* No AUX record says how it is formatted. */
	data.fragment.raw |=
		kind == TRACE_ETM && ingest->aux_info.etm.units[0].protocol == PROTOCOL_ETE;
	put_bytes(&data.bytes.embedded, field.at, data.bytes.size);
	dispatch(match, &data);
	buffer->since = entry->view.time;
	return 0;
}

static int handle_sample(struct aux_match *match, const struct entry *entry)
{
	bool has_trace = entry->origin.event->sample_type & SAMPLE_AUX &&
			 aux_info_has_trace(&match->ingest->aux_info);

	if ((has_trace || match->samples_need_code) && !is_settled(match->ingest, entry))
		return 0;
	return has_trace && take_embedded(match, entry) ? -1 : 1;
}

static int handle(struct aux_match *match, const struct entry *entry)
{
	switch (entry->record.type) {
	case RECORD_AUX:
		return handle_aux(match, entry);
	case RECORD_AUXTRACE:
		return handle_auxtrace(match, entry);
	case RECORD_SAMPLE:
		return handle_sample(match, entry);
	default:
		return 1;
	}
}

static int sweep(struct aux_match *match)
{
	struct ingest *ingest = match->ingest;
	const struct entry end = { .origin = { .pid = NO_TASK, .tid = NO_TASK, .cpu = NO_CPU },
				   .view.time = ingest->now,
				   .round = UINT64_MAX };

	for (size_t i = 0; i < ingest->buffers.filled.count; i++) {
		if (take_all_unclaimed(match, ingest->buffers.filled.items[i], &end))
			return -1;
	}
	match->swept = true;
	return 0;
}

static bool speaks_only_of_trace(const struct record *record)
{
	return record->type == RECORD_AUX || record->type == RECORD_AUXTRACE ||
	       record->type == RECORD_ITRACE_START;
}

enum match_result aux_match_next(struct aux_match *match, struct entry *entry,
				 struct fragment_data *data)
{
	struct ingest *ingest = match->ingest;

	while (queue_is_empty(&match->ready)) {
		int result = ingest_peek(ingest, entry);

		if (!result && ingest->at_end) {
			if (match->swept)
				return MATCH_ENDED;
			if (sweep(match))
				return MATCH_FAILED;
			continue;
		}
		if (result > 0)
			result = handle(match, entry);
		if (result <= 0)
			return result ? MATCH_FAILED : MATCH_NEEDS_INPUT;
		ingest_pop(ingest, entry);
		watermark_pass(match->watermark, entry);
		entry->view.horizon = ingest_horizon(ingest);
		if (!speaks_only_of_trace(&entry->record))
			return MATCH_RECORD;
	}
	*data = *queue_front(&match->ready);
	queue_pop(&match->ready);
	return MATCH_TRACE;
}
