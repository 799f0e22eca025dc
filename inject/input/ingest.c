#include "inject/input/ingest.h"

enum {
	MAX_HELD_BYTES = 1 << 20,
	SPILL_SIZE = 2 << 20,
};

static int push(struct ingest *ingest, const struct entry *entry)
{
	entry_put(&ingest->records.tail, entry);
	return spill_queue_limit(&ingest->records, &ingest->scratch, SPILL_SIZE);
}

int ingest_peek(struct ingest *ingest, struct entry *entry)
{
	int result = spill_queue_fetch(&ingest->records);

	if (result > 0)
		entry_get(&ingest->records.head, ingest->records.taken, entry);
	return result;
}

/*
 * Mends the order of a recording without times. perf copies its ring buffers one after the other,
 * so a mapping may follow the trace that needs it, and an EXIT may precede its thread's last
 * trace. Trace is held back until a record would change its meaning, and EXITs until the end.
 */
struct untimed_order {
	struct ingest *ingest;
	struct buffer trace;	    /* entries */
	VEC(struct buffer *) exits; /* an entry each; emptied once it has gone */
	struct table exits_by_tid;
};

static void untimed_order_free(struct untimed_order *order)
{
	for (size_t i = 0; i < order->exits.count; i++) {
		buffer_free(order->exits.items[i]);
		free(order->exits.items[i]);
	}
	vec_free(&order->exits);
	table_free(&order->exits_by_tid, NULL);
	buffer_free(&order->trace);
	free(order);
}

/* Lets go of the trace from before `round`. It then counts as having happened just before `now`. */
static int release_trace(struct untimed_order *order, uint64_t round, uint64_t now)
{
	struct buffer *held = &order->trace;
	size_t offset = 0, next;
	struct entry entry;

	for (; offset < held->size; offset = next) {
		next = entry_get(held, offset, &entry);
		if (entry.round >= round)
			break;
		entry.view.time = now - 1;
		if (push(order->ingest, &entry))
			return -1;
	}
	held->size -= offset;
	if (offset)
		memmove(held->bytes, held->bytes + offset, held->size);
	return 0;
}

static int release_exit(struct untimed_order *order, struct buffer *held)
{
	struct entry entry;
	int result;

	if (!held->size)
		return 0;
	entry_get(held, 0, &entry);
	result = push(order->ingest, &entry);
	buffer_free(held);
	return result;
}

static void hold_exit(struct untimed_order *order, const struct entry *entry, uint32_t tid)
{
	struct buffer *held = xzalloc(sizeof(*held));

	entry_put(held, entry);
	*vec_add(&order->exits) = held;
	table_put(&order->exits_by_tid, tid, held);
}

static int push_task(struct untimed_order *order, const struct entry *entry)
{
	struct task_record task;
	struct buffer *earlier;

	if (parse_task(&entry->record, &task))
		return -1;
	earlier = table_get(&order->exits_by_tid, task.tid);
	if (earlier && earlier->size &&
	    (release_trace(order, UINT64_MAX, entry->view.time) || release_exit(order, earlier)))
		return -1;
	if (entry->record.type == RECORD_FORK)
		return push(order->ingest, entry);
	hold_exit(order, entry, task.tid);
	return 0;
}

/* `overturns` says that earlier trace must not see this record. */
static int untimed_order_push(struct untimed_order *order, const struct entry *entry,
			      bool overturns)
{
	uint64_t now = entry->view.time;

	if ((overturns || order->trace.size > MAX_HELD_BYTES) &&
	    release_trace(order, UINT64_MAX, now))
		return -1;
	switch (entry->record.type) {
	case RECORD_AUX:
	case RECORD_AUXTRACE:
		entry_put(&order->trace, entry);
		return 0;
	case RECORD_FORK:
	case RECORD_EXIT:
		return push_task(order, entry);
	case RECORD_FINISHED_ROUND:
		/* Every buffer has been copied again since the trace of the round before. */
		if (release_trace(order, entry->round, now))
			return -1;
		break;
	default:
		break;
	}
	return push(order->ingest, entry);
}

static int untimed_order_end(struct untimed_order *order, uint64_t now)
{
	int result = release_trace(order, UINT64_MAX, now);

	for (size_t i = 0; !result && i < order->exits.count; i++)
		result = release_exit(order, order->exits.items[i]);
	return result;
}

static bool has_record_times(const struct header *header)
{
	for (size_t i = 0; i < header->events.count; i++) {
		if (event_trailer_fields(header->events.items[i]) & SAMPLE_TIME)
			return true;
	}
	return false;
}

static void set_time(struct ingest *ingest, struct entry *entry)
{
	const struct event *event = entry->origin.event;
	bool is_trace = entry->record.type == RECORD_AUX || entry->record.type == RECORD_AUXTRACE;
	bool says_time = event && event->sample_type & SAMPLE_TIME;

	if (!ingest->timed)
		entry->view.time = ingest->sequence;
	else
		entry->view.time = is_trace && !says_time ? ingest->now : entry->origin.time;
	ingest->now = max64(ingest->now, entry->view.time);
}

static int note_aux(struct ingest *ingest, const struct entry *entry)
{
	enum trace_kind kind = aux_info_kind_of(&ingest->aux_info, entry->origin.event);
	struct aux_record aux;

	if (parse_aux(&entry->record, &aux))
		return -1;
	ingest->buffers.overwritten |= aux.flags & AUX_OVERWRITE;
	ingest->buffers.has_aux_records[kind] = true;
	if (kind == TRACE_SPE && aux.flags & AUX_OVERWRITE)
		aux_buffers_follow_ring(&ingest->buffers, &entry->origin, &aux);
	return 0;
}

static int receive_trace(struct ingest *ingest, struct entry *entry)
{
	const struct record *record = &entry->record;

	if (!aux_info_has_trace(&ingest->aux_info))
		return fail_at(
			record->file, record->offset,
			"AUX data comes without the metadata (AUXTRACE_INFO) that says what it is");
	ingest->buffers.overwritten |= ingest->aux_info.etm.snapshot;
	entry->buffer = aux_buffers_receive(&ingest->buffers, &ingest->aux_info, ingest->reader,
					    record, ingest->rounds);
	return entry->buffer ? 0 : -1;
}

/* Gives 1 if the record goes on to the record queue. */
static int digest(struct ingest *ingest, struct entry *entry)
{
	const struct record *record = &entry->record;

	switch (record->type) {
	case RECORD_ATTR:
		entry->origin.event = *vec_last(&reader_header(ingest->reader)->events);
		return ingest->aux_info.settled;
	case RECORD_AUXTRACE_INFO:
		return aux_info_add(&ingest->aux_info, record);
	case RECORD_AUX_OUTPUT_HW_ID:
		if (!ingest->aux_info.has[TRACE_ETM])
			return 0;
		return trace_ids_announce(&ingest->trace_ids, record, entry->origin.cpu);
	case RECORD_TIME_CONV:
		return parse_time_conv(record, &ingest->clock) ? -1 : 1;
	case RECORD_AUX:
		return note_aux(ingest, entry) ? -1 : aux_info_has_trace(&ingest->aux_info);
	case RECORD_FINISHED_ROUND:
		ingest->rounds++;
		return 1;
	default:
		return 1;
	}
}

static int tell_sideband(struct ingest *ingest, const struct entry *entry)
{
	if (ingest->skips_sideband)
		return 0;
	return sideband_add(ingest->sideband, &entry->record, &entry->origin,
			    (struct moment){ entry->view.time, ingest->sequence });
}

/* Without times, the order of the record queue is all that perf has to go by. */
static int line_up(struct ingest *ingest, struct entry *entry)
{
	if (ingest->timed || !aux_info_has_trace(&ingest->aux_info))
		return push(ingest, entry);
	return untimed_order_push(ingest->untimed_order, entry,
				  sideband_is_overturned_by(ingest->sideband, &entry->record));
}

static int admit_trace(struct ingest *ingest, struct entry *entry)
{
	uint8_t copy[RECORD_HEADER_SIZE];

	/* Reading the payload invalidates the record, and its AUX buffer says all that matters. */
	record_store_header(copy, RECORD_AUXTRACE, 0, sizeof(copy), false);
	if (receive_trace(ingest, entry))
		return -1;
	entry->record = record_at(copy, false);
	return ingest->buffers.has_aux_records[entry->buffer->kind] ? 0 : line_up(ingest, entry);
}

static int admit(struct ingest *ingest, struct entry *entry)
{
	const struct header *header = reader_header(ingest->reader);
	int result;

	if (entry->record.type < RECORD_FIRST_TOOL_TYPE &&
	    record_origin(header, &entry->record, &entry->origin))
		return -1;
	if (entry->record.type == RECORD_ATTR && !ingest->aux_info.settled)
		ingest->timed |= event_trailer_fields(*vec_last(&header->events)) & SAMPLE_TIME;
	set_time(ingest, entry);
	if (entry->record.type == RECORD_AUXTRACE)
		return admit_trace(ingest, entry);
	result = digest(ingest, entry);
	if (result <= 0)
		return result;
	return line_up(ingest, entry) || tell_sideband(ingest, entry) ? -1 : 0;
}

static bool ends_preamble(const struct record *record)
{
	return record->type == RECORD_SAMPLE || record->type == RECORD_AUX ||
	       record->type == RECORD_AUXTRACE;
}

static void settle(struct ingest *ingest)
{
	ingest->aux_info.settled = true;
	if (aux_info_has_trace(&ingest->aux_info))
		ingest->sideband->switch_format = switch_format_find(reader_header(ingest->reader));
}

int ingest_read(struct ingest *ingest)
{
	struct entry entry = { .origin = { .pid = NO_TASK, .tid = NO_TASK, .cpu = NO_CPU },
			       .round = ingest->rounds };
	int result = reader_next(ingest->reader, &entry.record);

	if (result < 0)
		return -1;
	if (!ingest->aux_info.settled && (!result || ends_preamble(&entry.record)))
		settle(ingest);
	ingest->sequence++;
	if (!result) {
		ingest->at_end = true;
		ingest->now = ingest->timed ? ingest->now : ingest->sequence;
		return untimed_order_end(ingest->untimed_order, ingest->sequence);
	}
	return admit(ingest, &entry);
}

int ingest_open(struct ingest *ingest, struct reader *reader, struct sideband *sideband)
{
	*ingest = (struct ingest){
		.reader = reader,
		.sideband = sideband,
		.trace_ids.metadata = &ingest->aux_info.etm,
		.untimed_order = xzalloc(sizeof(struct untimed_order)),
		.timed = has_record_times(reader_header(reader)),
	};
	ingest->untimed_order->ingest = ingest;
	while (!ingest->aux_info.settled) {
		if (ingest_read(ingest))
			return -1;
	}
	sideband->store.has_etm = ingest->aux_info.has[TRACE_ETM];
	return 0;
}

void ingest_close(struct ingest *ingest)
{
	untimed_order_free(ingest->untimed_order);
	spill_queue_free(&ingest->records);
	scratch_free(&ingest->scratch);
	aux_buffers_free(&ingest->buffers);
	trace_ids_free(&ingest->trace_ids);
	aux_info_free(&ingest->aux_info);
}
