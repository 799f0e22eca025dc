#include "format/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/directory.h"
#include "format/header_read.h"
#include "format/limits.h"
#include "format/tail.h"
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
	bool at_end, has_samples;

	struct buffer init_map; /* simpleperf's records of what was already running */
	size_t init_map_read;
	uint64_t tail; /* see tail.h; 0 if there is none */

	bool payload_is_packed;
	struct decompressor *payload_decompressor; /* once the payload is being taken */
	uint64_t payload_unpacked;
	struct buffer trace_record, payload_piece;

	struct directory directory;
	size_t next_part; /* of directory.parts */
};

static int open_input(struct input *input, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail_as(FAILURE_INPUT, "%s: %s", path, strerror(errno));
	return input_open(input, fd, path);
}

/* Its records are passed on as records, so the feature leaves the header. */
static void start_data(struct reader *reader)
{
	struct buffer *init_map = &reader->header.features[FEATURE_SIMPLEPERF_INIT_MAP];

	reader->init_map = *init_map;
	*init_map = (struct buffer){ 0 };
	header_drop_feature(&reader->header, FEATURE_SIMPLEPERF_INIT_MAP);
	input_seek(&reader->input, reader->tail ? reader->tail : reader->data.start);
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

	if (open_path(reader, path) ||
	    header_read(&reader->input, &reader->header, &reader->data) ||
	    tail_find(&reader->input, &reader->header, &reader->data, &reader->tail)) {
		reader_close(reader);
		return NULL;
	}
	if (reader->tail)
		note("%s lists its processes as they were at its end (--tail-synthesize); those "
		     "that had ended or run exec by then may lack their names and code",
		     reader->name);
	start_data(reader);
	return reader;
}

struct reader *reader_twin(struct reader *reader)
{
	struct reader *twin;

	if (!reader->input.seekable || reader->directory.parts.count)
		return NULL;
	twin = xzalloc(sizeof(*twin));
	twin->input = input_twin(&reader->input);
	twin->tail = reader->tail;
	if (header_read(&twin->input, &twin->header, &twin->data)) {
		reader_close(twin);
		return NULL;
	}
	start_data(twin);
	return twin;
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	unpacker_free(&reader->unpacker);
	decompressor_free(reader->payload_decompressor);
	buffer_free(&reader->trace_record);
	buffer_free(&reader->payload_piece);
	buffer_free(&reader->init_map);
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

/* Shows the next bytes of the payload, as they are in the file. */
static ssize_t peek_payload(struct reader *reader, const uint8_t **bytes)
{
	ssize_t count;

	if (!reader->payload_left)
		return 0;
	count = input_peek_some(&reader->input, min64(reader->payload_left, PAYLOAD_STEP), bytes);
	if (count == 0) {
		reader->payload_left = 0;
		return cut_here(reader, reader->input.position);
	}
	return count;
}

static void consume_payload(struct reader *reader, size_t size)
{
	input_consume(&reader->input, size);
	reader->payload_left -= size;
}

static ssize_t take_plain_payload(struct reader *reader, const uint8_t **bytes)
{
	ssize_t count = peek_payload(reader, bytes);

	if (count > 0)
		consume_payload(reader, (size_t)count);
	return count;
}

static ssize_t unpack_payload(struct reader *reader, uint8_t *plain)
{
	const char *problem;
	ssize_t size, count;

	do {
		struct cursor packed = { 0 };

		size = peek_payload(reader, &packed.at);
		if (size < 0)
			return -1;
		packed.left = (size_t)size;
		count = decompressor_run(reader->payload_decompressor, &packed, plain, PAYLOAD_STEP,
					 &problem);
		consume_payload(reader, (size_t)size - packed.left);
	} while (!count && size);
	if (count < 0)
		return fail_at(reader->input.name, reader->input.position, "compressed trace: %s",
			       problem);
	return count;
}

ssize_t reader_take_payload(struct reader *reader, const uint8_t **bytes)
{
	uint8_t *plain;
	ssize_t count;

	if (!reader->payload_is_packed)
		return take_plain_payload(reader, bytes);
	if (!reader->payload_decompressor)
		reader->payload_decompressor = decompressor_new(COMPRESSION_ZSTD);
	*bytes = plain = buffer_room(&reader->payload_piece, PAYLOAD_STEP);
	count = reader->payload_decompressor ? unpack_payload(reader, plain) : -1;
	if (count > 0 && (reader->payload_unpacked += (uint64_t)count) > LIMIT_PACKED_TRACE_BYTES)
		return fail_at(reader->input.name, reader->input.position,
			       "compressed trace unpacks to more than the limit of %d bytes",
			       LIMIT_PACKED_TRACE_BYTES);
	return count;
}

static void end_packed_payload(struct reader *reader)
{
	decompressor_free(reader->payload_decompressor);
	reader->payload_decompressor = NULL;
	reader->payload_unpacked = 0;
	reader->payload_is_packed = false;
}

static int skip_payload(struct reader *reader)
{
	const uint8_t *bytes;

	if (reader->payload_is_packed)
		end_packed_payload(reader);
	if (reader->input.seekable && reader->payload_left) {
		input_seek(&reader->input, reader->input.position + reader->payload_left);
		reader->payload_left = 0;
	}
	while (reader->payload_left) {
		if (take_plain_payload(reader, &bytes) < 0)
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
	if (!count && input_is_cut(input))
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

static int read_init_map(struct reader *reader, struct record *record)
{
	size_t left = reader->init_map.size - reader->init_map_read;

	*record = (struct record){ 0 };
	if (left >= RECORD_HEADER_SIZE)
		*record = record_at(reader->init_map.bytes + reader->init_map_read,
				    reader->header.big_endian);
	record->file = "simpleperf's init_map feature";
	record->offset = reader->init_map_read;
	if (record->size < RECORD_HEADER_SIZE || record->size > left)
		return fail_at(record->file, record->offset, "a record claims %u bytes, %zu remain",
			       record->size, left);
	if (record->type == RECORD_AUXTRACE || record->type == RECORD_TRACING_DATA)
		return fail_at(record->file, record->offset, "it holds a record of type %" PRIu32,
			       record->type);
	reader->init_map_read += record->size;
	return 1;
}

static int read_record(struct reader *reader, struct record *record)
{
	return reader->init_map_read < reader->init_map.size ? read_init_map(reader, record)
							     : read_outer(reader, record);
}

/* perf never compresses trace. simpleperf does if it compresses records, and marks it nowhere. */
static int expect_trace(struct reader *reader, struct record *record)
{
	struct auxtrace_record auxtrace;
	const uint8_t *start;
	ssize_t count;

	if (parse_auxtrace(record, &auxtrace) || expect_payload(reader, record, auxtrace.size))
		return -1;
	if (!reader->unpacker.zstd)
		return 1;
	/* Looking ahead may move the record. */
	reader->trace_record.size = 0;
	put_bytes(&reader->trace_record, record->bytes, record->size);
	record->bytes = reader->trace_record.bytes;
	count = input_peek(&reader->input, min64(reader->payload_left, COMPRESSION_MAGIC_SIZE),
			   &start);
	if (count < 0)
		return -1;
	reader->payload_is_packed = compression_of(start, (size_t)count) == COMPRESSION_ZSTD;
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
static int digest(struct reader *reader, struct record *record, bool was_packed)
{
	switch (record->type) {
	case RECORD_ATTR:
		if (!reader->data.pipe_mode)
			return 0;
		return header_read_attr_record(&reader->header, record) ? -1 : 1;
	case RECORD_SAMPLE:
		reader->has_samples = true;
		return 1;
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
	return expect_trace(reader, record);
}

static int go_back_from_tail(struct reader *reader)
{
	reader->data.end = reader->tail;
	reader->at_end = false;
	input_seek(&reader->input, reader->data.start);
	return 1;
}

/* Version 1 is that of `perf record --threads`. perf inject may pass the feature on to a file. */
static int check_parts(const struct reader *reader)
{
	struct cursor version = buffer_cursor(&reader->header.features[FEATURE_DIR_FORMAT]);

	if (take64(&version) == 1 && !reader->directory.parts.count && !reader->has_samples)
		return fail_as(
			FAILURE_INPUT,
			"%s is only the start of a recording: name the directory that has "
			"it as data, with data.0 and the other parts, none of them compressed",
			reader->name);
	return 0;
}

/* Gives 1 after moving to more records, 0 if there are none, or -1. */
static int end_part(struct reader *reader)
{
	if (unpacker_is_mid_record(&reader->unpacker))
		cut_here(reader, reader->input.position);
	unpacker_free(&reader->unpacker);
	if (reader->tail && !reader->next_part && reader->data.end != reader->tail)
		return go_back_from_tail(reader);
	reader->at_end = reader->next_part == reader->directory.parts.count;
	if (reader->at_end)
		return check_parts(reader);
	input_close(&reader->input);
	reader->data.end = UINT64_MAX;
	return open_input(&reader->input, reader->directory.parts.items[reader->next_part++]) ? -1
											      : 1;
}

int reader_next(struct reader *reader, struct record *record)
{
	for (;;) {
		int packed = unpacker_next(&reader->unpacker, record);
		int result = packed ? packed : read_record(reader, record);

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
		.fd = reader->input.seekable && !reader->payload_is_packed ? reader->input.fd : -1,
		.offset = reader->input.position,
		.size = reader->payload_left,
		.is_packed = reader->payload_is_packed,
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
