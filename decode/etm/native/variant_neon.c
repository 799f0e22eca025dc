/* The vector variant for arm64. */
#include "decode/etm/native/lexer.h"

#ifdef __AARCH64EL__

#include <arm_neon.h>

#define VARIANT
#define VECTOR_BYTES 16

#include "decode/etm/native/vector.h"

typedef uint8x16_t bytes16;

/* Byte N lies in part N % 4, which makes it cheap to gather a bit of each in order. */
struct window {
	uint8x16x4_t parts;
};

static inline struct window load_window(const uint8_t *at)
{
	return (struct window){ vld4q_u8(at) };
}

static inline uint64_t gather_top_bits(bytes16 a, bytes16 b, bytes16 c, bytes16 d)
{
	bytes16 fours = vsriq_n_u8(vsriq_n_u8(d, c, 1), vsriq_n_u8(b, a, 1), 2);
	uint16x8_t twice = vreinterpretq_u16_u8(vsriq_n_u8(fours, fours, 4));

	return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(twice, 4)), 0);
}

static inline uint64_t top_bits(struct window window)
{
	const bytes16 *parts = window.parts.val;

	return gather_top_bits(parts[0], parts[1], parts[2], parts[3]);
}

static inline uint64_t bytes_equal(struct window window, uint8_t value)
{
	const bytes16 *parts = window.parts.val, values = vdupq_n_u8(value);

	return gather_top_bits(vceqq_u8(parts[0], values), vceqq_u8(parts[1], values),
			       vceqq_u8(parts[2], values), vceqq_u8(parts[3], values));
}

static inline bytes16 within(bytes16 bytes, uint8_t first, uint8_t last)
{
	if (last == UINT8_MAX)
		return vcgeq_u8(bytes, vdupq_n_u8(first));
	return vcleq_u8(vsubq_u8(bytes, vdupq_n_u8(first)), vdupq_n_u8((uint8_t)(last - first)));
}

static inline uint64_t bytes_within(struct window window, uint8_t first, uint8_t last)
{
	const bytes16 *parts = window.parts.val;

	return gather_top_bits(within(parts[0], first, last), within(parts[1], first, last),
			       within(parts[2], first, last), within(parts[3], first, last));
}

static inline bytes16 shuffle(bytes16 bytes, bytes16 indexes)
{
	return vqtbl1q_u8(bytes, indexes);
}

static inline bytes16 widen(bytes16 bytes)
{
	return vreinterpretq_u8_u16(vmovl_u8(vget_low_u8(bytes)));
}

static inline bool resolve_timestamps(uint32_t *list, size_t count)
{
	const uint32x4_t zero = vdupq_n_u32(0), tops = vdupq_n_u32(0x80808080);
	uint32x4_t latest = vdupq_n_u32(list[0]), falls = zero;

	for (uint32_t *at = list + 1; at <= list + count; at += 4) {
		uint32x4_t payloads = vld1q_u32(at), ends = vbicq_u32(tops, payloads);
		uint32x4_t known = veorq_u32(ends, vsubq_u32(ends, vdupq_n_u32(1)));
		uint32x4_t values = vbicq_u32(payloads, tops);

		values = vbslq_u32(known, values, vextq_u32(zero, values, 3));
		known = vorrq_u32(known, vextq_u32(zero, known, 3));
		values = vbslq_u32(known, values, vextq_u32(zero, values, 2));
		known = vorrq_u32(known, vextq_u32(zero, known, 2));
		values = vbslq_u32(known, values, latest);
		falls = vorrq_u32(falls, vcltq_u32(values, vextq_u32(latest, values, 3)));
		latest = vdupq_laneq_u32(values, 3);
		vst1q_u32(at, values);
	}
	return !vmaxvq_u32(falls);
}

static inline vector8 look_up_header(const uint8_t table[64], vector8 bytes)
{
	return vqtbl4q_u8(vld1q_u8_x4(table), bytes ^ FIRST_ATOM_HEADER);
}

static inline vector8 power_of_2(vector8 bytes)
{
	return vshlq_u8(vdupq_n_u8(1), vreinterpretq_s8_u8(bytes));
}

static inline uint32_t zero_bytes(vector8 bytes)
{
	const bytes16 weights = { 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128 };
	bytes16 bits = vandq_u8(vceqzq_u8(bytes), weights);

	return vaddv_u8(vget_low_u8(bits)) | (uint32_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

static inline void store_positions(uint32_t *to, bytes16 bytes, uint32_t first)
{
	uint16x8_t halves = vmovl_u8(vget_low_u8(bytes));

	vst1q_u32(to, vaddw_u16(vdupq_n_u32(first), vget_low_u16(halves)));
	vst1q_u32(to + 4, vaddw_high_u16(vdupq_n_u32(first), halves));
}

#include "decode/etm/native/lists_vector.h"
/* These use the lists. */
#include "decode/etm/native/lexer_vector.h"
#include "decode/etm/native/unpack_vector.h"

const struct variant neon_variant = { lex_with_vectors, parse_addresses_portably,
				      unpack_with_vectors, add_up_with_vectors };

#endif
