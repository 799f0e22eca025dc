#include "tests/rig/check/readback.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static uint32_t take_u32(struct rig_span *span)
{
	return rig_u32_at(span_take(span, 4).data);
}

static uint64_t take_u64(struct rig_span *span)
{
	return rig_u64_at(span_take(span, 8).data);
}

static uint64_t take_if(struct rig_span *span, uint64_t present)
{
	return present ? take_u64(span) : 0;
}

/* Takes an offset and a size, and returns that part of the file. */
static struct rig_span take_section(const struct readback *file, struct rig_span *span)
{
	struct rig_span rest = file->file;

	span_take(&rest, take_u64(span));
	return span_take(&rest, take_u64(span));
}

static void add_event(struct readback *file, struct rig_span attr, struct rig_span ids)
{
	struct rig_event *event = RIG_APPEND(file->events, file->event_count);

	memcpy(event->attr_bytes, attr.data,
	       attr.size < RIG_MAX_ATTR_SIZE ? attr.size : RIG_MAX_ATTR_SIZE);
	event->name = "";
	event->ids = memcpy(rig_keep(rig_alloc(ids.size)), ids.data, ids.size);
	event->id_count = ids.size / sizeof(uint64_t);
}

static int find_event(const struct readback *file, uint64_t id)
{
	for (size_t event = 0; event < file->event_count; event++)
		for (size_t i = 0; i < file->events[event].id_count; i++)
			if (file->events[event].ids[i] == id)
				return event;
	return -1;
}

static unsigned event_of_id(const struct readback *file, uint64_t id)
{
	int event = find_event(file, id);

	/* Records that perf makes up itself have the ID 0. */
	if (event < 0 && id && file->event_count > 1)
		rig_fail("malformed perf.data: no event has the ID %" PRIu64, id);
	return event < 0 ? 0 : event;
}

static void name_event(struct readback *file, size_t index, struct rig_span name)
{
	if (index < file->event_count)
		file->events[index].name =
			rig_format("%.*s", (int)name.size, (const char *)name.data);
}

static void name_events(struct readback *file, struct rig_span description)
{
	uint32_t count = take_u32(&description);
	uint32_t attr_size = take_u32(&description);

	for (uint32_t i = 0; i < count; i++) {
		span_take(&description, attr_size);

		uint32_t id_count = take_u32(&description);
		struct rig_span name = span_take(&description, take_u32(&description));
		struct rig_span ids = span_take(&description, id_count * sizeof(uint64_t));

		name_event(file, id_count ? (size_t)find_event(file, take_u64(&ids)) : i, name);
	}
}

static void read_file_header(struct readback *file, struct rig_span header)
{
	uint64_t entry_size = take_u64(&header);
	struct rig_span attrs = take_section(file, &header);
	struct rig_span sections = file->file;

	while (attrs.size) {
		struct rig_span attr = span_take(&attrs, entry_size - 16);

		add_event(file, attr, take_section(file, &attrs));
	}
	file->data = take_section(file, &header);
	span_take(&header, 16);
	span_take(&sections, file->data.data + file->data.size - file->file.data);

	const uint8_t *bitmap = span_take(&header, RIG_FEATURE_LIMIT / 8).data;

	for (unsigned number = 0; number < RIG_FEATURE_LIMIT; number++)
		if (bitmap[number / 8] >> number % 8 & 1)
			file->features[number] = take_section(file, &sections);
}

static void read_pipe_record(struct readback *file, uint32_t type, struct rig_span body)
{
	enum {
		UPDATE_NAME = 2
	};

	if (type == RIG_RECORD_ATTR) {
		struct rig_span start = body;
		struct rig_span attr = span_take(&body, take_u64(&start) >> 32);

		add_event(file, attr, body);
	} else if (type == RIG_RECORD_FEATURE) {
		uint64_t number = take_u64(&body);

		if (number < RIG_FEATURE_LIMIT)
			file->features[number] = body;
	} else if (type == RIG_RECORD_EVENT_UPDATE && take_u64(&body) == UPDATE_NAME) {
		int event = find_event(file, take_u64(&body));

		name_event(file, event, body);
	}
}

static void read_pipe_headers(struct readback *file, struct rig_span records)
{
	struct rig_record record;

	file->pipe = true;
	file->data = records;
	readback_rewind(file);
	while (readback_next_record(file, &record))
		read_pipe_record(file, record.type, record.body);
}

struct readback *readback_open(const char *path)
{
	struct readback *file = rig_alloc(sizeof(*file));
	struct rig_span rest = rig_map_file(path);

	file->file = rest;
	if (take_u64(&rest) != RIG_PERF_MAGIC)
		rig_fail("%s is not a perf.data", path);
	if (take_u64(&rest) == RIG_PIPE_HEADER_SIZE)
		read_pipe_headers(file, rest);
	else
		read_file_header(file, rest);
	if (file->features[RIG_FEATURE_EVENT_DESC].data)
		name_events(file, file->features[RIG_FEATURE_EVENT_DESC]);
	readback_rewind(file);
	return file;
}

struct readback *readback_command(const char *command)
{
	struct readback *file = rig_alloc(sizeof(*file));
	uint64_t header[2];

	file->pipe = true;
	file->stream = popen(command, "r");
	if (!file->stream || !fread(header, sizeof(header), 1, file->stream) ||
	    header[0] != RIG_PERF_MAGIC || header[1] != RIG_PIPE_HEADER_SIZE)
		rig_fail("no perf.data from: %s", command);
	return file;
}

void readback_close(struct readback *file)
{
	if (!file->stream)
		munmap((void *)file->file.data, file->file.size);
	else if (pclose(file->stream))
		rig_fail("the command that wrote a perf.data has failed");
	free(file->events);
	free(file);
}

void readback_rewind(struct readback *file)
{
	file->unread = file->data;
}

/* Makes the stream's next record the file, or nothing at the end. */
static void read_from_stream(struct readback *file)
{
	struct perf_event_header header;
	uint8_t *bytes = file->streamed_record;
	size_t size = fread_unlocked(bytes, 1, sizeof(header), file->stream);

	memcpy(&header, bytes, sizeof(header));
	if (size == sizeof(header) && header.size > size)
		size += fread_unlocked(bytes + size, 1, header.size - size, file->stream);
	file->file = file->unread = (struct rig_span){ bytes, size };
	if (size > sizeof(header) && header.type == RIG_RECORD_ATTR)
		read_pipe_record(
			file, header.type,
			(struct rig_span){ bytes + sizeof(header), size - sizeof(header) });
}

bool readback_next_record(struct readback *file, struct rig_record *record)
{
	struct perf_event_header header;

	if (file->stream)
		read_from_stream(file);
	if (!file->unread.size)
		return false;
	*record = (struct rig_record){ .offset = file->unread.data - file->file.data };
	memcpy(&header, span_take(&file->unread, sizeof(header)).data, sizeof(header));
	record->type = header.type;
	record->misc = header.misc;
	record->body = span_take(&file->unread, header.size - sizeof(header));

	struct rig_span body = record->body;

	if (header.type == RIG_RECORD_AUXTRACE)
		record->payload = span_take(&file->unread, take_u64(&body));
	else if (header.type == RIG_RECORD_TRACING_DATA)
		record->payload = span_take(&file->unread, take_u32(&body));
	return true;
}

/* All events keep their ID at one place, so the first event's layout tells where. */
static uint64_t shared_layout(const struct readback *file)
{
	if (!file->event_count)
		rig_fail("malformed perf.data: records but no events");
	return file->events[0].attr.sample_type;
}

static unsigned event_of_sample(const struct readback *file, struct rig_span body)
{
	uint64_t fields = shared_layout(file);
	uint64_t before_id = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

	if (fields & PERF_SAMPLE_IDENTIFIER)
		return event_of_id(file, take_u64(&body));
	span_take(&body, 8 * __builtin_popcountll(fields & before_id));
	return event_of_id(file, take_if(&body, fields & PERF_SAMPLE_ID));
}

static void skip_counts(struct rig_span *body, uint64_t format)
{
	enum {
		FORMAT_LOST = 1 << 4
	};
	uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	uint64_t counters = format & PERF_FORMAT_GROUP ? take_u64(body) : 1;
	uint64_t words_each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));

	span_take(body, 8 * (__builtin_popcountll(format & times) + counters * words_each));
}

static void skip_registers(struct rig_span *body, uint64_t present, uint64_t mask)
{
	if (take_if(body, present))
		span_take(body, 8 * __builtin_popcountll(mask));
}

static void parse_scalars(struct rig_span *body, uint64_t fields, struct rig_sample *sample)
{
	sample->id = take_if(body, fields & PERF_SAMPLE_IDENTIFIER);
	sample->ip = take_if(body, fields & PERF_SAMPLE_IP);
	sample->pid = fields & PERF_SAMPLE_TID ? (int32_t)take_u32(body) : -1;
	sample->tid = fields & PERF_SAMPLE_TID ? (int32_t)take_u32(body) : -1;
	sample->time = take_if(body, fields & PERF_SAMPLE_TIME);
	sample->addr = take_if(body, fields & PERF_SAMPLE_ADDR);
	if (fields & PERF_SAMPLE_ID)
		sample->id = take_u64(body);
	take_if(body, fields & PERF_SAMPLE_STREAM_ID);
	sample->cpu = fields & PERF_SAMPLE_CPU ? (int32_t)take_u64(body) : -1;
	if (fields & PERF_SAMPLE_PERIOD)
		sample->period = take_u64(body);
}

static void parse_arrays(struct rig_span *body, const struct perf_event_attr *attr,
			 struct rig_sample *sample)
{
	uint64_t fields = attr->sample_type;

	if (fields & PERF_SAMPLE_READ)
		skip_counts(body, attr->read_format);
	sample->callchain_count = take_if(body, fields & PERF_SAMPLE_CALLCHAIN);
	sample->callchain = (const void *)span_take(body, sample->callchain_count * 8).data;
	sample->raw_size = fields & PERF_SAMPLE_RAW ? take_u32(body) : 0;
	sample->raw = span_take(body, sample->raw_size).data;
	if (fields & PERF_SAMPLE_BRANCH_STACK) {
		sample->branch_count = take_u64(body);
		sample->hw_idx =
			take_if(body, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
		sample->branches = (const void *)span_take(body, sample->branch_count *
									 sizeof(struct rig_branch))
					   .data;
	}
}

static void parse_tail(struct rig_span *body, const struct perf_event_attr *attr,
		       struct rig_sample *sample)
{
	uint64_t fields = attr->sample_type;

	skip_registers(body, fields & PERF_SAMPLE_REGS_USER, attr->sample_regs_user);
	take_if(body, span_take(body, take_if(body, fields & PERF_SAMPLE_STACK_USER)).size);
	sample->weight = take_if(body, fields & PERF_SAMPLE_WEIGHT_TYPE);
	sample->data_src = take_if(body, fields & PERF_SAMPLE_DATA_SRC);
	take_if(body, fields & PERF_SAMPLE_TRANSACTION);
	skip_registers(body, fields & PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr);
	sample->phys_addr = take_if(body, fields & PERF_SAMPLE_PHYS_ADDR);
	take_if(body, fields & PERF_SAMPLE_CGROUP);
	take_if(body, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
	take_if(body, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
	sample->aux_size = take_if(body, fields & PERF_SAMPLE_AUX);
	sample->aux = span_take(body, sample->aux_size).data;
}

struct rig_sample readback_parse_sample(struct readback *file, const struct rig_record *record)
{
	struct rig_span body = record->body;

	if (!body.data)
		rig_fail("a record without a body is no sample");
	body.data = memcpy(file->aligned_sample, body.data, body.size);

	unsigned index = event_of_sample(file, body);
	const struct rig_event *event = &file->events[index];
	struct rig_sample sample = {
		.event = index,
		.name = event->name,
		.cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
		.period = event->attr.sample_period,
	};

	parse_scalars(&body, event->attr.sample_type, &sample);
	parse_arrays(&body, &event->attr, &sample);
	parse_tail(&body, &event->attr, &sample);
	if (body.size)
		rig_fail("malformed perf.data: %zu bytes too many in the sample at %#" PRIx64,
			 body.size, record->offset);
	return sample;
}

bool readback_next_sample(struct readback *file, struct rig_sample *sample)
{
	struct rig_record record;

	while (readback_next_record(file, &record)) {
		if (record.type == RIG_RECORD_COMPRESSED || record.type == RIG_RECORD_COMPRESSED2)
			rig_fail("the rig does not read compressed records");
		if (record.type == PERF_RECORD_SAMPLE) {
			*sample = readback_parse_sample(file, &record);
			return true;
		}
	}
	return false;
}

/* The end of a record's body: a word for each of these fields. */
static struct rig_span last_words(struct rig_span body, uint64_t fields)
{
	span_take(&body, body.size - 8 * __builtin_popcountll(fields));
	return body;
}

static unsigned event_of_trailer(const struct readback *file, struct rig_span body)
{
	uint64_t fields = shared_layout(file);
	uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

	if (!file->events[0].attr.sample_id_all ||
	    !(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;
	body = last_words(body, fields & PERF_SAMPLE_IDENTIFIER ? PERF_SAMPLE_IDENTIFIER
								: fields & from_id);
	return event_of_id(file, take_u64(&body));
}

struct stamp readback_stamp(const struct readback *file, const struct rig_record *record)
{
	uint64_t possible = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
			    PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	unsigned event = event_of_trailer(file, record->body);
	const struct perf_event_attr *attr = &file->events[event].attr;
	uint64_t fields = attr->sample_id_all ? attr->sample_type : 0;
	struct rig_span trailer =
		last_words(record->body, fields & (possible | PERF_SAMPLE_IDENTIFIER));
	struct rig_sample values = { 0 };

	/* A trailer has these fields in the same order as a sample. */
	parse_scalars(&trailer, fields & possible, &values);
	return (struct stamp){ values.pid, values.tid, values.time, values.cpu, event };
}

const struct rig_event *readback_event(const struct readback *file, const char *name)
{
	for (size_t i = 0; i < file->event_count; i++)
		if (!strcmp(file->events[i].name, name))
			return &file->events[i];
	return NULL;
}

bool readback_is_instruction(const struct readback *file, const struct rig_sample *sample)
{
	const struct perf_event_attr *attr = &file->events[sample->event].attr;

	return attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_INSTRUCTIONS;
}

struct rig_clock readback_clock(struct readback *file)
{
	struct rig_record record;
	struct rig_clock clock;

	readback_rewind(file);
	do
		if (!readback_next_record(file, &record))
			rig_fail("the recording has no TIME_CONV record");
	while (record.type != RIG_RECORD_TIME_CONV);
	memcpy(&clock, span_take(&record.body, sizeof(clock)).data, sizeof(clock));
	readback_rewind(file);
	return clock;
}

uint64_t count_records(const char *path, uint32_t type)
{
	struct readback *file = readback_open(path);
	struct rig_record record;
	uint64_t count = 0;

	while (readback_next_record(file, &record))
		count += record.type == type;
	readback_close(file);
	return count;
}
