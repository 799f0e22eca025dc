#include "inject/input/prescan.h"

#include "inject/input/density.h"

struct prescanner {
	struct prescan *prescan;
	struct ingest *ingest;
	uint64_t announced_bytes[TRACE_KIND_COUNT];
	bool is_packed, is_padded; /* the file holds fewer bytes than the trace has, or more */
	bool estimates, etm_is_raw;
	struct density density;
};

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
	for (unsigned per_thread = 0; aux.size && per_thread < 2; per_thread++) {
		struct stream *stream =
			aux_buffers_get(&prescanner->ingest->streams, kind, per_thread,
					per_thread ? origin->tid : origin->cpu);

		prescanner->prescan->stream_counts[per_thread] += !stream->records_left++;
	}
	return 0;
}

static void cover_time(struct prescan *prescan, uint64_t time)
{
	if (!time)
		return;
	prescan->first_time = prescan->first_time ? min64(prescan->first_time, time) : time;
	prescan->last_time = max64(prescan->last_time, time);
}

static int look_at(struct prescanner *prescanner, struct reader *reader,
		   const struct record *record)
{
	struct origin origin;

	if (record->type == RECORD_AUXTRACE) {
		prescanner->prescan->trace_bytes += reader_payload(reader).size;
		prescanner->is_packed |= reader_payload(reader).is_packed;
		return prescanner->estimates ? density_add(&prescanner->density, reader) : 0;
	}
	if (record->type >= RECORD_FIRST_TOOL_TYPE)
		return 0;
	if (record_origin(reader_header(reader), record, &origin))
		return -1;
	if (record->type == RECORD_SAMPLE && origin.event->sample_type & SAMPLE_AUX)
		prescanner->prescan->trace_bytes += record->size;
	/* Trace begins long before the AUX record that ends it, so there every record counts. */
	if (record->type == RECORD_SAMPLE || aux_info_has_trace(&prescanner->ingest->aux_info))
		cover_time(prescanner->prescan, origin.time);
	return record->type == RECORD_AUX ? count_aux(prescanner, record, &origin) : 0;
}

static uint64_t estimate_instructions(struct prescanner *prescanner)
{
	uint64_t bytes = prescanner->prescan->trace_bytes;

	if (prescanner->is_padded)
		bytes = min64(bytes, prescanner->announced_bytes[TRACE_ETM]);
	return density_instructions(&prescanner->density, prescanner->ingest->aux_info.etm.units,
				    prescanner->etm_is_raw, bytes);
}

int prescan_take(struct prescan *prescan, struct ingest *ingest, bool estimates)
{
	struct prescanner prescanner = { .prescan = prescan,
					 .ingest = ingest,
					 .estimates =
						 estimates && ingest->aux_info.has[TRACE_ETM] };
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
	if (prescanner.estimates)
		prescan->etm_instructions = estimate_instructions(&prescanner);
	density_free(&prescanner.density);
	return result;
}
