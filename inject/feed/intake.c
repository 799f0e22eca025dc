#include "inject/feed/intake.h"

static bool has_record_times(const struct header *header)
{
	for (size_t i = 0; i < header->events.count; i++) {
		if (event_trailer_fields(header->events.items[i]) & SAMPLE_TIME)
			return true;
	}
	return false;
}

static void set_time(struct intake *intake, struct entry *entry)
{
	const struct event *event = entry->origin.event;
	bool is_trace = entry->record.type == RECORD_AUX || entry->record.type == RECORD_AUXTRACE;
	bool says_time = event && event->sample_type & SAMPLE_TIME;

	if (!intake->timed)
		entry->view.time = intake->sequence;
	else
		entry->view.time = is_trace && !says_time ? intake->now : entry->origin.time;
	intake->now = max64(intake->now, entry->view.time);
}

static int note_aux(struct intake *intake, const struct entry *entry)
{
	enum trace_kind kind = traces_kind_of(&intake->traces, entry->origin.event);
	struct aux_record aux;

	if (parse_aux(&entry->record, &aux))
		return -1;
	intake->streams.overwritten |= aux.flags & AUX_OVERWRITE;
	intake->streams.has_aux_records[kind] = true;
	if (kind == TRACE_SPE && aux.flags & AUX_OVERWRITE)
		streams_follow_ring(&intake->streams, &entry->origin, &aux);
	return 0;
}

static int receive_trace(struct intake *intake, struct entry *entry)
{
	const struct record *record = &entry->record;

	if (!traces_exist(&intake->traces))
		return fail_at(
			record->file, record->offset,
			"AUX data comes without the metadata (AUXTRACE_INFO) that says what it is");
	intake->streams.overwritten |= intake->traces.etm.snapshot;
	entry->stream = streams_receive(&intake->streams, &intake->traces, intake->reader, record,
					intake->rounds);
	return entry->stream ? 0 : -1;
}

/* Gives 1 if the record goes on to the spool. */
static int digest(struct intake *intake, struct entry *entry)
{
	const struct record *record = &entry->record;

	switch (record->type) {
	case RECORD_ATTR:
		entry->origin.event = *vec_last(&reader_header(intake->reader)->events);
		return intake->traces.settled;
	case RECORD_AUXTRACE_INFO:
		return traces_add(&intake->traces, record);
	case RECORD_AUX_OUTPUT_HW_ID:
		if (!intake->traces.has[TRACE_ETM])
			return 0;
		return units_announce(&intake->units, record, entry->origin.cpu);
	case RECORD_TIME_CONV:
		return parse_time_conv(record, &intake->clock) ? -1 : 1;
	case RECORD_AUX:
		return note_aux(intake, entry) ? -1 : traces_exist(&intake->traces);
	case RECORD_FINISHED_ROUND:
		intake->rounds++;
		return 1;
	default:
		return 1;
	}
}

static int tell_timeline(struct intake *intake, const struct entry *entry)
{
	if (intake->skips_timeline)
		return 0;
	return timeline_add(intake->timeline, &entry->record, &entry->origin,
			    (struct moment){ entry->view.time, intake->sequence });
}

/* Without times, the order of the spool is all that perf has to go by. */
static int line_up(struct intake *intake, struct entry *entry)
{
	if (intake->timed || !traces_exist(&intake->traces))
		return spool_push(&intake->spool, entry);
	return deferral_push(&intake->deferral, entry,
			     timeline_is_overturned_by(intake->timeline, &entry->record));
}

static int admit_trace(struct intake *intake, struct entry *entry)
{
	uint8_t copy[RECORD_HEADER_SIZE];

	/* Reading the payload invalidates the record, and its stream says all that matters. */
	record_store_header(copy, RECORD_AUXTRACE, 0, sizeof(copy), false);
	if (receive_trace(intake, entry))
		return -1;
	entry->record = record_at(copy, false);
	return intake->streams.has_aux_records[entry->stream->kind] ? 0 : line_up(intake, entry);
}

static int admit(struct intake *intake, struct entry *entry)
{
	const struct header *header = reader_header(intake->reader);
	int result;

	if (entry->record.type < RECORD_FIRST_TOOL_TYPE &&
	    record_origin(header, &entry->record, &entry->origin))
		return -1;
	if (entry->record.type == RECORD_ATTR && !intake->traces.settled)
		intake->timed |= event_trailer_fields(*vec_last(&header->events)) & SAMPLE_TIME;
	set_time(intake, entry);
	if (entry->record.type == RECORD_AUXTRACE)
		return admit_trace(intake, entry);
	result = digest(intake, entry);
	if (result <= 0)
		return result;
	return line_up(intake, entry) || tell_timeline(intake, entry) ? -1 : 0;
}

static bool ends_preamble(const struct record *record)
{
	return record->type == RECORD_SAMPLE || record->type == RECORD_AUX ||
	       record->type == RECORD_AUXTRACE;
}

static void settle(struct intake *intake)
{
	intake->traces.settled = true;
	if (traces_exist(&intake->traces))
		intake->timeline->switch_format = switch_format_find(reader_header(intake->reader));
}

int intake_read(struct intake *intake)
{
	struct entry entry = { .origin = { .pid = NO_TASK, .tid = NO_TASK, .cpu = NO_CPU },
			       .round = intake->rounds };
	int result = reader_next(intake->reader, &entry.record);

	if (result < 0)
		return -1;
	if (!intake->traces.settled && (!result || ends_preamble(&entry.record)))
		settle(intake);
	intake->sequence++;
	if (!result) {
		intake->at_end = true;
		intake->now = intake->timed ? intake->now : intake->sequence;
		return deferral_end(&intake->deferral, intake->sequence);
	}
	return admit(intake, &entry);
}

int intake_open(struct intake *intake, struct reader *reader, struct timeline *timeline)
{
	*intake = (struct intake){
		.reader = reader,
		.timeline = timeline,
		.units.metadata = &intake->traces.etm,
		.deferral.spool = &intake->spool,
		.timed = has_record_times(reader_header(reader)),
	};
	while (!intake->traces.settled) {
		if (intake_read(intake))
			return -1;
	}
	timeline->library.has_etm = intake->traces.has[TRACE_ETM];
	return 0;
}

void intake_close(struct intake *intake)
{
	deferral_free(&intake->deferral);
	spool_free(&intake->spool);
	streams_free(&intake->streams);
	units_free(&intake->units);
	traces_free(&intake->traces);
}
