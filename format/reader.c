#include "format/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/directory.h"
#include "format/header_read.h"
#include "format/limits.h"
#include "format/unpack.h"

enum {
	PAYLOAD_STEP = 64 << 10,
	HIGHEST_PLAUSIBLE_TYPE = 0xffff
};

struct reader {
	struct header header;
	struct data_section data;
	struct input input;
	struct unpacker unpacker;
	char *name;
	uint64_t payload_left;
	bool at_end;

	struct directory directory;
	size_t next_part; /* of directory.parts */
};

static int open_input(struct input *input, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail("%s: %s", path, strerror(errno));
	return input_open(input, fd, path);
}

static int start_data(struct reader *reader)
{
	if (header_read(&reader->input, &reader->header, &reader->data))
		return -1;
	input_seek(&reader->input, reader->data.start);
	return 0;
}

static int open_path(struct reader *reader, const char *path)
{
	struct stat status;

	if (strcmp(path, "-") == 0) {
		reader->name = xstrdup("standard input");
		return input_open(&reader->input, dup(STDIN_FILENO), reader->name);
	}
	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
		reader->name = xprintf("%s/data", path);
		if (directory_scan(path, &reader->directory))
			return -1;
	} else {
		reader->name = xstrdup(path);
	}
	return open_input(&reader->input, reader->name);
}

struct reader *reader_open(const char *path)
{
	struct reader *reader = xzalloc(sizeof(*reader));

	if (open_path(reader, path) || start_data(reader)) {
		reader_close(reader);
		return NULL;
	}
	return reader;
}

struct reader *reader_twin(const struct reader *reader)
{
	struct reader *twin;

	if (!reader->input.seekable || reader->directory.parts.count)
		return NULL;
	twin = xzalloc(sizeof(*twin));
	twin->input = input_twin(&reader->input);
	if (start_data(twin)) {
		reader_close(twin);
		return NULL;
	}
	return twin;
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	unpacker_free(&reader->unpacker);
	input_close(&reader->input);
	header_free(&reader->header);
	directory_free(&reader->directory);
	free(reader->name);
	free(reader);
}

/* The recording stops in mid-record. What came before stays good. */
static int cut_here(struct reader *reader, uint64_t offset)
{
	if (!reader->data.cut)
		note("%s is cut short at offset 0x%" PRIx64 "; what comes before the cut is used",
		     reader->input.name, offset);
	reader->data.cut = true;
	reader->at_end = true;
	return 0;
}

ssize_t reader_take_payload(struct reader *reader, const uint8_t **bytes)
{
	ssize_t count;

	if (!reader->payload_left)
		return 0;
	count = input_peek(&reader->input, min64(reader->payload_left, PAYLOAD_STEP), bytes);
	if (count == 0) {
		reader->payload_left = 0;
		return cut_here(reader, reader->input.position);
	}
	if (count > 0) {
		input_consume(&reader->input, (size_t)count);
		reader->payload_left -= (uint64_t)count;
	}
	return count;
}

static int skip_payload(struct reader *reader)
{
	const uint8_t *bytes;

	if (reader->input.seekable && reader->payload_left) {
		input_seek(&reader->input, reader->input.position + reader->payload_left);
		reader->payload_left = 0;
	}
	while (reader->payload_left) {
		if (reader_take_payload(reader, &bytes) < 0)
			return -1;
	}
	return 0;
}

static int expect_payload(struct reader *reader, const struct record *record, uint64_t size)
{
	const struct input *input = &reader->input;

	if (reader->data.end != UINT64_MAX && size > reader->data.end - input->position)
		return fail_at(record->file, record->offset,
			       "%s claims %" PRIu64 " bytes, %" PRIu64 " remain",
			       record->type == RECORD_AUXTRACE ? "AUXTRACE" : "TRACING_DATA", size,
			       reader->data.end - input->position);
	if (input->seekable && size > input->size - input->position) {
		size = input->size - input->position;
		cut_here(reader, input->size);
	}
	reader->payload_left = size;
	return 0;
}

/* In a data section of known size a bad record is an error; elsewhere it is where the data ends. */
static int bad_record(struct reader *reader, uint64_t offset, unsigned size)
{
	if (reader->data.end == UINT64_MAX)
		return cut_here(reader, offset);
	return fail_at(reader->input.name, offset, "a record claims %u bytes, %" PRIu64 " remain",
		       size, reader->data.end - offset);
}

static int read_outer(struct reader *reader, struct record *record)
{
	struct input *input = &reader->input;
	const uint8_t *bytes;
	uint64_t offset;
	ssize_t count;

	if (skip_payload(reader))
		return -1;
	offset = input->position;
	if (reader->at_end || offset == reader->data.end)
		return 0;
	count = input_peek(input, RECORD_HEADER_SIZE, &bytes);
	if (!count && input->is_mid_frame)
		return cut_here(reader, offset);
	if (count < RECORD_HEADER_SIZE)
		return count <= 0 ? (int)count : bad_record(reader, offset, RECORD_HEADER_SIZE);
	*record = record_at(bytes, reader->header.big_endian);
	if (record->type > HIGHEST_PLAUSIBLE_TYPE && reader->data.end == UINT64_MAX)
		return cut_here(reader, offset);
	if (record->size < RECORD_HEADER_SIZE && reader->data.pipe_mode)
		return fail_at(input->name, offset, "a record claims %u bytes", record->size);
	if (record->size < RECORD_HEADER_SIZE || record->size > reader->data.end - offset)
		return bad_record(reader, offset, record->size);
	count = input_peek(input, record->size, &record->bytes);
	if (count < record->size)
		return count < 0 ? -1 : bad_record(reader, offset, record->size);
	input_consume(input, record->size);
	record->file = input->name;
	record->offset = offset;
	return 1;
}

static int read_tracing_data(struct reader *reader, const struct record *record)
{
	struct cursor body = record_body(record);
	uint32_t size = take32(&body);
	struct buffer *feature;
	const uint8_t *bytes;
	ssize_t count;

	if (size > LIMIT_FEATURE_BYTES)
		return fail_at(record->file, record->offset,
			       "tracing data of %" PRIu32 " bytes is above the limit of %d", size,
			       LIMIT_FEATURE_BYTES);
	if (record_check(record, &body) || expect_payload(reader, record, size))
		return -1;
	feature = header_reset_feature(&reader->header, FEATURE_TRACING_DATA);
	while ((count = reader_take_payload(reader, &bytes)) > 0)
		put_bytes(feature, bytes, (size_t)count);
	if (feature->size < size)
		header_drop_feature(&reader->header, FEATURE_TRACING_DATA);
	return (int)count;
}

/* Handles the records that belong to the container. Gives 1 if the caller should see it too. */
static int digest(struct reader *reader, const struct record *record, bool was_packed)
{
	struct auxtrace_record auxtrace;

	switch (record->type) {
	case RECORD_ATTR:
		if (!reader->data.pipe_mode)
			return 0;
		return header_read_attr_record(&reader->header, record) ? -1 : 1;
	case RECORD_FEATURE:
		return header_read_feature_record(&reader->header, record);
	case RECORD_FINISHED_ROUND:
		/* The parts of a directory overlap in time, so no round holds across them. */
		return !reader->directory.parts.count;
	case RECORD_TRACING_DATA:
	case RECORD_AUXTRACE:
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		break;
	default:
		return 1;
	}
	if (was_packed)
		return fail_at(record->file, record->offset,
			       "a compressed record holds a record of type %" PRIu32, record->type);
	if (record->type == RECORD_TRACING_DATA)
		return read_tracing_data(reader, record);
	if (record->type != RECORD_AUXTRACE)
		return unpacker_feed(&reader->unpacker, record);
	if (reader->directory.parts.count)
		return fail_at(
			record->file, record->offset,
			"AUX data in a `perf record --threads` directory, where perf puts none");
	return parse_auxtrace(record, &auxtrace) || expect_payload(reader, record, auxtrace.size)
		       ? -1
		       : 1;
}

/* Gives 1 after opening the next file of a directory, 0 if there is none, or -1. */
static int end_part(struct reader *reader)
{
	if (unpacker_is_mid_record(&reader->unpacker))
		cut_here(reader, reader->input.position);
	unpacker_free(&reader->unpacker);
	reader->at_end = reader->next_part == reader->directory.parts.count;
	if (reader->at_end)
		return 0;
	input_close(&reader->input);
	reader->data.end = UINT64_MAX;
	return open_input(&reader->input, reader->directory.parts.items[reader->next_part++]) ? -1
											      : 1;
}

int reader_next(struct reader *reader, struct record *record)
{
	for (;;) {
		int packed = unpacker_next(&reader->unpacker, record);
		int result = packed ? packed : read_outer(reader, record);

		if (result > 0) {
			result = digest(reader, record, packed);
			if (result)
				return result;
		} else if (result < 0 || (result = end_part(reader)) <= 0) {
			return result;
		}
	}
}

const struct header *reader_header(const struct reader *reader)
{
	return &reader->header;
}

struct payload reader_payload(const struct reader *reader)
{
	return (struct payload){
		.fd = reader->input.seekable ? reader->input.fd : -1,
		.offset = reader->input.position,
		.size = reader->payload_left,
	};
}

void reader_on_idle(struct reader *reader, int (*on_idle)(void *context), void *context)
{
	reader->input.on_idle = on_idle;
	reader->input.idle_context = context;
}

bool reader_has_record_ready(const struct reader *reader)
{
	const struct input *input = &reader->input;
	size_t left = input->window.size - input->consumed;

	return left >= RECORD_HEADER_SIZE &&
	       record_at(input->window.bytes + input->consumed, reader->header.big_endian).size <=
		       left;
}

uint64_t reader_size(const struct reader *reader)
{
	return reader->input.seekable && !reader->directory.parts.count ? reader->input.size : 0;
}

bool reader_was_cut(const struct reader *reader)
{
	return reader->data.cut;
}

const char *reader_name(const struct reader *reader)
{
	return reader->name;
}

const char *reader_kcore_directory(const struct reader *reader)
{
	return reader->directory.kcore;
}
