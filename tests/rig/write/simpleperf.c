#include "tests/rig/write/simpleperf.h"

#include "tests/rig/check/readback.h"
#include "tests/rig/command.h"

static struct blob compress(const void *data, size_t size)
{
	rig_write_file("frame", data, size);
	must(run_shell("zstd -qf frame"));
	return rig_read_file("frame.zst");
}

/* Moves the records to `out`. */
static void flush(struct blob *records, struct blob *out, bool compressed)
{
	if (compressed && records->size) {
		struct blob frame = compress(records->data, records->size);

		blob_u32(out, RIG_RECORD_COMPRESSED);
		blob_u16(out, 0);
		blob_u16(out, sizeof(struct perf_event_header) + frame.size);
		blob_put(out, frame.data, frame.size);
	} else {
		blob_put(out, records->data, records->size);
	}
	blob_free(records);
}

static void put_trace(struct blob *out, const struct rig_record *record, bool compressed)
{
	struct rig_span payload = record->payload;

	if (compressed) {
		struct blob frame = compress(payload.data, payload.size);

		payload = (struct rig_span){ frame.data, frame.size };
	}
	blob_u32(out, RIG_RECORD_AUXTRACE);
	blob_u16(out, 0);
	blob_u16(out, sizeof(struct perf_event_header) + record->body.size);
	blob_u64(out, payload.size);
	blob_put(out, record->body.data + 8, record->body.size - 8);
	blob_put(out, payload.data, payload.size);
}

static struct capture *copy_header(const struct readback *file, const char *output)
{
	struct capture *capture = capture_create(output, CAPTURE_FILE);

	for (size_t i = 0; i < file->event_count; i++)
		capture_add_event(capture, &file->events[i]);
	capture_machine(capture, 1);
	return capture;
}

void simpleperf_rewrite(const char *input, const char *output, struct simpleperf_options options)
{
	struct readback *file = readback_open(input);
	struct capture *capture = copy_header(file, output);
	struct blob waiting = { 0 }, maps = { 0 }, data = { 0 }, feature = { 0 };
	struct rig_record record;

	while (readback_next_record(file, &record)) {
		bool is_map = record.type == PERF_RECORD_COMM || record.type == PERF_RECORD_MMAP2;

		if (record.type == RIG_RECORD_AUXTRACE) {
			flush(&waiting, &data, options.compressed);
			put_trace(&data, &record, options.compressed);
		} else if (record.type != RIG_RECORD_FINISHED_ROUND &&
			   record.type != RIG_RECORD_TIME_CONV) {
			blob_put(is_map && options.init_map ? &maps : &waiting,
				 file->file.data + record.offset,
				 sizeof(struct perf_event_header) + record.body.size);
		}
	}
	flush(&waiting, &data, options.compressed);
	flush(&maps, &feature, options.compressed);
	if (options.init_map)
		capture_feature(capture, SIMPLEPERF_FEATURE_INIT_MAP, feature.data, feature.size);
	capture_bytes(capture, data.data, data.size);
	capture_finish(capture);
	blob_free(&data);
	blob_free(&feature);
	readback_close(file);
}
