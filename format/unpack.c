#include "format/unpack.h"

#include "format/decompressor.h"

enum {
	UNPACK_STEP = 128 << 10
};

int unpacker_feed(struct unpacker *unpacker, const struct record *outer)
{
	struct cursor body = record_body(outer);
	/* COMPRESSED2 gives a size because it is padded. */
	uint64_t size = outer->type == RECORD_COMPRESSED2 ? take64(&body) : body.left;

	unpacker->packed = (ZSTD_inBuffer){ take_bytes(&body, size), size, 0 };
	if (record_check(outer, &body))
		return -1;
	unpacker->outer = *outer;
	unpacker->drained = false;
	if (!unpacker->zstd)
		unpacker->zstd = zstd_stream_new();
	return unpacker->zstd ? 0 : -1;
}

static int unpack_more(struct unpacker *unpacker)
{
	struct buffer *plain = &unpacker->plain;
	ZSTD_outBuffer out = { .size = UNPACK_STEP };
	size_t result;

	if (unpacker->consumed) {
		plain->size -= unpacker->consumed;
		memmove(plain->bytes, plain->bytes + unpacker->consumed, plain->size);
		unpacker->consumed = 0;
	}
	out.dst = buffer_room(plain, UNPACK_STEP);
	result = ZSTD_decompressStream(unpacker->zstd, &out, &unpacker->packed);
	if (ZSTD_isError(result))
		return fail_at(unpacker->outer.file, unpacker->outer.offset,
			       "compressed record: %s", ZSTD_getErrorName(result));
	plain->size += out.pos;
	unpacker->drained = unpacker->packed.pos == unpacker->packed.size && out.pos < out.size;
	return 0;
}

static int take_record(struct unpacker *unpacker, struct record *record)
{
	const struct record *outer = &unpacker->outer;
	size_t left = unpacker->plain.size - unpacker->consumed;

	if (left < RECORD_HEADER_SIZE)
		return 0;
	*record = record_at(unpacker->plain.bytes + unpacker->consumed, outer->big_endian);
	record->file = outer->file;
	record->offset = outer->offset;
	if (record->size < RECORD_HEADER_SIZE)
		return fail_at(outer->file, outer->offset,
			       "a compressed record holds a record of %u bytes", record->size);
	if (record->size > left)
		return 0;
	unpacker->consumed += record->size;
	return 1;
}

int unpacker_next(struct unpacker *unpacker, struct record *record)
{
	int found;

	while (!(found = take_record(unpacker, record)) && unpacker->zstd && !unpacker->drained) {
		if (unpack_more(unpacker))
			return -1;
	}
	return found;
}

void unpacker_free(struct unpacker *unpacker)
{
	ZSTD_freeDStream(unpacker->zstd);
	buffer_free(&unpacker->plain);
	*unpacker = (struct unpacker){ 0 };
}
