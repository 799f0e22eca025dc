/* Unpacks a stream of zstd, gzip or xz, which may be several of them end to end. */
#ifndef FORMAT_DECOMPRESSOR_H
#define FORMAT_DECOMPRESSOR_H

#include <sys/types.h>
#include <zstd.h>

#include "base/bytes.h"

enum compression {
	COMPRESSION_NONE,
	COMPRESSION_ZSTD,
	COMPRESSION_GZIP,
	COMPRESSION_XZ
};

enum {
	COMPRESSION_MAGIC_SIZE = 6 /* of the longest */
};

enum compression compression_of(const uint8_t *start, size_t size);

struct decompressor;

/* NULL after an error. */
struct decompressor *decompressor_new(enum compression compression);
void decompressor_free(struct decompressor *decompressor);

/*
 * Takes bytes from `packed`, which may be empty, and returns how many it has written to `plain`.
 * After -1, `*problem` says what is wrong with them.
 */
ssize_t decompressor_run(struct decompressor *decompressor, struct cursor *packed, uint8_t *plain,
			 size_t room, const char **problem);

/* Whether the bytes so far stop short of the end of a stream. */
bool decompressor_is_mid_stream(const struct decompressor *decompressor);

/*
 * All at once, for a kernel module or MiniDebugInfo. False, leaving `plain` empty, unless the bytes
 * are a sound gzip, xz or zstd file.
 */
bool decompress(const uint8_t *bytes, size_t size, struct buffer *plain);

/* A decompression stream that refuses a window above the limit. */
ZSTD_DStream *zstd_stream_new(void);

#endif
