/* An event of a recording: its perf_event_attr, its IDs and its name. */
#ifndef FORMAT_EVENT_H
#define FORMAT_EVENT_H

#include "base/alloc.h"
#include "base/bytes.h"
#include "format/abi.h"

struct event {
	size_t index; /* position in the recording */
	char *name;   /* NULL when the recording does not say */
	VEC(uint64_t) ids;
	bool big_endian;

	uint32_t type;
	uint64_t config;
	uint64_t period;
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t flags;
	uint64_t branch_filter;
	uint64_t user_registers;
	uint64_t interrupt_registers;
	struct buffer attr; /* as read, for the fields that are not named above */
};

/* `attr` may have any size; missing fields are zero. */
struct event *event_new(const uint8_t *attr, size_t size, bool big_endian) NEVER_NULL;
struct event *event_copy(const struct event *event) NEVER_NULL;
void event_free(struct event *event);
void event_set_name(struct event *event, const char *name);

/* The recorded name, or one made from the type and config. Valid until the name is set. */
const char *event_display_name(struct event *event);

/* Clears the settings that speak of an AUX area. */
void event_forget_aux(struct event *event);

/* Turns it into a software dummy that still owns its side-band records. */
void event_make_dummy(struct event *event);

static inline bool event_is_dummy(const struct event *event)
{
	return event->type == EVENT_TYPE_SOFTWARE && event->config == SOFTWARE_DUMMY;
}

/* The size of the oldest attr layout that holds the event's values. */
size_t event_attr_size(const struct event *event);
void event_put_attr(const struct event *event, size_t size, struct buffer *out);

/* The fields that follow each kernel record other than a sample. */
static inline uint64_t event_trailer_fields(const struct event *event)
{
	return event->flags & ATTR_SAMPLE_ID_ALL ? event->sample_type & SAMPLE_TRAILER_FIELDS : 0;
}

#endif
