#include "format/tracepoint.h"

#include <pthread.h>
#include <regex.h>
#include <traceevent/event-parse.h>

#define NAME_LINE "name: sched_switch\n"

static bool find_tid_field(struct tep_event *event, const char *name, uint32_t *offset)
{
	const struct tep_format_field *field = tep_find_field(event, name);

	if (!field || field->size != 4 || field->offset < 0)
		return false;
	*offset = (uint32_t)field->offset;
	return true;
}

static bool matches(const char *line, const char *expression)
{
	regex_t pattern;
	bool found;

	if (regcomp(&pattern, expression, REG_EXTENDED | REG_NOSUB))
		return false;
	found = regexec(&pattern, line, 0, NULL, 0) == 0;
	regfree(&pattern);
	return found;
}

/*
 * libtraceevent 1.7 leaks or crashes on a damaged format file, so it gets only the lines that we
 * need, if they are well formed. `text` is cut into lines.
 */
static char *needed_lines(char *text)
{
	static const char tid_field[] = "^\tfield: ?(pid_t|int) (prev|next)_pid;"
					"\toffset:[0-9]+;\tsize:[0-9]+;(\tsigned:[01];)?$";
	const char *id = NULL, *previous = NULL, *next = NULL;

	while (text) {
		const char *line = strsep(&text, "\n");

		if (!id && strncmp(line, "ID:", 3) == 0)
			id = line;
		else if (!previous && strstr(line, " prev_pid;"))
			previous = line;
		else if (!next && strstr(line, " next_pid;"))
			next = line;
	}
	if (!id || !previous || !next || !matches(id, "^ID: [0-9]+$") ||
	    !matches(previous, tid_field) || !matches(next, tid_field))
		return NULL;
	return xprintf("%s%s\nformat:\n\n%s\n%s\n\nprint fmt: \"\"\n", NAME_LINE, id, previous,
		       next);
}

static void parse_format(const char *text, size_t size, struct switch_format *format)
{
	/* libtraceevent's parser keeps its place in globals, which all conversions share. */
	static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;
	struct tep_event *event = NULL;
	struct tep_handle *tep;
	char *copy, *fields;

	if (size < strlen(NAME_LINE) || memcmp(text, NAME_LINE, strlen(NAME_LINE)) != 0)
		return;
	copy = memcpy(xzalloc(size + 1), text, size);
	fields = needed_lines(copy);
	free(copy);
	if (!fields)
		return;
	pthread_mutex_lock(&parser_lock);
	tep = tep_alloc();
	tep_set_loglevel(TEP_LOG_NONE);
	if (tep && tep_parse_format(tep, &event, fields, strlen(fields), "sched") == 0) {
		format->config = (uint64_t)event->id;
		format->found = find_tid_field(event, "prev_pid", &format->previous_tid_offset) &&
				find_tid_field(event, "next_pid", &format->next_tid_offset);
	}
	tep_free(tep);
	pthread_mutex_unlock(&parser_lock);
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
