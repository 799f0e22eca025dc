#include "format/header_write.h"

#include "format/build_id.h"

enum {
	SECTION_SIZE = 16,
	/* In a pipe, perf 6.1 looks for the IDs after an attr of its own size, whatever ours says.
	 */
	PIPE_ATTR_SIZE = 128,
};

/*
 * In a big-endian bitmap of features, the host name's bit tells the width of the words. perf
 * ignores all features if it is missing.
 */
void header_prepare_for_file(struct header *header)
{
	if (header->big_endian && !header->has_feature[FEATURE_HOSTNAME])
		put_sized_text(header_reset_feature(header, FEATURE_HOSTNAME), "");
}

static uint64_t entries_size(const struct header *header)
{
	return header->events.count * (header_attr_size(header) + SECTION_SIZE);
}

static uint64_t ids_size(const struct header *header)
{
	uint64_t size = 0;

	for (size_t i = 0; i < header->events.count; i++)
		size += 8 * header->events.items[i]->ids.count;
	return size;
}

uint64_t header_events_size(const struct header *header)
{
	return ids_size(header) + entries_size(header);
}

static void put_ids(const struct event *event, struct buffer *out)
{
	for (size_t i = 0; i < event->ids.count; i++)
		put64(out, event->ids.items[i]);
}

void header_put_events(const struct header *header, uint64_t base, struct buffer *out)
{
	size_t attr_size = header_attr_size(header);
	uint64_t ids_offset = base + out->size;

	for (size_t i = 0; i < header->events.count; i++)
		put_ids(header->events.items[i], out);
	for (size_t i = 0; i < header->events.count; i++) {
		const struct event *event = header->events.items[i];

		event_put_attr(event, attr_size, out);
		put64(out, ids_offset);
		put64(out, 8 * event->ids.count);
		ids_offset += 8 * event->ids.count;
	}
}

void header_put_features(const struct header *header, uint64_t base, struct buffer *out)
{
	uint64_t offset = base + out->size;

	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		offset += header->has_feature[feature] ? SECTION_SIZE : 0;
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		if (!header->has_feature[feature])
			continue;
		put64(out, offset);
		put64(out, header->features[feature].size);
		offset += header->features[feature].size;
	}
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		put_bytes(out, header->features[feature].bytes, header->features[feature].size);
}

void header_put_start(const struct header *header, uint64_t events_offset, uint64_t data_offset,
		      uint64_t data_size, struct buffer *out)
{
	put64(out, PERF_MAGIC);
	put64(out, FILE_HEADER_SIZE);
	put64(out, header_attr_size(header) + SECTION_SIZE);
	put64(out, events_offset + ids_size(header));
	put64(out, entries_size(header));
	put64(out, data_offset);
	put64(out, data_size);
	put_zeros(out, SECTION_SIZE);
	for (unsigned word = 0; word < FEATURE_COUNT / 64; word++) {
		uint64_t bits = 0;

		for (unsigned bit = 0; bit < 64; bit++)
			bits |= (uint64_t)header->has_feature[64 * word + bit] << bit;
		put64(out, bits);
	}
}

void header_put_pipe_start(struct buffer *out)
{
	put64(out, PERF_MAGIC);
	put64(out, PIPE_HEADER_SIZE);
}

static void put_record_header(struct buffer *out, enum record_type type, size_t body_size)
{
	put32(out, type);
	put16(out, 0);
	put16(out, (uint16_t)(RECORD_HEADER_SIZE + body_size));
}

/* perf may have made up a name by the time it reads EVENT_DESC. ID 0 means the first event. */
static void put_name_record(const struct event *event, struct buffer *out)
{
	enum {
		UPDATE_NAME = 2,
		LONGEST_NAME = 4096
	};
	size_t length = event->name ? strlen(event->name) : 0, padded = round_up(length + 1, 8);

	if (!length || length > LONGEST_NAME || (!event->ids.count && event->index))
		return;
	put_record_header(out, RECORD_EVENT_UPDATE, 16 + padded);
	put64(out, UPDATE_NAME);
	put64(out, event->ids.count ? event->ids.items[0] : 0);
	put_bytes(out, event->name, length);
	put_zeros(out, padded - length);
}

int header_put_attr_record(const struct event *event, struct buffer *out)
{
	size_t attr_size = max64(event_attr_size(event), PIPE_ATTR_SIZE);
	size_t size = attr_size + 8 * event->ids.count;

	if (RECORD_HEADER_SIZE + size > RECORD_MAX_SIZE)
		return fail_as(FAILURE_OUTPUT,
			       "an event with %zu IDs does not fit in a pipe; write to a file",
			       event->ids.count);
	put_record_header(out, RECORD_ATTR, size);
	event_put_attr(event, attr_size, out);
	put_ids(event, out);
	put_name_record(event, out);
	return 0;
}

bool header_put_feature_records(const struct header *header, unsigned feature, struct buffer *out)
{
	const struct buffer *payload = &header->features[feature];
	struct cursor table = buffer_cursor(payload);
	/* perf tells the versions of the topology apart by their size. */
	size_t padded = round_up(payload->size, feature == FEATURE_CPU_TOPOLOGY ? 1 : 8);
	struct build_id_entry entry;

	if (feature == FEATURE_BUILD_ID) {
		while (take_build_id_entry(&table, &entry))
			put_build_id_entry(out, &entry);
		return true;
	}
	if (feature == FEATURE_TRACING_DATA) {
		put_record_header(out, RECORD_TRACING_DATA, 8);
		put32(out, (uint32_t)padded);
		put32(out, 0);
	} else if (RECORD_HEADER_SIZE + 8 + padded <= RECORD_MAX_SIZE) {
		put_record_header(out, RECORD_FEATURE, 8 + padded);
		put64(out, feature);
	} else {
		return false;
	}
	put_bytes(out, payload->bytes, payload->size);
	put_zeros(out, padded - payload->size);
	return true;
}

void header_put_end_of_features(struct buffer *out)
{
	put_record_header(out, RECORD_FEATURE, 8);
	put64(out, FEATURE_PORTABLE_END);
}
