#include "inject/feed/survey.h"

#include "inject/feed/density.h"

struct surveyor {
	struct survey *survey;
	struct intake *intake;
	uint64_t announced_bytes[TRACE_KIND_COUNT];
	bool is_packed, is_padded; /* the file holds fewer bytes than the trace has, or more */
	bool estimates, etm_is_raw;
	struct density density;
};

static int count_aux(struct surveyor *surveyor, const struct record *record,
		     const struct origin *origin)
{
	enum trace_kind kind = traces_kind_of(&surveyor->intake->traces, origin->event);
	struct aux_record aux;

	if (parse_aux(record, &aux))
		return -1;
	surveyor->announced_bytes[kind] += aux.size;
	surveyor->is_padded |= kind == TRACE_SPE || aux.flags & AUX_RAW_FORMAT;
	surveyor->etm_is_raw |= kind == TRACE_ETM && aux.flags & AUX_RAW_FORMAT;
	for (unsigned per_thread = 0; aux.size && per_thread < 2; per_thread++) {
		struct stream *stream = streams_get(&surveyor->intake->streams, kind, per_thread,
						    per_thread ? origin->tid : origin->cpu);

		surveyor->survey->stream_counts[per_thread] += !stream->records_left++;
	}
	return 0;
}

static void cover_time(struct survey *survey, uint64_t time)
{
	if (!time)
		return;
	survey->first_time = survey->first_time ? min64(survey->first_time, time) : time;
	survey->last_time = max64(survey->last_time, time);
}

static int look_at(struct surveyor *surveyor, struct reader *reader, const struct record *record)
{
	struct origin origin;

	if (record->type == RECORD_AUXTRACE) {
		surveyor->survey->trace_bytes += reader_payload(reader).size;
		surveyor->is_packed |= reader_payload(reader).is_packed;
		return surveyor->estimates ? density_add(&surveyor->density, reader) : 0;
	}
	if (record->type >= RECORD_FIRST_TOOL_TYPE)
		return 0;
	if (record_origin(reader_header(reader), record, &origin))
		return -1;
	if (record->type == RECORD_SAMPLE && origin.event->sample_type & SAMPLE_AUX)
		surveyor->survey->trace_bytes += record->size;
	/* Trace begins long before the AUX record that ends it, so there every record counts. */
	if (record->type == RECORD_SAMPLE || traces_exist(&surveyor->intake->traces))
		cover_time(surveyor->survey, origin.time);
	return record->type == RECORD_AUX ? count_aux(surveyor, record, &origin) : 0;
}

static uint64_t estimate_instructions(struct surveyor *surveyor)
{
	uint64_t bytes = surveyor->survey->trace_bytes;

	if (surveyor->is_padded)
		bytes = min64(bytes, surveyor->announced_bytes[TRACE_ETM]);
	return density_instructions(&surveyor->density, surveyor->intake->traces.etm.units,
				    surveyor->etm_is_raw, bytes);
}

int survey_take(struct survey *survey, struct intake *intake, bool estimates)
{
	struct surveyor surveyor = { .survey = survey,
				     .intake = intake,
				     .estimates = estimates && intake->traces.has[TRACE_ETM] };
	struct reader *reader = reader_twin(intake->reader);
	struct record record;
	int result;

	*survey = (struct survey){ .done = reader };
	if (!reader)
		return error_cause() ? -1 : 0;
	while ((result = reader_next(reader, &record)) > 0 &&
	       !(result = look_at(&surveyor, reader, &record)))
		continue;
	reader_close(reader);
	if (surveyor.is_packed)
		survey->trace_bytes =
			surveyor.announced_bytes[TRACE_ETM] + surveyor.announced_bytes[TRACE_SPE];
	if (surveyor.estimates)
		survey->etm_instructions = estimate_instructions(&surveyor);
	density_free(&surveyor.density);
	return result;
}
