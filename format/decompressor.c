#include "format/decompressor.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>

#include "base/alloc.h"
#include "format/limits.h"

struct decompressor {
	enum compression compression;
	bool is_mid_stream;
	ZSTD_DStream *zstd;
	z_stream gzip;
	lzma_stream xz;
};

/* One call of a library. */
struct step {
	const uint8_t *packed;
	uint8_t *plain;
	size_t packed_size, room;
	size_t taken, written;
	bool ends_stream;
};

enum compression compression_of(const uint8_t *start, size_t size)
{
	static const char *const magics[] = {
		[COMPRESSION_ZSTD] = "\050\265\057\375",
		[COMPRESSION_GZIP] = "\037\213",
		[COMPRESSION_XZ] = "\3757zXZ",
	};

	for (unsigned i = COMPRESSION_ZSTD; i < ARRAY_SIZE(magics); i++) {
		if (size >= strlen(magics[i]) && memcmp(start, magics[i], strlen(magics[i])) == 0)
			return i;
	}
	/* pzstd starts with a frame that only tells the size of the next. */
	if (size >= 4 &&
	    (load32(start, false) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
		return COMPRESSION_ZSTD;
	return COMPRESSION_NONE;
}

ZSTD_DStream *zstd_stream_new(void)
{
	ZSTD_DStream *stream = ZSTD_createDStream();

	if (stream)
		ZSTD_DCtx_setParameter(stream, ZSTD_d_windowLogMax, LIMIT_ZSTD_WINDOW_LOG);
	else
		error_set("out of memory");
	return stream;
}

static bool start_xz(lzma_stream *xz)
{
	return lzma_stream_decoder(xz, LIMIT_XZ_MEMORY, 0) == LZMA_OK;
}

static bool start(struct decompressor *decompressor)
{
	enum {
		GZIP_HEADER = 16
	};

	if (decompressor->compression == COMPRESSION_GZIP)
		return inflateInit2(&decompressor->gzip, GZIP_HEADER + MAX_WBITS) == Z_OK;
	if (decompressor->compression == COMPRESSION_XZ)
		return start_xz(&decompressor->xz);
	decompressor->zstd = zstd_stream_new();
	return decompressor->zstd;
}

struct decompressor *decompressor_new(enum compression compression)
{
	struct decompressor *decompressor = xzalloc(sizeof(*decompressor));

	decompressor->compression = compression;
	if (start(decompressor))
		return decompressor;
	error_set("out of memory");
	decompressor_free(decompressor);
	return NULL;
}

void decompressor_free(struct decompressor *decompressor)
{
	if (!decompressor)
		return;
	ZSTD_freeDStream(decompressor->zstd);
	inflateEnd(&decompressor->gzip);
	lzma_end(&decompressor->xz);
	free(decompressor);
}

/* The step_ functions return NULL, or the problem. */
static const char *step_zstd(struct decompressor *decompressor, struct step *step)
{
	ZSTD_inBuffer in = { step->packed, step->packed_size, 0 };
	ZSTD_outBuffer out = { step->plain, step->room, 0 };
	size_t result = ZSTD_decompressStream(decompressor->zstd, &out, &in);

	step->taken = in.pos;
	step->written = out.pos;
	step->ends_stream = !result;
	return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *step_gzip(struct decompressor *decompressor, struct step *step)
{
	z_stream *gzip = &decompressor->gzip;
	int status;

	gzip->next_in = step->packed;
	gzip->avail_in = (uInt)step->packed_size;
	gzip->next_out = step->plain;
	gzip->avail_out = (uInt)step->room;
	status = inflate(gzip, Z_NO_FLUSH);
	step->taken = step->packed_size - gzip->avail_in;
	step->written = step->room - gzip->avail_out;
	step->ends_stream = status == Z_STREAM_END;
	if (step->ends_stream)
		status = inflateReset(gzip);
	if (status == Z_OK || status == Z_BUF_ERROR)
		return NULL;
	return gzip->msg ? gzip->msg : zError(status);
}

static const char *step_xz(struct decompressor *decompressor, struct step *step)
{
	lzma_stream *xz = &decompressor->xz;
	lzma_ret status;

	xz->next_in = step->packed;
	xz->avail_in = step->packed_size;
	xz->next_out = step->plain;
	xz->avail_out = step->room;
	status = lzma_code(xz, LZMA_RUN);
	step->taken = step->packed_size - xz->avail_in;
	step->written = step->room - xz->avail_out;
	step->ends_stream = status == LZMA_STREAM_END;
	if (step->ends_stream)
		return start_xz(xz) ? NULL : "out of memory";
	if (status == LZMA_OK || status == LZMA_BUF_ERROR)
		return NULL;
	return status == LZMA_MEMLIMIT_ERROR ? "it needs more memory than the limit"
					     : "it is damaged";
}

/* gzip and xz allow zeros after a stream, as from a device that writes whole blocks. */
static bool skip_padding(const struct decompressor *decompressor, struct cursor *packed)
{
	size_t count = 0;

	if (decompressor->is_mid_stream || decompressor->compression == COMPRESSION_ZSTD)
		return false;
	while (count < packed->left && !packed->at[count])
		count++;
	take_bytes(packed, count);
	return count;
}

ssize_t decompressor_run(struct decompressor *decompressor, struct cursor *packed, uint8_t *plain,
			 size_t room, const char **problem)
{
	/* zlib counts in 32 bits. */
	struct step step = { .packed = packed->at,
			     .packed_size = min64(packed->left, UINT32_MAX),
			     .room = room };

	if (skip_padding(decompressor, packed))
		return 0;
	step.plain = plain;
	if (decompressor->compression == COMPRESSION_GZIP)
		*problem = step_gzip(decompressor, &step);
	else if (decompressor->compression == COMPRESSION_XZ)
		*problem = step_xz(decompressor, &step);
	else
		*problem = step_zstd(decompressor, &step);
	if (*problem)
		return -1;
	if (step.taken || step.written)
		decompressor->is_mid_stream = !step.ends_stream;
	take_bytes(packed, step.taken);
	return (ssize_t)step.written;
}

bool decompressor_is_mid_stream(const struct decompressor *decompressor)
{
	return decompressor->is_mid_stream;
}

/* Only the first stream counts: a signature may follow it. */
static bool unpack_all(struct decompressor *decompressor, struct cursor packed,
		       struct buffer *plain)
{
	const size_t step = 256 << 10;

	for (;;) {
		size_t left = packed.left;
		const char *problem;
		ssize_t count = decompressor_run(decompressor, &packed, buffer_room(plain, step),
						 step, &problem);

		if (count < 0 || (!count && packed.left == left))
			return false;
		plain->size += (size_t)count;
		if (plain->size > LIMIT_MODULE_BYTES)
			return false;
		if (!decompressor_is_mid_stream(decompressor))
			return true;
	}
}

bool decompress(const uint8_t *bytes, size_t size, struct buffer *plain)
{
	enum compression compression = compression_of(bytes, size);
	struct decompressor *decompressor =
		compression == COMPRESSION_NONE ? NULL : decompressor_new(compression);
	bool is_sound =
		decompressor && unpack_all(decompressor, cursor_over(bytes, size, false), plain);

	decompressor_free(decompressor);
	if (!is_sound)
		buffer_free(plain);
	return is_sound;
}
