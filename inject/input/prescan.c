#include "inject/input/prescan.h"

#include "decode/etm/packet/frames.h"
#include "decode/etm/packet/packet.h"
#include "decode/spe/parser.h"

enum {
	/* Room for the usual distance to a sync point, and then for enough packets. */
	EXCERPT_BYTES = 8 << 10,
	/* A sink that many CPUs share takes longer to bring one CPU's sync point. */
	OPENING_BYTES = 64 << 10,
	/* Excerpts get rarer, so that a thousand times the trace takes some sixty more. */
	EXCERPT_SPACING = 8,
};

/* Of real programs, roughly. */
#define INSTRUCTIONS_PER_ATOM 4.5
#define USUAL_ATOMS_PER_BYTE 1.8

/* The start of a payload. It stands for the payloads up to the next one. */
struct excerpt {
	struct buffer bytes;
	uint64_t payloads;
};

/*
 * For an estimate of how many instructions a byte of ETM trace stands for. Timestamps alone can
 * more than double a trace's size. In SPE trace, the excerpts tell where the host's kernel runs.
 */
struct density {
	VEC(struct excerpt) excerpts;
	uint64_t payloads, next_excerpt;
};

static void density_free(struct density *density)
{
	for (size_t i = 0; i < density->excerpts.count; i++)
		buffer_free(&density->excerpts.items[i].bytes);
	vec_free(&density->excerpts);
}

static int read_excerpt(struct buffer *excerpt, struct reader *reader, size_t limit)
{
	const uint8_t *bytes;
	ssize_t size = 0;

	while (excerpt->size < limit && (size = reader_take_payload(reader, &bytes)) > 0)
		put_bytes(excerpt, bytes, min64((size_t)size, limit - excerpt->size));
	return size < 0 ? -1 : 0;
}

/* For each AUXTRACE record, just after it was read. `opening` is what has been read of it. */
static int density_add(struct density *density, struct reader *reader, const struct buffer *opening)
{
	struct buffer *excerpt;

	if (density->payloads++ < density->next_excerpt) {
		vec_last(&density->excerpts)->payloads++;
		return 0;
	}
	density->next_excerpt = density->payloads + density->payloads / EXCERPT_SPACING;
	*vec_add(&density->excerpts) = (struct excerpt){ .payloads = 1 };
	excerpt = &vec_last(&density->excerpts)->bytes;
	if (opening->size)
		put_bytes(excerpt, opening->bytes, min64(opening->size, EXCERPT_BYTES));
	return read_excerpt(excerpt, reader, EXCERPT_BYTES);
}

/* Leaves the bytes of the first source in the frames. */
static void unpack_first_source(struct buffer *bytes)
{
	struct deformatter deformatter = { .id = TRACE_ID_UNKNOWN };
	size_t size =
		frames_unpack(&deformatter, bytes->bytes, bytes->size / FRAME_SIZE, bytes->bytes);
	unsigned id = 0;

	bytes->size = 0;
	for (size_t i = 0; i < deformatter.run_count; i++) {
		const struct frame_run *run = &deformatter.runs[i];
		size_t length = (i + 1 < deformatter.run_count ? run[1].start : size) - run->start;

		id = !id && trace_id_is_source(run->id) ? run->id : id;
		if (!id || run->id != id)
			continue;
		memmove(bytes->bytes + bytes->size, bytes->bytes + run->start, length);
		bytes->size += length;
	}
	deformatter_free(&deformatter);
}

struct packet_totals {
	double atoms, bytes;
};

static void count_packets(struct packet_totals *totals, const struct etm_config *unit,
			  const struct excerpt *excerpt)
{
	const uint8_t *end = excerpt->bytes.bytes + excerpt->bytes.size;
	const uint8_t *at = packet_find_sync(excerpt->bytes.bytes, excerpt->bytes.size);
	struct packet_history history = { 0 };
	struct packet packet;
	size_t size;

	while (at && (size = packet_parse(unit, &history, at, (size_t)(end - at), &packet)) &&
	       packet.kind != PACKET_BAD) {
		totals->atoms += (double)(excerpt->payloads * atom_packets[*at].count);
		totals->bytes += (double)(*at == HEADER_IGNORE ? 0 : excerpt->payloads * size);
		at += size;
	}
}

/* It uses up the excerpts. */
static uint64_t density_instructions(struct density *density, const struct etm_config *unit,
				     bool is_raw, uint64_t trace_bytes)
{
	struct packet_totals totals = { 0 };

	for (size_t i = 0; etm_has_v4_packets(unit) && i < density->excerpts.count; i++) {
		struct excerpt *excerpt = &density->excerpts.items[i];

		if (!excerpt->bytes.size)
			continue;
		if (!is_raw)
			unpack_first_source(&excerpt->bytes);
		count_packets(&totals, unit, excerpt);
	}
	trace_bytes -= is_raw ? 0 : trace_bytes / FRAME_SIZE; /* a frame's last byte is flags */
	return (uint64_t)((double)min64(trace_bytes, BIT64(50)) * INSTRUCTIONS_PER_ATOM *
			  (totals.atoms > 0 ? totals.atoms / totals.bytes : USUAL_ATOMS_PER_BYTE));
}

/* A guest may run for many records before the first that tells its kernel from the host's. */
static bool shows_vhe(const struct density *density)
{
	for (size_t i = 0; i < density->excerpts.count; i++) {
		const struct buffer *excerpt = &density->excerpts.items[i].bytes;

		if (excerpt->size && spe_buffer_shows_vhe(excerpt->bytes, excerpt->size))
			return true;
	}
	return false;
}

struct prescanner {
	struct prescan *prescan;
	struct ingest *ingest;
	uint64_t announced_bytes[TRACE_KIND_COUNT];
	bool is_packed, is_padded; /* the file holds fewer bytes than the trace has, or more */
	bool takes_excerpts, etm_is_raw;
	struct density density;
	struct table opened; /* the AUX buffers that have had a payload */
};

static struct activity *activity_of(struct prescanner *prescanner, const struct origin *origin,
				    bool per_thread)
{
	struct ingest *ingest = prescanner->ingest;

	return &aux_buffers_get(&ingest->buffers,
				aux_info_kind_of(&ingest->aux_info, origin->event), per_thread,
				per_thread ? origin->tid : origin->cpu)
			->activity;
}

static void count_trace(struct prescanner *prescanner, const struct origin *origin, bool per_thread)
{
	struct activity *activity = activity_of(prescanner, origin, per_thread);

	if (!activity->records_left++) {
		activity->starts_unannounced = !activity->was_announced;
		prescanner->prescan->buffer_counts[per_thread]++;
		prescanner->prescan->unannounced_counts[per_thread] += !activity->was_announced;
	}
	activity->runs_past_records |= !activity->was_announced;
	activity->was_announced = false;
}

static int count_aux(struct prescanner *prescanner, const struct record *record,
		     const struct origin *origin)
{
	enum trace_kind kind = aux_info_kind_of(&prescanner->ingest->aux_info, origin->event);
	struct aux_record aux;

	if (parse_aux(record, &aux))
		return -1;
	prescanner->announced_bytes[kind] += aux.size;
	prescanner->is_padded |= kind == TRACE_SPE || aux.flags & AUX_RAW_FORMAT;
	prescanner->etm_is_raw |= kind == TRACE_ETM && aux.flags & AUX_RAW_FORMAT;
	for (unsigned per_thread = 0; aux.size && per_thread < 2; per_thread++)
		count_trace(prescanner, origin, per_thread);
	return 0;
}

static bool opens_stamped_buffer(struct prescanner *prescanner, const struct auxtrace_record *where)
{
	const struct etm_metadata *etm = &prescanner->ingest->aux_info.etm;
	uint64_t key = (uint64_t)where->cpu << 32 | (where->cpu == NO_CPU ? where->tid : 0);

	if (!etm->unit_count || !etm->units->timestamps || table_get(&prescanner->opened, key))
		return false;
	table_put(&prescanner->opened, key, prescanner);
	return true;
}

/* It uses up the bytes. */
static void date_opening(struct prescanner *prescanner, struct buffer *opening)
{
	const struct ingest *ingest = prescanner->ingest;
	uint64_t ticks;

	if (!prescanner->etm_is_raw)
		unpack_first_source(opening);
	ticks = packet_first_timestamp(ingest->aux_info.etm.units, opening->bytes, opening->size);
	if (ticks)
		time_span_add_timestamp(&prescanner->prescan->span,
					time_from_ticks(&ingest->clock, ticks));
}

static int look_at_trace(struct prescanner *prescanner, struct reader *reader,
			 const struct record *record)
{
	struct auxtrace_record where;
	struct buffer opening = { 0 };
	int result = parse_auxtrace(record, &where);

	prescanner->prescan->trace_bytes += reader_payload(reader).size;
	prescanner->is_packed |= reader_payload(reader).is_packed;
	if (!result && opens_stamped_buffer(prescanner, &where))
		result = read_excerpt(&opening, reader, OPENING_BYTES);
	if (!result && prescanner->takes_excerpts)
		result = density_add(&prescanner->density, reader, &opening);
	if (!result && opening.size)
		date_opening(prescanner, &opening);
	buffer_free(&opening);
	return result;
}

static int look_at(struct prescanner *prescanner, struct reader *reader,
		   const struct record *record)
{
	struct origin origin;

	if (record->type == RECORD_AUXTRACE)
		return look_at_trace(prescanner, reader, record);
	if (record->type >= RECORD_FIRST_TOOL_TYPE)
		return 0;
	if (record_origin(reader_header(reader), record, &origin))
		return -1;
	if (record->type == RECORD_SAMPLE && origin.event->sample_type & SAMPLE_AUX)
		prescanner->prescan->trace_bytes += record->size;
	/* Any record may have to stand for the start of the trace. */
	if (record->type == RECORD_SAMPLE || aux_info_has_trace(&prescanner->ingest->aux_info))
		time_span_add_record(&prescanner->prescan->span, record->type, origin.time);
	for (unsigned per_thread = 0; record->type == RECORD_ITRACE_START && per_thread < 2;
	     per_thread++)
		activity_of(prescanner, &origin, per_thread)->was_announced = true;
	return record->type == RECORD_AUX ? count_aux(prescanner, record, &origin) : 0;
}

static uint64_t estimate_instructions(struct prescanner *prescanner)
{
	uint64_t bytes = prescanner->prescan->trace_bytes;

	if (prescanner->is_padded)
		bytes = min64(bytes, prescanner->announced_bytes[TRACE_ETM]);
	prescanner->prescan->etm_bytes = bytes;
	return density_instructions(&prescanner->density, prescanner->ingest->aux_info.etm.units,
				    prescanner->etm_is_raw, bytes);
}

int prescan_take(struct prescan *prescan, struct ingest *ingest, bool estimates)
{
	const bool *has = ingest->aux_info.has;
	struct prescanner prescanner = { .prescan = prescan,
					 .ingest = ingest,
					 .takes_excerpts = estimates || has[TRACE_SPE] };
	struct reader *reader = reader_twin(ingest->reader);
	struct record record;
	int result;

	*prescan = (struct prescan){ .done = reader };
	if (!reader)
		return error_cause() ? -1 : 0;
	while ((result = reader_next(reader, &record)) > 0 &&
	       !(result = look_at(&prescanner, reader, &record)))
		continue;
	reader_close(reader);
	if (prescanner.is_packed)
		prescan->trace_bytes = prescanner.announced_bytes[TRACE_ETM] +
				       prescanner.announced_bytes[TRACE_SPE];
	ingest->aux_info.spe.shows_vhe = has[TRACE_SPE] && shows_vhe(&prescanner.density);
	if (estimates && has[TRACE_ETM])
		prescan->etm_instructions = estimate_instructions(&prescanner);
	density_free(&prescanner.density);
	table_free(&prescanner.opened, NULL);
	return result;
}
