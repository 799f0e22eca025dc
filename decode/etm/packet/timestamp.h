/*
 * Timestamps below 2^56, spread seven bits to a byte as their packets have them. That keeps their
 * order, and makes a packet quick to apply.
 */
#ifndef DECODE_ETM_PACKET_TIMESTAMP_H
#define DECODE_ETM_PACKET_TIMESTAMP_H

#include "base/bytes.h"

#define TIMESTAMP_SPREAD_LIMIT BIT64(56)

static inline uint64_t timestamp_spread(uint64_t timestamp)
{
	timestamp = (timestamp & 0x0fffffff) | timestamp >> 28 << 32;
	timestamp = (timestamp & UINT64_C(0x00003fff00003fff)) |
		    (timestamp & UINT64_C(0x0fffc0000fffc000)) << 2;
	return (timestamp & UINT64_C(0x007f007f007f007f)) |
	       (timestamp & UINT64_C(0x3f803f803f803f80)) << 1;
}

static inline uint64_t timestamp_gather(uint64_t spread)
{
	spread = (spread & UINT64_C(0x007f007f007f007f)) |
		 (spread >> 1 & UINT64_C(0x3f803f803f803f80));
	spread = (spread & UINT64_C(0x00003fff00003fff)) |
		 (spread >> 2 & UINT64_C(0x0fffc0000fffc000));
	return (spread & 0x0fffffff) | spread >> 32 << 28;
}

/* For a packet with at most eight bytes of timestamp. It reads nine. */
static inline uint64_t timestamp_apply(uint64_t spread, const uint8_t *packet)
{
	const uint64_t continuation_bits = UINT64_C(0x8080808080808080);
	uint64_t payload = load_word(packet + 1), ends = ~payload & continuation_bits;
	uint64_t replaced = ends ^ (ends - 1);

	return (spread & ~replaced) | (payload & replaced & ~continuation_bits);
}

#endif
