#include "format/record.h"

#include <inttypes.h>
#include <sys/mman.h>

int record_check(const struct record *record, const struct cursor *body)
{
	if (!body->overrun)
		return 0;
	return fail_at(record->file, record->offset,
		       "a record of type %" PRIu32 " needs more than its %u bytes", record->type,
		       record->size);
}

static size_t word_bytes(uint64_t fields)
{
	return 8 * (size_t)__builtin_popcountll(fields);
}

/* All events keep their ID at one position, so the first event says where to look. */
static const struct event *find_event(const struct header *header, const struct record *record)
{
	const struct event *first = header->events.items[0], *found;
	bool is_sample = record->type == RECORD_SAMPLE;
	uint64_t fields = is_sample ? first->sample_type : event_trailer_fields(first);
	struct cursor body = record_body(record);
	size_t skip;

	if (header->events.count == 1 || !(fields & (SAMPLE_ID | SAMPLE_IDENTIFIER)))
		return first;
	if (fields & SAMPLE_IDENTIFIER)
		skip = is_sample ? 0 : body.left - 8;
	else if (is_sample)
		skip = word_bytes(fields & (SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR));
	else
		skip = body.left - 8 - word_bytes(fields & (SAMPLE_STREAM_ID | SAMPLE_CPU));
	take_bytes(&body, skip);
	found = table_get(&header->events_by_id, take64(&body));
	return found ? found : first;
}

int record_origin(const struct header *header, const struct record *record, struct origin *origin)
{
	struct cursor body = record_body(record);
	uint64_t fields;

	if (!header->events.count)
		return fail_at(record->file, record->offset, "a record comes before any event");
	*origin = (struct origin){
		.event = find_event(header, record), .pid = NO_TASK, .tid = NO_TASK, .cpu = NO_CPU
	};
	if (record->type == RECORD_SAMPLE) {
		fields = origin->event->sample_type;
		take_bytes(&body, word_bytes(fields & (SAMPLE_IDENTIFIER | SAMPLE_IP)));
	} else {
		fields = event_trailer_fields(origin->event);
		origin->trailer_size = (uint32_t)word_bytes(fields);
		take_bytes(&body, body.left - origin->trailer_size);
	}
	if (fields & SAMPLE_TID) {
		origin->pid = take32(&body);
		origin->tid = take32(&body);
	}
	if (fields & SAMPLE_TIME)
		origin->time = take64(&body);
	if (origin->time == UINT64_MAX)
		origin->time = 0;
	take_bytes(&body, word_bytes(fields & (SAMPLE_ADDR | SAMPLE_ID | SAMPLE_STREAM_ID)));
	if (fields & SAMPLE_CPU)
		origin->cpu = take32(&body);
	return record_check(record, &body);
}

static void take_mmap2_fields(const struct record *record, struct cursor *body,
			      struct mmap_record *mmap)
{
	const uint8_t *identity = take_bytes(body, 24);
	uint32_t protection = take32(body);

	take32(body); /* flags */
	if (identity && record->misc & MISC_MMAP_BUILD_ID)
		mmap->build_id = build_id_from(identity + 4, identity[0]);
	else if (identity)
		mmap->inode = load64(identity + 8, body->big_endian);
	/* Tools that make up mappings may leave the protection 0. */
	if (protection && !(protection & PROT_EXEC))
		mmap->executable = false;
}

int parse_mmap(const struct record *record, struct mmap_record *mmap)
{
	struct cursor body = record_body(record);

	*mmap = (struct mmap_record){
		.mode = record->misc & MISC_MODE_MASK,
		.executable = !(record->misc & MISC_MMAP_DATA),
	};
	mmap->pid = take32(&body);
	mmap->tid = take32(&body);
	mmap->start = take64(&body);
	mmap->size = min64(take64(&body), UINT64_MAX - mmap->start);
	mmap->file_offset = take64(&body);
	if (record->type == RECORD_MMAP2)
		take_mmap2_fields(record, &body, mmap);
	mmap->path = take_text(&body);
	return record_check(record, &body);
}

int parse_task(const struct record *record, struct task_record *task)
{
	struct cursor body = record_body(record);
	bool has_parent = record->type == RECORD_FORK || record->type == RECORD_EXIT;

	task->pid = take32(&body);
	task->parent_pid = has_parent ? take32(&body) : NO_TASK;
	task->tid = take32(&body);
	return record_check(record, &body);
}

int parse_aux(const struct record *record, struct aux_record *aux)
{
	struct cursor body = record_body(record);

	aux->offset = take64(&body);
	aux->size = take64(&body);
	aux->flags = take64(&body);
	if (!(aux->flags & AUX_OVERWRITE) && aux->size > UINT64_MAX - aux->offset)
		return fail_at(record->file, record->offset, "an AUX range wraps past 2^64");
	return record_check(record, &body);
}

int parse_auxtrace(const struct record *record, struct auxtrace_record *auxtrace)
{
	struct cursor body = record_body(record);

	auxtrace->size = take64(&body);
	auxtrace->offset = take64(&body);
	take64(&body); /* reference */
	take32(&body); /* index of the ring buffer */
	auxtrace->tid = take32(&body);
	auxtrace->cpu = take32(&body);
	if (auxtrace->size > UINT64_MAX - auxtrace->offset)
		return fail_at(record->file, record->offset, "an AUXTRACE range wraps past 2^64");
	return record_check(record, &body);
}

int parse_text_poke(const struct record *record, struct text_poke_record *poke)
{
	struct cursor body = record_body(record);

	poke->address = take64(&body);
	poke->old_size = take16(&body);
	poke->new_size = take16(&body);
	poke->old_bytes = take_bytes(&body, poke->old_size);
	poke->new_bytes = take_bytes(&body, poke->new_size);
	return record_check(record, &body);
}

int parse_time_conv(const struct record *record, struct time_conv *conv)
{
	struct cursor body = record_body(record);

	*conv = (struct time_conv){ .shift = take64(&body) };
	conv->multiplier = take64(&body);
	conv->zero = take64(&body);
	if (body.left >= 18) {
		conv->cycles = take64(&body);
		conv->mask = take64(&body);
		conv->short_counter = take_bytes(&body, 2)[1];
	}
	if (conv->shift > 63)
		return fail_at(record->file, record->offset, "TIME_CONV shifts by %" PRIu64 " bits",
			       conv->shift);
	return record_check(record, &body);
}

void put_trace_error(struct buffer *out, const struct trace_error *error)
{
	enum {
		TYPE_INSTRUCTION_TRACE = 1,
		LAYOUT_WITH_TIME = 1,
		MESSAGE_SIZE = 64,
		SIZE = 112
	};
	size_t length = strnlen(error->message, MESSAGE_SIZE - 1);

	put32(out, RECORD_AUXTRACE_ERROR);
	put16(out, 0);
	put16(out, SIZE);
	put32(out, TYPE_INSTRUCTION_TRACE);
	put32(out, error->code);
	put32(out, error->cpu);
	put32(out, error->pid);
	put32(out, error->tid);
	put32(out, LAYOUT_WITH_TIME);
	put64(out, error->ip);
	put64(out, error->time);
	put_bytes(out, error->message, length);
	put_zeros(out, MESSAGE_SIZE - length);
}
