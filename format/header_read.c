#include "format/header_read.h"

#include <errno.h>
#include <inttypes.h>

#include "base/io.h"
#include "format/limits.h"

enum {
	SECTION_SIZE = 16,
	OLDEST_ATTR_SIZE = 64,
	HEADER_SIZE_WITHOUT_FEATURES = 72
};

struct section {
	uint64_t offset, size;
};

static struct section take_section(struct cursor *cursor)
{
	struct section section = { .offset = take64(cursor) };

	section.size = take64(cursor);
	return section;
}

static bool is_in_file(const struct input *input, struct section section)
{
	return !section.size ||
	       (section.offset <= input->size && section.size <= input->size - section.offset);
}

static int read_section(struct input *input, struct section section, const char *what,
			struct buffer *into)
{
	if (!is_in_file(input, section))
		return fail_at(input->name, section.offset,
			       "%s claims %" PRIu64 " bytes, but the file ends at 0x%" PRIx64, what,
			       section.size, input->size);
	into->size = 0;
	if (pread_all(input->fd, buffer_room(into, section.size), section.size, section.offset))
		return fail_at(input->name, section.offset, "%s", strerror(errno));
	into->size = section.size;
	return 0;
}

static void add_event(struct header *header, const uint8_t *attr, size_t size, struct cursor ids)
{
	struct event *event = event_new(attr, size, header->big_endian);

	while (ids.left >= 8)
		*vec_add(&event->ids) = take64(&ids);
	header_add_event(header, event);
}

static int read_event(struct input *input, struct header *header, struct section entry,
		      uint64_t *id_budget)
{
	struct buffer attr = { .big_endian = header->big_endian }, ids = attr;
	int result = read_section(input, entry, "an event", &attr);

	if (!result) {
		struct cursor cursor = buffer_cursor(&attr);
		const uint8_t *fields = take_bytes(&cursor, entry.size - SECTION_SIZE);
		struct section id_list = take_section(&cursor);

		if (id_list.size / 8 > *id_budget)
			result = fail_at(input->name, entry.offset,
					 "more event IDs than the limit of %d", LIMIT_EVENT_IDS);
		else
			result = read_section(input, id_list, "an event's ID list", &ids);
		if (!result)
			add_event(header, fields, entry.size - SECTION_SIZE, buffer_cursor(&ids));
		*id_budget -= ids.size / 8;
	}
	buffer_free(&attr);
	buffer_free(&ids);
	return result;
}

static int read_events(struct input *input, struct header *header, uint64_t entry_size,
		       struct section attrs)
{
	uint64_t id_budget = LIMIT_EVENT_IDS;

	if (entry_size < OLDEST_ATTR_SIZE + SECTION_SIZE ||
	    entry_size > LIMIT_ATTR_SIZE + SECTION_SIZE)
		return fail_at(input->name, 16,
			       "attr size %" PRIu64 " is outside the limits of %d to %d",
			       entry_size, OLDEST_ATTR_SIZE + SECTION_SIZE,
			       LIMIT_ATTR_SIZE + SECTION_SIZE);
	if (attrs.size < entry_size)
		return fail_at(input->name, 32, "the recording has no events");
	if (attrs.size / entry_size > LIMIT_EVENTS)
		return fail_at(input->name, 32, "%" PRIu64 " events are more than the limit of %d",
			       attrs.size / entry_size, LIMIT_EVENTS);
	for (uint64_t i = 0; i < attrs.size / entry_size; i++) {
		struct section entry = { attrs.offset + i * entry_size, entry_size };

		if (read_event(input, header, entry, &id_budget))
			return -1;
	}
	return 0;
}

/*
 * The bitmap is an array of the recorder's longs. On a big-endian one only the contents tell
 * their width: perf always sets a feature of the first 32.
 */
static void take_feature_bitmap(struct cursor *cursor, bool listed[FEATURE_COUNT])
{
	for (unsigned word = 0, halves = 0; word < FEATURE_COUNT / 64; word++) {
		uint64_t bits = take64(cursor);

		if (word == 0 && cursor->big_endian && !(bits & BIT64(FEATURE_HOSTNAME)))
			halves = !(uint32_t)bits || bits & BIT64(32 + FEATURE_HOSTNAME) ? 32 : 0;
		for (unsigned bit = 0; bit < 64; bit++)
			listed[64 * word + bit] = bits >> (bit ^ halves) & 1;
	}
}

/* Gives 1, or 0 if the file ends before the feature does, or -1. */
static int read_feature(struct input *input, struct header *header, unsigned feature,
			uint64_t entry_offset, uint64_t *budget)
{
	struct section section;
	const uint8_t *bytes;
	struct cursor entry;
	ssize_t count;

	input_seek(input, entry_offset);
	count = input_peek(input, SECTION_SIZE, &bytes);
	if (count < 0)
		return -1;
	entry = cursor_over(bytes, (size_t)count, header->big_endian);
	section = take_section(&entry);
	if (entry.overrun)
		return 0;
	if (section.size > *budget)
		return fail_at(input->name, entry_offset,
			       "feature %u claims %" PRIu64
			       " bytes; the limit for all features is %d",
			       feature, section.size, LIMIT_FEATURE_BYTES);
	if (!is_in_file(input, section))
		return 0;
	*budget -= section.size;
	return read_section(input, section, "a feature", header_reset_feature(header, feature)) ? -1
												: 1;
}

static int read_features(struct input *input, struct header *header, struct data_section *data,
			 const bool listed[FEATURE_COUNT])
{
	uint64_t entry_offset = data->end, budget = LIMIT_FEATURE_BYTES;
	unsigned missing = 0;

	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		int found;

		if (!listed[feature])
			continue;
		found = read_feature(input, header, feature, entry_offset, &budget);
		if (found < 0)
			return -1;
		missing += !found;
		entry_offset += SECTION_SIZE;
	}
	if (missing) {
		data->cut = true;
		note("%s is cut short: its records are whole, but %u of its header features are lost",
		     input->name, missing);
	}
	header_name_events(header);
	return 0;
}

static int read_file_header(struct input *input, struct header *header, struct data_section *data,
			    uint64_t header_size)
{
	bool listed[FEATURE_COUNT];
	struct section attrs, records;
	const uint8_t *bytes;
	struct cursor cursor;
	uint64_t entry_size;
	ssize_t count;

	if (input_make_seekable(input))
		return -1;
	count = input_peek(input, header_size, &bytes);
	if (count < 0)
		return -1;
	if ((uint64_t)count < header_size)
		return fail_at(input->name, (uint64_t)count, "the file ends inside its header");
	cursor = cursor_over(bytes + PIPE_HEADER_SIZE, header_size - PIPE_HEADER_SIZE,
			     header->big_endian);
	entry_size = take64(&cursor);
	attrs = take_section(&cursor);
	records = take_section(&cursor);
	take_section(&cursor); /* event types, which no perf reads any more */
	take_feature_bitmap(&cursor, listed);

	if (read_events(input, header, entry_size, attrs))
		return -1;
	if (records.offset < header_size || records.offset > input->size)
		return fail_at(input->name, 40,
			       "the data starts at 0x%" PRIx64 ", outside the file",
			       records.offset);
	data->start = records.offset;
	if (records.size && is_in_file(input, records)) {
		data->end = records.offset + records.size;
		return read_features(input, header, data, listed);
	}
	data->cut = true;
	if (records.size)
		note("%s is cut short at %" PRIu64 " bytes; what comes before the cut is used, "
		     "without the header features",
		     input->name, input->size);
	else
		note("%s has data size 0, as if its recorder was killed; the records that it "
		     "holds are used, without the header features",
		     input->name);
	return 0;
}

int header_read(struct input *input, struct header *header, struct data_section *data)
{
	const uint8_t *bytes;
	ssize_t count = input_peek(input, PIPE_HEADER_SIZE, &bytes);
	uint64_t size;

	*data = (struct data_section){ .start = PIPE_HEADER_SIZE, .end = UINT64_MAX };
	if (count < 0)
		return -1;
	if (count < PIPE_HEADER_SIZE)
		return fail_at(input->name, 0, "not a perf.data file: it has only %zd bytes",
			       count);
	header->big_endian = load64(bytes, true) == PERF_MAGIC;
	if (load64(bytes, header->big_endian) != PERF_MAGIC)
		return fail_at(input->name, 0, "not a perf.data file: the magic is not PERFILE2");
	size = load64(bytes + 8, header->big_endian);
	data->pipe_mode = size == PIPE_HEADER_SIZE;
	if (data->pipe_mode)
		return 0;
	if (size < HEADER_SIZE_WITHOUT_FEATURES || size > LIMIT_ATTR_SIZE)
		return fail_at(input->name, 8, "a header size of %" PRIu64 " is not perf's", size);
	return read_file_header(input, header, data, size);
}

int header_read_attr_record(struct header *header, const struct record *record)
{
	struct cursor body = record_body(record), sizes = body;
	const uint8_t *attr;
	uint64_t size;

	take32(&sizes); /* the event's type */
	size = max64(take32(&sizes), OLDEST_ATTR_SIZE);
	attr = take_bytes(&body, size);
	if (record_check(record, &body))
		return -1;
	if (size > LIMIT_ATTR_SIZE)
		return fail_at(record->file, record->offset,
			       "attr size %" PRIu64 " is above the limit of %d", size,
			       LIMIT_ATTR_SIZE);
	if (header->events.count == LIMIT_EVENTS || header->events_by_id.count > LIMIT_EVENT_IDS)
		return fail_at(record->file, record->offset,
			       "more than the limit of %d events or %d IDs", LIMIT_EVENTS,
			       LIMIT_EVENT_IDS);
	add_event(header, attr, size, body);
	return 0;
}

int header_read_feature_record(struct header *header, const struct record *record)
{
	struct cursor body = record_body(record);
	uint64_t feature = take64(&body);

	if (record_check(record, &body))
		return -1;
	if (feature >= FEATURE_COUNT)
		return fail_at(record->file, record->offset, "there is no feature %" PRIu64,
			       feature);
	/* An empty record ends the list. Its number is one more than the recorder's last feature.
	 */
	if (!body.left && feature != FEATURE_BRANCH_STACK && feature != FEATURE_STAT)
		return 0;
	put_bytes(header_reset_feature(header, (unsigned)feature), body.at, body.left);
	if (feature == FEATURE_EVENT_DESC)
		header_name_events(header);
	return 0;
}
