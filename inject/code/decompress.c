#include "inject/code/decompress.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>

#include "base/alloc.h"
#include "format/input.h"
#include "format/limits.h"

enum {
	STEP = 256 << 10
};

static bool unpack_gzip(const uint8_t *bytes, size_t size, struct buffer *plain)
{
	enum {
		GZIP_HEADER = 16
	};
	z_stream stream = { .next_in = bytes, .avail_in = (uInt)min64(size, UINT32_MAX) };
	int status = inflateInit2(&stream, GZIP_HEADER + MAX_WBITS);

	while (status == Z_OK && plain->size < LIMIT_MODULE_BYTES) {
		stream.next_out = buffer_room(plain, STEP);
		stream.avail_out = STEP;
		status = inflate(&stream, Z_NO_FLUSH);
		plain->size += STEP - stream.avail_out;
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

static bool unpack_xz(const uint8_t *bytes, size_t size, struct buffer *plain)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, LIMIT_MODULE_BYTES, 0);

	stream.next_in = bytes;
	stream.avail_in = size;
	while (status == LZMA_OK && plain->size < LIMIT_MODULE_BYTES) {
		stream.next_out = buffer_room(plain, STEP);
		stream.avail_out = STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		plain->size += STEP - stream.avail_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

static bool unpack_zstd(const uint8_t *bytes, size_t size, struct buffer *plain)
{
	ZSTD_DStream *stream = zstd_stream_new();
	ZSTD_inBuffer in = { bytes, size, 0 };
	size_t wanted = 1;

	while (stream && wanted && !ZSTD_isError(wanted) && plain->size < LIMIT_MODULE_BYTES) {
		ZSTD_outBuffer out = { buffer_room(plain, STEP), STEP, 0 };

		wanted = ZSTD_decompressStream(stream, &out, &in);
		plain->size += out.pos;
		if (in.pos == in.size && out.pos < out.size)
			break;
	}
	ZSTD_freeDStream(stream);
	return !wanted;
}

bool decompress(const uint8_t *bytes, size_t size, struct buffer *plain)
{
	static const struct {
		const char *magic;
		bool (*unpack)(const uint8_t *bytes, size_t size, struct buffer *plain);
	} formats[] = {
		{ "\x1f\x8b", unpack_gzip },
		{ "\xfd"
		  "7zXZ",
		  unpack_xz },
		{ "\x28\xb5\x2f\xfd", unpack_zstd },
	};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		size_t length = strlen(formats[i].magic);

		if (size >= length && memcmp(bytes, formats[i].magic, length) == 0 &&
		    formats[i].unpack(bytes, size, plain))
			return true;
	}
	buffer_free(plain);
	return false;
}
