#include "format/tracepoint.h"

#include <traceevent/event-parse.h>

static bool find_tid_field(struct tep_event *event, const char *name, uint32_t *offset)
{
	const struct tep_format_field *field = tep_find_field(event, name);

	if (!field || field->size != 4 || field->offset < 0)
		return false;
	*offset = (uint32_t)field->offset;
	return true;
}

static void parse_format(const char *text, size_t size, struct switch_format *format)
{
	static const char name[] = "name: sched_switch\n", print[] = "print fmt:";
	struct tep_event *event = NULL;
	struct tep_handle *tep;
	const char *end;
	char *fields;

	if (size < strlen(name) || memcmp(text, name, strlen(name)) != 0)
		return;
	/* The print format is a C expression that we have no use for; keep it from the parser. */
	end = memmem(text, size, print, strlen(print));
	fields = xprintf("%.*s%s \"\"\n", (int)(end ? (size_t)(end - text) : size), text, print);
	tep = tep_alloc();
	tep_set_loglevel(TEP_LOG_NONE);
	if (tep && tep_parse_format(tep, &event, fields, strlen(fields), "sched") == 0) {
		format->config = (uint64_t)event->id;
		format->found = find_tid_field(event, "prev_pid", &format->previous_tid_offset) &&
				find_tid_field(event, "next_pid", &format->next_tid_offset);
	}
	tep_free(tep);
	free(fields);
}

/* Steps over a counted list of format files, and reads them if `format` is given. */
static void take_formats(struct cursor *data, struct switch_format *format)
{
	for (uint32_t count = take32(data); count && !data->overrun; count--) {
		uint64_t size = take64(data);
		const uint8_t *text = take_bytes(data, size);

		if (text && format && !format->found)
			parse_format((const char *)text, size, format);
	}
}

struct switch_format switch_format_find(const struct header *header)
{
	enum {
		MAGIC_SIZE = 10
	};
	struct cursor data = buffer_cursor(&header->features[FEATURE_TRACING_DATA]);
	struct switch_format format = { 0 };
	const uint8_t *machine;

	take_bytes(&data, MAGIC_SIZE);
	take_text(&data);		/* version */
	machine = take_bytes(&data, 6); /* byte order, size of a long, page size */
	if (!machine)
		return format;
	format.big_endian = data.big_endian = machine[0];
	for (int file = 0; file < 2; file++) { /* header_page and header_event */
		take_text(&data);
		take_bytes(&data, take64(&data));
	}
	take_formats(&data, NULL); /* ftrace's own events */
	for (uint32_t systems = take32(&data); systems && !data.overrun; systems--)
		take_formats(&data, strcmp(take_text(&data), "sched") == 0 ? &format : NULL);
	return format;
}

static bool read_tid(struct cursor raw, uint32_t offset, uint32_t *tid)
{
	take_bytes(&raw, offset);
	*tid = take32(&raw);
	return !raw.overrun;
}

bool switch_format_read(const struct switch_format *format, const struct sample_view *sample,
			uint32_t *previous_tid, uint32_t *next_tid)
{
	struct cursor raw = sample_field(sample, SAMPLE_RAW);

	take32(&raw); /* its size */
	raw.big_endian = format->big_endian;
	return read_tid(raw, format->previous_tid_offset, previous_tid) &&
	       read_tid(raw, format->next_tid_offset, next_tid);
}
