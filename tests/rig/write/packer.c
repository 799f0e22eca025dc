#include "tests/rig/write/packer.h"

#include "tests/rig/check/readback.h"

enum {
	MAX_BLOCK_SIZE = 1 << 17,
	SMALLEST_WINDOW_LOG = 10
};

static void put_frame_start(struct blob *frame, unsigned window_log)
{
	blob_u32(frame, 0xfd2fb528);
	blob_u8(frame, 0); /* no content size, checksum or dictionary */
	blob_u8(frame, (window_log - SMALLEST_WINDOW_LOG) << 3);
}

static struct rig_span take_up_to(struct rig_span *span, size_t size)
{
	return span_take(span, span->size < size ? span->size : size);
}

static void put_stored_blocks(struct blob *frame, struct rig_span bytes)
{
	while (bytes.size) {
		struct rig_span block = take_up_to(&bytes, MAX_BLOCK_SIZE);

		blob_u16(frame, block.size << 3);
		blob_u8(frame, block.size >> 13);
		blob_put(frame, block.data, block.size);
	}
}

static void put_piece(struct blob *out, uint32_t type, struct rig_span piece)
{
	struct blob body = { 0 };

	if (type == RIG_RECORD_COMPRESSED2)
		blob_u64(&body, piece.size);
	blob_put(&body, piece.data, piece.size);
	if (type == RIG_RECORD_COMPRESSED2)
		blob_align(&body, 8);
	blob_u32(out, type);
	blob_u16(out, 0);
	blob_u16(out, sizeof(struct perf_event_header) + body.size);
	blob_put(out, body.data, body.size);
	blob_free(&body);
}

void packer_put(struct packer *packer, struct blob *out, const void *records, size_t size)
{
	struct blob frame = { 0 };

	if (!packer->started)
		put_frame_start(&frame, packer->window_log ? packer->window_log : 20);
	packer->started = true;
	put_stored_blocks(&frame, (struct rig_span){ records, size });
	for (struct rig_span rest = { frame.data, frame.size }; rest.size;)
		put_piece(out, packer->type, take_up_to(&rest, packer->piece));
	blob_free(&frame);
}

static struct capture *copy_header(const struct readback *file, const char *output)
{
	/* Version, method, level, ratio, and the size of perf's buffer. */
	static const uint32_t compression[] = { 0, 1, 1, 1, 1 << 20 };
	struct capture *capture = capture_create(output, file->pipe ? CAPTURE_PIPE : CAPTURE_FILE);

	for (size_t i = 0; i < file->event_count; i++)
		capture_add_event(capture, &file->events[i]);
	for (unsigned number = 0; number < RIG_FEATURE_LIMIT; number++)
		if (file->features[number].data && number != RIG_FEATURE_AUXTRACE)
			capture_feature(capture, number, file->features[number].data,
					file->features[number].size);
	capture_feature(capture, RIG_FEATURE_COMPRESSED, compression, sizeof(compression));
	return capture;
}

void pack_recording(const char *input, const char *output, struct packer packer)
{
	struct readback *file = readback_open(input);
	struct capture *capture = copy_header(file, output);
	struct blob waiting = { 0 }, out = { 0 };
	struct rig_record record;

	while (readback_next_record(file, &record)) {
		const uint8_t *bytes = file->file.data + record.offset;
		size_t size = file->unread.data - bytes;

		if (record.type < RIG_RECORD_ATTR) {
			blob_put(&waiting, bytes, size);
		} else if (record.type != RIG_RECORD_ATTR && record.type != RIG_RECORD_FEATURE) {
			packer_put(&packer, &out, waiting.data, waiting.size);
			waiting.size = 0;
			blob_put(&out, bytes, size);
		}
	}
	packer_put(&packer, &out, waiting.data, waiting.size);
	capture_bytes(capture, out.data, out.size);
	capture_finish(capture);
	blob_free(&waiting);
	blob_free(&out);
	readback_close(file);
}
