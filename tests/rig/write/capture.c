/* The container: header, events, features and record framing. */
#include "tests/rig/write/capture.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	DEFAULT_ATTR_SIZE = 128,
	STRING_ALIGNMENT = 64,
	SECTION_SIZE = 16,
	BUILD_ID_FIELD = 20
};

enum feature_state {
	FEATURE_ABSENT,
	FEATURE_PRESENT,
	FEATURE_OMITTED
};

struct feature {
	enum feature_state state;
	struct blob data;
};

struct capture {
	const char *path;
	FILE *file;
	enum capture_mode mode;
	bool started;
	uint64_t offset;
	uint64_t attrs_offset;
	uint64_t data_offset;
	struct rig_event *events;
	size_t event_count;
	struct feature features[RIG_FEATURE_LIMIT];
	struct blob build_ids;
	struct blob auxtrace_index;
};

struct capture *capture_create(const char *path, enum capture_mode mode)
{
	struct capture *capture = rig_alloc(sizeof(*capture));

	capture->path = path;
	capture->mode = mode;
	capture->file = strcmp(path, "-") ? fopen(path, "wb") : stdout;
	if (!capture->file)
		rig_fail("%s: %s", path, strerror(errno));
	return capture;
}

unsigned capture_add_event(struct capture *capture, const struct rig_event *event)
{
	if (capture->started)
		rig_fail("events must be added before the first record");

	struct rig_event *added = RIG_APPEND(capture->events, capture->event_count);
	size_t id_count = event->id_count ? event->id_count : 1;
	uint64_t *ids = rig_keep(rig_alloc(id_count * sizeof(*ids)));

	for (size_t i = 0; i < id_count; i++)
		ids[i] = event->id_count ? event->ids[i] : 10000 * capture->event_count;
	*added = *event;
	added->ids = ids;
	added->id_count = id_count;
	if (!added->attr.size)
		added->attr.size = DEFAULT_ATTR_SIZE;
	return capture->event_count - 1;
}

struct rig_event *capture_event(struct capture *capture, unsigned index)
{
	if (index >= capture->event_count)
		rig_fail("the capture has no event %u", index);
	return &capture->events[index];
}

uint64_t capture_event_id(struct capture *capture, unsigned index, int cpu)
{
	const struct rig_event *event = capture_event(capture, index);

	return event->id_count ? event->ids[cpu < 0 ? 0 : cpu % event->id_count] : 0;
}

void capture_feature(struct capture *capture, unsigned feature, const void *data, size_t size)
{
	if (capture->started && capture->mode == CAPTURE_PIPE)
		rig_fail("in pipe mode, features must be set before the first record");
	capture->features[feature].state = FEATURE_PRESENT;
	capture->features[feature].data.size = 0;
	blob_put(&capture->features[feature].data, data, size);
}

void capture_omit_feature(struct capture *capture, unsigned feature)
{
	capture->features[feature].state = FEATURE_OMITTED;
}

static void put_counted_string(struct blob *blob, const char *string)
{
	blob_u32(blob, (strlen(string) / STRING_ALIGNMENT + 1) * STRING_ALIGNMENT);
	blob_string(blob, string, STRING_ALIGNMENT);
}

void capture_string_feature(struct capture *capture, unsigned feature, const char *string)
{
	struct blob data = { 0 };

	put_counted_string(&data, string);
	capture_feature(capture, feature, data.data, data.size);
	blob_free(&data);
}

void capture_machine(struct capture *capture, unsigned cpus)
{
	uint32_t available_and_online[] = { cpus, cpus };

	capture_string_feature(capture, RIG_FEATURE_HOSTNAME, "rig");
	capture_string_feature(capture, RIG_FEATURE_OSRELEASE, "6.12.0-rig");
	capture_string_feature(capture, RIG_FEATURE_VERSION, "6.12");
	capture_string_feature(capture, RIG_FEATURE_ARCH, "aarch64");
	capture_string_feature(capture, RIG_FEATURE_CPUID, "0x00000000410fd0c0");
	capture_feature(capture, RIG_FEATURE_NRCPUS, available_and_online,
			sizeof(available_and_online));
}

static void put_record(struct blob *out, uint32_t type, uint16_t misc, const void *body,
		       size_t size)
{
	if (size > UINT16_MAX - sizeof(struct perf_event_header))
		rig_fail("%zu bytes do not fit in a record of type %u", size, type);
	blob_u32(out, type);
	blob_u16(out, misc);
	blob_u16(out, sizeof(struct perf_event_header) + size);
	blob_put(out, body, size);
}

void capture_build_id(struct capture *capture, const char *path, const char *build_id,
		      uint16_t cpumode)
{
	enum {
		HOST_PID = -1,
		MISC_HAS_SIZE = 1 << 15
	};
	size_t size = strlen(build_id) / 2;
	struct blob body = { 0 };

	blob_u32(&body, HOST_PID);
	blob_hex(&body, build_id);
	blob_zeros(&body, BUILD_ID_FIELD - size);
	blob_u32(&body, size);
	blob_string(&body, path, STRING_ALIGNMENT);
	if (capture->mode == CAPTURE_PIPE) {
		blob_align(&body, 8);
		capture_record(capture, RIG_RECORD_BUILD_ID, cpumode | MISC_HAS_SIZE, body.data,
			       body.size);
	} else {
		put_record(&capture->build_ids, 0, cpumode | MISC_HAS_SIZE, body.data, body.size);
	}
	blob_free(&body);
}

static void write_out(struct capture *capture, const void *data, size_t size)
{
	if (size && fwrite(data, size, 1, capture->file) != 1)
		rig_fail("%s: %s", capture->path, strerror(errno));
	capture->offset += size;
}

static void write_and_free(struct capture *capture, struct blob *blob)
{
	write_out(capture, blob->data, blob->size);
	blob_free(blob);
}

/* A file has one attr size: the first event's. */
static uint32_t attr_size(const struct capture *capture)
{
	return capture->event_count ? capture->events[0].attr.size : DEFAULT_ATTR_SIZE;
}

static void put_attr(struct blob *out, const struct rig_event *event, uint32_t size)
{
	struct rig_event sized = *event;
	size_t known = size < RIG_MAX_ATTR_SIZE ? size : RIG_MAX_ATTR_SIZE;

	sized.attr.size = size;
	blob_put(out, sized.attr_bytes, known);
	blob_zeros(out, size - known);
}

static void put_ids(struct blob *out, const struct rig_event *event)
{
	blob_put(out, event->ids, event->id_count * sizeof(*event->ids));
}

/* Returns where to build the feature, or NULL if the caller has set or omitted it. */
static struct blob *default_feature(struct capture *capture, unsigned number)
{
	struct feature *feature = &capture->features[number];

	if (feature->state != FEATURE_ABSENT)
		return NULL;
	feature->state = FEATURE_PRESENT;
	return &feature->data;
}

static void describe_events(struct capture *capture)
{
	struct blob *out = default_feature(capture, RIG_FEATURE_EVENT_DESC);

	if (!out)
		return;
	blob_u32(out, capture->event_count);
	blob_u32(out, attr_size(capture));
	for (size_t i = 0; i < capture->event_count; i++) {
		const struct rig_event *event = &capture->events[i];

		put_attr(out, event, attr_size(capture));
		blob_u32(out, event->id_count);
		put_counted_string(out, event->name ? event->name : "unnamed");
		put_ids(out, event);
	}
}

static void start_pipe(struct capture *capture)
{
	struct blob out = { 0 };
	struct blob body = { 0 };

	blob_u64(&out, RIG_PERF_MAGIC);
	blob_u64(&out, RIG_PIPE_HEADER_SIZE);
	for (size_t i = 0; i < capture->event_count; i++) {
		body.size = 0;
		put_attr(&body, &capture->events[i], attr_size(capture));
		put_ids(&body, &capture->events[i]);
		put_record(&out, RIG_RECORD_ATTR, 0, body.data, body.size);
	}
	describe_events(capture);
	for (unsigned number = 0; number < RIG_FEATURE_LIMIT; number++) {
		const struct feature *feature = &capture->features[number];

		if (feature->state != FEATURE_PRESENT)
			continue;
		body.size = 0;
		blob_u64(&body, number);
		blob_put(&body, feature->data.data, feature->data.size);
		blob_align(&body, 8);
		put_record(&out, RIG_RECORD_FEATURE, 0, body.data, body.size);
	}
	blob_free(&body);
	write_and_free(capture, &out);
}

static void start_file(struct capture *capture)
{
	uint64_t ids_offset = RIG_FILE_HEADER_SIZE;
	struct blob out = { 0 };

	blob_zeros(&out, RIG_FILE_HEADER_SIZE);
	for (size_t i = 0; i < capture->event_count; i++)
		put_ids(&out, &capture->events[i]);
	capture->attrs_offset = out.size;
	for (size_t i = 0; i < capture->event_count; i++) {
		uint64_t ids_size = capture->events[i].id_count * sizeof(uint64_t);

		put_attr(&out, &capture->events[i], attr_size(capture));
		blob_u64(&out, ids_offset);
		blob_u64(&out, ids_size);
		ids_offset += ids_size;
	}
	capture->data_offset = out.size;
	write_and_free(capture, &out);
}

static void start(struct capture *capture)
{
	if (capture->started)
		return;
	capture->started = true;
	if (capture->mode == CAPTURE_PIPE)
		start_pipe(capture);
	else
		start_file(capture);
}

uint64_t capture_offset(struct capture *capture)
{
	start(capture);
	return capture->offset;
}

void capture_bytes(struct capture *capture, const void *data, size_t size)
{
	start(capture);
	write_out(capture, data, size);
}

void capture_record(struct capture *capture, uint32_t type, uint16_t misc, const void *body,
		    size_t size)
{
	struct blob record = { 0 };

	start(capture);
	put_record(&record, type, misc, body, size);
	write_and_free(capture, &record);
}

void capture_auxtrace_header(struct capture *capture, struct rig_auxtrace where, uint64_t size)
{
	struct blob body = { 0 };

	blob_u64(&body, size);
	blob_u64(&body, where.offset);
	blob_u64(&body, where.reference);
	blob_u32(&body, where.index);
	blob_u32(&body, where.tid);
	blob_u32(&body, where.cpu);
	blob_u32(&body, 0);
	blob_u64(&capture->auxtrace_index, capture_offset(capture));
	blob_u64(&capture->auxtrace_index, sizeof(struct perf_event_header) + body.size);
	capture_record(capture, RIG_RECORD_AUXTRACE, 0, body.data, body.size);
	blob_free(&body);
}

void capture_auxtrace(struct capture *capture, struct rig_auxtrace where, const void *data,
		      size_t size)
{
	static const uint8_t zeros[8];
	size_t padding = -size % sizeof(zeros);

	capture_auxtrace_header(capture, where, size + padding);
	write_out(capture, data, size);
	write_out(capture, zeros, padding);
}

static void add_default_features(struct capture *capture)
{
	const struct blob *index = &capture->auxtrace_index;
	struct blob *out;

	describe_events(capture);
	if (capture->build_ids.size && (out = default_feature(capture, RIG_FEATURE_BUILD_ID)))
		blob_put(out, capture->build_ids.data, capture->build_ids.size);
	if (index->size && (out = default_feature(capture, RIG_FEATURE_AUXTRACE))) {
		blob_u64(out, index->size / SECTION_SIZE);
		blob_put(out, index->data, index->size);
	}
}

static void write_features(struct capture *capture, uint8_t *bitmap)
{
	uint64_t contents_offset = capture->offset;
	struct blob sections = { 0 };
	struct blob contents = { 0 };

	for (unsigned number = 0; number < RIG_FEATURE_LIMIT; number++)
		if (capture->features[number].state == FEATURE_PRESENT)
			contents_offset += SECTION_SIZE;
	for (unsigned number = 0; number < RIG_FEATURE_LIMIT; number++) {
		const struct feature *feature = &capture->features[number];

		if (feature->state != FEATURE_PRESENT)
			continue;
		bitmap[number / 8] |= 1 << number % 8;
		blob_u64(&sections, contents_offset + contents.size);
		blob_u64(&sections, feature->data.size);
		blob_put(&contents, feature->data.data, feature->data.size);
	}
	write_and_free(capture, &sections);
	write_and_free(capture, &contents);
}

static void finish_file(struct capture *capture)
{
	uint8_t bitmap[RIG_FEATURE_LIMIT / 8] = { 0 };
	struct blob header = { 0 };

	blob_u64(&header, RIG_PERF_MAGIC);
	blob_u64(&header, RIG_FILE_HEADER_SIZE);
	blob_u64(&header, attr_size(capture) + SECTION_SIZE);
	blob_u64(&header, capture->attrs_offset);
	blob_u64(&header, capture->data_offset - capture->attrs_offset);
	blob_u64(&header, capture->data_offset);
	blob_u64(&header, capture->offset - capture->data_offset);
	blob_zeros(&header, SECTION_SIZE);
	add_default_features(capture);
	write_features(capture, bitmap);
	blob_put(&header, bitmap, sizeof(bitmap));
	if (fseek(capture->file, 0, SEEK_SET))
		rig_fail("%s: %s", capture->path, strerror(errno));
	write_and_free(capture, &header);
}

void capture_finish(struct capture *capture)
{
	start(capture);
	if (capture->mode == CAPTURE_FILE)
		finish_file(capture);
	if (fclose(capture->file))
		rig_fail("%s: %s", capture->path, strerror(errno));
	for (unsigned number = 0; number < RIG_FEATURE_LIMIT; number++)
		blob_free(&capture->features[number].data);
	blob_free(&capture->build_ids);
	blob_free(&capture->auxtrace_index);
	free(capture->events);
	free(capture);
}
