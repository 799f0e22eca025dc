#include "format/writer.h"

#include <errno.h>
#include <unistd.h>

#include "base/io.h"
#include "format/header_write.h"

int writer_open(struct writer *writer, const struct writer_options *options)
{
	*writer = (struct writer){ .options = *options };
	return destination_open(&writer->destination, options->path, options->kcore);
}

void writer_close(struct writer *writer)
{
	parcel_writer_close(&writer->parcels);
	destination_close(&writer->destination);
	header_free(&writer->header);
}

static struct buffer new_buffer(const struct writer *writer)
{
	return (struct buffer){ .big_endian = writer->header.big_endian };
}

static void send_and_free(struct writer *writer, struct buffer *bytes)
{
	parcel_writer_put_plain(&writer->parcels, bytes->bytes, bytes->size);
	buffer_free(bytes);
}

static void describe_compression(struct writer *writer, uint32_t ratio)
{
	enum {
		METHOD_ZSTD = 1
	};
	struct buffer *out;

	if (!writer->options.zstd_level)
		return;
	out = header_reset_feature(&writer->header, FEATURE_COMPRESSED);
	put32(out, 0); /* version */
	put32(out, METHOD_ZSTD);
	put32(out, (uint32_t)writer->options.zstd_level);
	put32(out, ratio);
	put32(out, 2 * WRITE_PARCEL_SIZE); /* perf unpacks each record into this much memory */
}

static void send_feature(struct writer *writer, unsigned feature, struct buffer *out)
{
	if (!writer->header.has_feature[feature] || writer->feature_sent[feature])
		return;
	writer->feature_sent[feature] = true;
	if (feature >= FEATURE_PORTABLE_END && !writer->options.keep_unknown)
		note("header feature %u would stop perf 6.1 in a pipe and is left out; "
		     "--keep-unknown keeps it",
		     feature);
	else if (!header_put_feature_records(&writer->header, feature, out))
		note("header feature %u is too large for a pipe and is left out", feature);
}

/* Sends the events and features that the pipe has not seen yet. */
static int send_header(struct writer *writer, bool first)
{
	struct buffer out = new_buffer(writer);
	int result = 0;

	if (first)
		header_put_pipe_start(&out);
	while (!result && writer->events_sent < writer->header.events.count)
		result = header_put_attr_record(writer->header.events.items[writer->events_sent++],
						&out);
	for (unsigned feature = FEATURE_BUILD_ID + 1; feature < FEATURE_COUNT; feature++)
		send_feature(writer, feature, &out);
	if (first)
		header_put_end_of_features(&out);
	/* These two are records of their own kinds, which perf sends after the others. */
	send_feature(writer, FEATURE_TRACING_DATA, &out);
	send_feature(writer, FEATURE_BUILD_ID, &out);
	send_and_free(writer, &out);
	return result;
}

int writer_start(struct writer *writer)
{
	bool is_stream = writer->destination.is_stream;
	struct parcel_writer_options options = {
		.fd = writer->destination.fd,
		.start = is_stream ? 0 : FILE_HEADER_SIZE + header_events_size(&writer->header),
		.name = writer->destination.name,
		.big_endian = writer->header.big_endian,
		.zstd_level = writer->options.zstd_level,
		.threads = writer->options.threads,
		.write_seconds = writer->options.write_seconds,
	};

	parcel_writer_open(&writer->parcels, &options);
	describe_compression(writer, 0);
	if (is_stream)
		return send_header(writer, true);
	writer->data_start = options.start;
	if (lseek(options.fd, (off_t)writer->data_start, SEEK_SET) < 0)
		return fail_as(FAILURE_OUTPUT, "%s: %s", options.name, strerror(errno));
	return 0;
}

void writer_put(struct writer *writer, const struct record *record)
{
	if (record->type >= RECORD_FIRST_TOOL_TYPE)
		parcel_writer_put_plain(&writer->parcels, record->bytes, record->size);
	else
		parcel_writer_put(&writer->parcels, record->bytes, record->size);
}

void writer_put_records(struct writer *writer, const uint8_t *records, size_t size)
{
	struct record record;

	if (!writer->options.zstd_level) {
		parcel_writer_put_plain(&writer->parcels, records, size);
		return;
	}
	/* One by one, so that the compressed frames do not depend on how they were grouped. */
	for (size_t done = 0; done < size; done += record.size) {
		record = record_at(records + done, writer->header.big_endian);
		writer_put(writer, &record);
	}
}

void writer_put_round(struct writer *writer)
{
	uint8_t round[RECORD_HEADER_SIZE];

	record_store_header(round, RECORD_FINISHED_ROUND, 0, sizeof(round),
			    writer->header.big_endian);
	parcel_writer_put_plain(&writer->parcels, round, sizeof(round));
}

void writer_put_build_id(struct writer *writer, const struct build_id_entry *entry)
{
	struct buffer out = new_buffer(writer);

	if (writer->destination.is_stream) {
		put_build_id_entry(&out, entry);
		send_and_free(writer, &out);
		return;
	}
	if (!writer->header.has_feature[FEATURE_BUILD_ID])
		header_reset_feature(&writer->header, FEATURE_BUILD_ID);
	put_build_id_entry(&writer->header.features[FEATURE_BUILD_ID], entry);
}

void writer_put_event(struct writer *writer, struct event *event)
{
	header_add_event(&writer->header, event);
	if (writer->destination.is_stream && send_header(writer, false))
		parcel_writer_abandon(&writer->parcels);
}

static int write_and_free(struct writer *writer, struct buffer *bytes, uint64_t offset)
{
	int result = pwrite_all(writer->destination.fd, bytes->bytes, bytes->size, offset);

	if (result)
		error_record(FAILURE_OUTPUT, NO_OFFSET, "%s: %s", writer->destination.name,
			     strerror(errno));
	buffer_free(bytes);
	return result;
}

static int write_file_header(struct writer *writer)
{
	struct header *header = &writer->header;
	uint64_t data_size = parcel_writer_size(&writer->parcels),
		 data_end = writer->data_start + data_size;
	/* Events that came late no longer fit before the data. */
	bool events_fit = FILE_HEADER_SIZE + header_events_size(header) <= writer->data_start;
	struct buffer head = new_buffer(writer), tail = head;
	int result;

	header_prepare_for_file(header);
	header_put_features(header, data_end, &tail);
	header_put_start(header, events_fit ? FILE_HEADER_SIZE : data_end + tail.size,
			 writer->data_start, data_size, &head);
	header_put_events(header, events_fit ? 0 : data_end, events_fit ? &head : &tail);
	result = write_and_free(writer, &tail, data_end);
	return write_and_free(writer, &head, 0) || result ? -1 : 0;
}

int writer_finish(struct writer *writer)
{
	bool is_stream = writer->destination.is_stream;

	if ((is_stream && send_header(writer, false)) || parcel_writer_flush(&writer->parcels))
		return -1;
	if (!parcel_writer_size(&writer->parcels)) {
		/* perf takes a data size of 0 for an unfinished file. */
		writer_put_round(writer);
		if (parcel_writer_flush(&writer->parcels))
			return -1;
	}
	describe_compression(writer, parcel_writer_ratio(&writer->parcels));
	if (!is_stream && write_file_header(writer))
		return -1;
	return destination_publish(&writer->destination);
}
