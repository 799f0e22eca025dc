#include "format/tail.h"

#include "base/text.h"

static bool opens_recording(uint32_t type)
{
	return type == RECORD_ATTR || type == RECORD_TIME_CONV || type == RECORD_ID_INDEX ||
	       type == RECORD_AUXTRACE_INFO || type == RECORD_THREAD_MAP;
}

/* perf takes any unique start of an option. */
static bool command_asks_for_tail(const struct header *header)
{
	struct cursor cursor = buffer_cursor(&header->features[FEATURE_COMMAND_LINE]);

	for (uint32_t left = take32(&cursor); left && !cursor.overrun; left--) {
		const char *word = take_sized_text(&cursor);

		if (starts_with(word, "--ta") || starts_with(word, "--ov"))
			return true;
	}
	return false;
}

/* Steps over a record and its payload. Gives 0 at one that is not whole: the reader reports it. */
static int skip_record(struct input *input, const struct header *header, uint64_t end,
		       uint32_t *type)
{
	const uint8_t *bytes;
	ssize_t count = input_peek(input, RECORD_HEADER_SIZE + sizeof(uint64_t), &bytes);
	uint64_t left = end - input->position, payload = 0;
	struct record record;

	if (count < RECORD_HEADER_SIZE)
		return count < 0 ? -1 : 0;
	record = record_at(bytes, header->big_endian);
	if (record.type == RECORD_AUXTRACE) {
		struct cursor body = cursor_over(bytes, (size_t)count, header->big_endian);

		take_bytes(&body, RECORD_HEADER_SIZE);
		payload = take64(&body);
	}
	if (record.size < RECORD_HEADER_SIZE || record.size > left || payload > left - record.size)
		return 0;
	input_seek(input, input->position + record.size + payload);
	*type = record.type;
	return 1;
}

/* Only a recording that shows a sign of having a tail is searched beyond its first sample. */
static int search(struct input *input, const struct header *header, const struct data_section *data,
		  uint64_t *offset)
{
	bool is_likely = data->pipe_mode || header->has_feature[FEATURE_AUXTRACE] ||
			 command_asks_for_tail(header);
	bool has_begun = false;

	input_seek(input, data->start);
	for (;;) {
		uint64_t position = input->position;
		uint32_t type = 0;
		int result = skip_record(input, header, min64(data->end, input->size), &type);

		if (result <= 0)
			return result;
		if (opens_recording(type)) {
			*offset = has_begun ? position : 0;
			return 0;
		}
		is_likely |= type == RECORD_AUX || type == RECORD_AUXTRACE;
		has_begun |= type == RECORD_AUX || type == RECORD_AUXTRACE ||
			     type == RECORD_SAMPLE ||
			     (data->pipe_mode && type < RECORD_FIRST_TOOL_TYPE);
		if (has_begun && !is_likely)
			return 0;
	}
}

/* Gives 1 if a recording in pipe mode does not open with its events and features. */
static int events_are_last(struct input *input, const struct header *header)
{
	const uint8_t *bytes;
	ssize_t count;
	uint32_t type;

	if (input->seekable)
		input_seek(input, 0);
	count = input_peek(input, PIPE_HEADER_SIZE + RECORD_HEADER_SIZE, &bytes);
	if (count < PIPE_HEADER_SIZE + RECORD_HEADER_SIZE)
		return count < 0 ? -1 : 0;
	type = record_at(bytes + PIPE_HEADER_SIZE, header->big_endian).type;
	return type < RECORD_FIRST_TOOL_TYPE || type == RECORD_AUXTRACE;
}

int tail_find(struct input *input, const struct header *header, const struct data_section *data,
	      uint64_t *offset)
{
	int may_have_tail = data->pipe_mode ? events_are_last(input, header) : 1;

	*offset = 0;
	if (may_have_tail <= 0)
		return may_have_tail;
	/* Without its events nothing in a pipe can be read, so waiting for its end costs nothing.
	 */
	if (!input->seekable && input_make_seekable(input))
		return -1;
	return search(input, header, data, offset);
}
