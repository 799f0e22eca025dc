#include "inject/feed/assembler.h"

#include "decode/etm/packet/frames.h"
#include "format/sample_view.h"
#include "inject/feed/padding.h"

enum {
	/* After two more rounds, every record up to an entry's time has been read. */
	SETTLING_ROUNDS = 2,
	SMALLEST_PAGE = 4096,
};

/* The bytes that an AUX record speaks of. */
struct claim {
	struct stream *stream;
	uint64_t start, end, flags;
	struct ring ring; /* the stream's, after this record */
};

void assembler_free(struct assembler *assembler)
{
	for (size_t i = assembler->ready.first; i < assembler->ready.count; i++)
		consignment_free(&assembler->ready.items[i]);
	vec_free(&assembler->ready);
	frontier_free(&assembler->frontier);
}

static struct consignment new_consignment(const struct assembler *assembler, struct stream *stream,
					  const struct entry *entry)
{
	return (struct consignment){
		.stream = stream,
		.fragment = {
			.kind = stream->kind,
			.cpu = stream->per_thread ? entry->origin.cpu : stream->owner,
			.tid = stream->per_thread && stream->owner != NO_TASK ? stream->owner : entry->origin.tid,
			.per_thread = stream->per_thread,
			.raw = stream->raw || stream->kind == TRACE_SPE,
			.since = min64(stream->since, entry->view.time),
			.view = { entry->view.time, intake_horizon(assembler->intake) },
			.clock = assembler->intake->clock,
		},
	};
}

static void dispatch(struct assembler *assembler, const struct consignment *consignment)
{
	assembler->tally->trace_bytes += consignment->size;
	assembler->tally->fragments += consignment->size != 0;
	*vec_add(&assembler->ready) = *consignment;
}

/* Loads the stream's next run of bytes, from the first frame boundary after `base`. */
static void load_frames(struct consignment *consignment, uint64_t base, uint64_t end)
{
	struct stream *stream = consignment->stream;
	struct chunk *chunk = queue_front(&stream->chunks);
	uint64_t skip = consignment->fragment.raw ? 0 : (base - chunk->offset) % FRAME_SIZE;

	skip = min64(skip, min64(chunk->bytes.size, end - chunk->offset));
	stored_drop_front(&chunk->bytes, skip);
	chunk->offset += skip;
	if (chunk->bytes.size)
		consignment_load(consignment, end);
	else
		queue_pop(&stream->chunks);
}

/* Trace whose AUX record was lost is still good. Fewer than 8 bytes are perf's padding. */
static int take_unclaimed(struct assembler *assembler, struct stream *stream,
			  const struct entry *entry, uint64_t end)
{
	struct consignment consignment = new_consignment(assembler, stream, entry);
	int result;

	load_frames(&consignment, 0, end);
	consignment.fragment.overwritten = assembler->intake->streams.overwritten;
	result = consignment.size >= 8 ? padding_strip(&consignment) : 0;
	if (!result && consignment.size >= 8)
		dispatch(assembler, &consignment);
	else
		consignment_free(&consignment);
	return result;
}

static int take_all_unclaimed(struct assembler *assembler, struct stream *stream,
			      const struct entry *entry)
{
	const struct etm_metadata *etm = &assembler->intake->traces.etm;
	int result = 0;

	if (stream->kind == TRACE_ETM && !assembler->intake->streams.has_aux_records[TRACE_ETM])
		stream->raw = etm->units[0].protocol == PROTOCOL_ETE;
	while (!result && !queue_is_empty(&stream->chunks) &&
	       queue_front(&stream->chunks)->round <= entry->round)
		result = take_unclaimed(assembler, stream, entry, UINT64_MAX);
	return result;
}

static int take_earlier_bytes(struct assembler *assembler, const struct claim *claim,
			      const struct entry *entry)
{
	struct stream *stream = claim->stream;

	while (!queue_is_empty(&stream->chunks)) {
		const struct chunk *chunk = queue_front(&stream->chunks);
		bool is_stale = chunk_is_stale(chunk, claim->end, entry->round);

		if (!is_stale && chunk->offset >= claim->start)
			break;
		if (take_unclaimed(assembler, stream, entry,
				   is_stale ? chunk->offset + chunk->bytes.size : claim->start))
			return -1;
	}
	return 0;
}

static bool has_bytes_in(const struct claim *claim)
{
	const struct stream *stream = claim->stream;

	return !queue_is_empty(&stream->chunks) &&
	       queue_front(&stream->chunks)->offset - claim->start < claim->end - claim->start;
}

static bool reports_loss(const struct claim *claim)
{
	/* For SPE a collision is between two sampled operations, and loses no record. */
	uint64_t wrap = claim->stream->kind == TRACE_ETM ? AUX_COLLISION : 0;

	return claim->flags & (AUX_TRUNCATED | AUX_PARTIAL | wrap);
}

/* Reading the start costs a system call, so it is done only where a driver may have written it. */
static int inspect_start(struct consignment *consignment, const struct claim *claim, bool *is_lossy)
{
	int barrier = *is_lossy ? padding_starts_with_barrier(consignment) : 0;

	/* A sink that wraps reports it twice, and the barrier is at the right end. */
	if (barrier > 0)
		*is_lossy = false;
	/* Under an erratum, TRBE starts on a page and skips its first bytes. */
	if (barrier >= 0 && claim->stream->kind == TRACE_ETM && claim->start % SMALLEST_PAGE == 0)
		return padding_strip(consignment);
	return barrier < 0 ? -1 : 0;
}

static int take_claimed(struct assembler *assembler, const struct claim *claim,
			const struct entry *entry)
{
	uint64_t missing = claim->end - claim->start;
	bool is_snapshot = claim->flags & AUX_OVERWRITE, is_lossy = reports_loss(claim), more;

	do {
		struct consignment consignment = new_consignment(assembler, claim->stream, entry);
		uint64_t from = claim->end, size;

		if (has_bytes_in(claim)) {
			from = queue_front(&claim->stream->chunks)->offset;
			load_frames(&consignment, claim->start, claim->end);
		}
		size = consignment.size;
		if (from == claim->start && inspect_start(&consignment, claim, &is_lossy)) {
			consignment_free(&consignment);
			return -1;
		}
		/* A snapshot is meant to lose what was overwritten. */
		missing = is_snapshot ? 0 : missing - min64(missing, size);
		more = has_bytes_in(claim);
		consignment.fragment.overwritten = is_snapshot && from != claim->start;
		consignment.fragment.cut_short =
			more || is_lossy || (missing && (!size || from + size < claim->end));
		dispatch(assembler, &consignment);
	} while (more);
	assembler->tally->lost_bytes += missing;
	return 0;
}

static struct claim claim_of(struct stream *stream, const struct aux_record *aux)
{
	struct claim claim = { .stream = stream,
			       .flags = aux->flags,
			       .ring = stream->ring_claimed };

	if (!(aux->flags & AUX_OVERWRITE))
		claim.end = aux->offset + aux->size;
	else
		claim.end =
			stream->kind == TRACE_SPE ? ring_advance(&claim.ring, aux) : aux->offset;
	claim.start = claim.end - min64(aux->size, claim.end);
	return claim;
}

static bool is_settled(const struct intake *intake, const struct entry *entry)
{
	return intake->at_end || !intake->timed || intake->rounds >= entry->round + SETTLING_ROUNDS;
}

static int take_aux(struct assembler *assembler, const struct claim *claim,
		    const struct entry *entry)
{
	struct stream *stream = claim->stream;

	stream->raw = claim->flags & AUX_RAW_FORMAT;
	stream->ring_claimed = claim->ring;
	if (take_earlier_bytes(assembler, claim, entry) || take_claimed(assembler, claim, entry))
		return -1;
	frontier_start(&assembler->frontier, stream);
	stream->since = entry->view.time;
	stream->records_left -= stream->records_left != 0;
	return 0;
}

/* The handle_ functions give 1 when they are done with the entry, 0 if it must wait, or -1. */
static int handle_aux(struct assembler *assembler, const struct entry *entry)
{
	struct intake *intake = assembler->intake;
	enum trace_kind kind = traces_kind_of(&intake->traces, entry->origin.event);
	struct stream *stream = streams_match(&intake->streams, kind, &entry->origin);
	struct aux_record aux;
	struct claim claim;
	bool is_news;

	if (parse_aux(&entry->record, &aux))
		return -1;
	if (!stream && aux.size && !intake->at_end)
		return 0;
	if (!stream)
		stream = streams_get(&intake->streams, kind, false, entry->origin.cpu);
	claim = claim_of(stream, &aux);
	is_news = aux.size || reports_loss(&claim);
	if (is_news && !is_settled(intake, entry))
		return 0;
	if (aux.size && !intake->at_end && !stream_has_reached(stream, claim.end, entry->round))
		return 0;
	if (is_news && (aux.size ? take_aux : take_claimed)(assembler, &claim, entry))
		return -1;
	assembler->tally->spe_aux_records += kind == TRACE_SPE;
	assembler->tally->spe_collisions += kind == TRACE_SPE && aux.flags & AUX_COLLISION;
	return 1;
}

/* In a recording without AUX records, each AUXTRACE record stands for one. */
static int handle_auxtrace(struct assembler *assembler, const struct entry *entry)
{
	if (assembler->intake->streams.has_aux_records[entry->stream->kind])
		return 1;
	if (!is_settled(assembler->intake, entry))
		return 0;
	if (take_all_unclaimed(assembler, entry->stream, entry))
		return -1;
	entry->stream->since = entry->view.time;
	return 1;
}

static int handle_start(struct assembler *assembler, const struct entry *entry)
{
	struct intake *intake = assembler->intake;
	enum trace_kind kind = traces_kind_of(&intake->traces, entry->origin.event);
	struct stream *of_thread;

	if (!assembler->frontier.follows_streams)
		return 1;
	of_thread = streams_get(&intake->streams, kind, true, entry->origin.tid);
	if (!of_thread->started)
		of_thread->since = entry->view.time;
	assembler->frontier.starts_are_announced = true;
	frontier_start(&assembler->frontier, of_thread);
	frontier_start(&assembler->frontier,
		       streams_get(&intake->streams, kind, false, entry->origin.cpu));
	return 1;
}

static int take_embedded(struct assembler *assembler, const struct entry *entry)
{
	struct intake *intake = assembler->intake;
	enum trace_kind kind = intake->traces.has[TRACE_ETM] ? TRACE_ETM : TRACE_SPE;
	struct stream *stream = streams_get(&intake->streams, kind, false, entry->origin.cpu);
	struct consignment consignment = new_consignment(assembler, stream, entry);
	struct sample_view view;
	struct cursor field;

	if (sample_view_open(&view, &entry->record, entry->origin.event))
		return -1;
	field = sample_field(&view, SAMPLE_AUX);
	consignment.size = take64(&field);
	if (!consignment.size)
		return 0;
	/* No AUX record says how it is formatted. */
	consignment.fragment.raw |=
		kind == TRACE_ETM && intake->traces.etm.units[0].protocol == PROTOCOL_ETE;
	put_bytes(&consignment.embedded, field.at, consignment.size);
	dispatch(assembler, &consignment);
	stream->since = entry->view.time;
	return 0;
}

static int handle_sample(struct assembler *assembler, const struct entry *entry)
{
	bool has_trace = entry->origin.event->sample_type & SAMPLE_AUX &&
			 traces_exist(&assembler->intake->traces);

	if ((has_trace || assembler->samples_need_code) && !is_settled(assembler->intake, entry))
		return 0;
	return has_trace && take_embedded(assembler, entry) ? -1 : 1;
}

static int handle(struct assembler *assembler, struct entry *entry)
{
	switch (entry->record.type) {
	case RECORD_AUX:
		return handle_aux(assembler, entry);
	case RECORD_AUXTRACE:
		return handle_auxtrace(assembler, entry);
	case RECORD_ITRACE_START:
		return handle_start(assembler, entry);
	case RECORD_SAMPLE:
		return handle_sample(assembler, entry);
	case RECORD_FINISHED_ROUND:
		entry->view.time = frontier_end_round(&assembler->frontier);
		return 1;
	default:
		return 1;
	}
}

static int sweep(struct assembler *assembler)
{
	struct intake *intake = assembler->intake;
	const struct entry end = { .origin = { .pid = NO_TASK, .tid = NO_TASK, .cpu = NO_CPU },
				   .view.time = intake->now,
				   .round = UINT64_MAX };

	for (size_t i = 0; i < intake->streams.fed.count; i++) {
		if (take_all_unclaimed(assembler, intake->streams.fed.items[i], &end))
			return -1;
	}
	assembler->swept = true;
	return 0;
}

static bool speaks_only_of_trace(const struct record *record)
{
	return record->type == RECORD_AUX || record->type == RECORD_AUXTRACE ||
	       record->type == RECORD_ITRACE_START;
}

enum assembled assembler_next(struct assembler *assembler, struct entry *entry,
			      struct consignment *consignment)
{
	struct intake *intake = assembler->intake;

	while (queue_is_empty(&assembler->ready)) {
		int result = spool_peek(&intake->spool, entry);

		if (!result && intake->at_end) {
			if (assembler->swept)
				return ASSEMBLED_ALL;
			if (sweep(assembler))
				return ASSEMBLY_FAILED;
			continue;
		}
		if (result > 0)
			result = handle(assembler, entry);
		if (result <= 0)
			return result ? ASSEMBLY_FAILED : ASSEMBLY_NEEDS_INPUT;
		spool_pop(&intake->spool);
		frontier_pass(&assembler->frontier, entry->origin.time);
		entry->view.horizon = intake_horizon(intake);
		if (!speaks_only_of_trace(&entry->record))
			return ASSEMBLED_RECORD;
	}
	*consignment = *queue_front(&assembler->ready);
	queue_pop(&assembler->ready);
	return ASSEMBLED_TRACE;
}
