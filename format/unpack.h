/* The records inside COMPRESSED and COMPRESSED2 records, which form one zstd stream. */
#ifndef FORMAT_UNPACK_H
#define FORMAT_UNPACK_H

#include <zstd.h>

#include "format/record.h"

/* All zeros is an empty one. */
struct unpacker {
	ZSTD_DStream *zstd;
	struct record outer; /* its bytes are borrowed until unpacker_next() gives 0 */
	ZSTD_inBuffer packed;
	bool drained;
	struct buffer plain;
	size_t consumed;
};

MUST_CHECK int unpacker_feed(struct unpacker *unpacker, const struct record *outer);

/* Gives 1 and a record that is valid until the next call, 0 when it needs feeding, or -1. */
MUST_CHECK int unpacker_next(struct unpacker *unpacker, struct record *record);

static inline bool unpacker_is_mid_record(const struct unpacker *unpacker)
{
	return unpacker->consumed < unpacker->plain.size;
}

void unpacker_free(struct unpacker *unpacker);

#endif
