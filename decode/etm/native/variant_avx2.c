/* The vector variant for x86-64. */
#include "decode/etm/native/lexer.h"

#ifdef __x86_64__

#include <immintrin.h>

#define VARIANT __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define VECTOR_BYTES 32

#include "decode/etm/native/vector.h"

typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef int8_t signed_vector8 __attribute__((vector_size(VECTOR_BYTES)));

struct window {
	vector8 low, high;
};

static inline VARIANT struct window load_window(const uint8_t *at)
{
	return (struct window){ load_vector(at), load_vector(at + 32) };
}

static inline VARIANT uint64_t top_bits(struct window window)
{
	return (uint32_t)_mm256_movemask_epi8((__m256i)window.low) |
	       (uint64_t)(uint32_t)_mm256_movemask_epi8((__m256i)window.high) << 32;
}

static inline VARIANT uint64_t bytes_equal(struct window window, uint8_t value)
{
	return top_bits(
		(struct window){ (vector8)(window.low == value), (vector8)(window.high == value) });
}

/* Only signed bytes can be compared, so the range is moved to the top of those. */
static inline VARIANT uint64_t bytes_within(struct window window, uint8_t first, uint8_t last)
{
	uint8_t shift = (uint8_t)(INT8_MAX - last);
	int8_t below = (int8_t)(INT8_MAX - (last - first) - 1);

	return top_bits(
		(struct window){ (vector8)((signed_vector8)(window.low + shift) > below),
				 (vector8)((signed_vector8)(window.high + shift) > below) });
}

static inline VARIANT bytes16 shuffle(bytes16 bytes, bytes16 indexes)
{
	return (bytes16)_mm_shuffle_epi8((__m128i)bytes, (__m128i)indexes);
}

static inline VARIANT bytes16 widen(bytes16 bytes)
{
	return (bytes16)_mm_cvtepu8_epi16((__m128i)bytes);
}

static inline VARIANT vector32 permute(vector32 values, vector32 indexes)
{
	return (vector32)_mm256_permutevar8x32_epi32((__m256i)values, (__m256i)indexes);
}

/* A byte whose top bit is set is not known yet. */
static inline VARIANT vector32 fill_in(vector32 values, vector32 earlier)
{
	return (vector32)_mm256_blendv_epi8((__m256i)values, (__m256i)earlier, (__m256i)values);
}

static inline VARIANT bool resolve_timestamps(uint32_t *list, size_t count)
{
	vector32 latest = (vector32){ 0 } + list[0], falls = { 0 };

	for (uint32_t *at = list + 1; at <= list + count; at += 8) {
		vector32 payloads = (vector32)load_vector(at);
		vector32 ends = ~payloads & 0x80808080, earlier, last;
		vector32 values = (payloads & 0x7f7f7f7f) | ~(ends ^ (ends - 1));

		values = fill_in(values, (vector32)_mm256_shuffle_epi32((__m256i)values, 0xa0));
		values = fill_in(values, (vector32)_mm256_shuffle_epi32((__m256i)values, 0x54));
		values = fill_in(values, permute(values, (vector32){ 0, 1, 2, 3, 3, 3, 3, 3 }));
		/* Taken before `latest` is filled in, so that no round waits for the last. */
		last = fill_in(permute(values, (vector32){ 0 } + 7), latest);
		values = fill_in(values, latest);
		earlier = (vector32)_mm256_blend_epi32(
			(__m256i)permute(values, (vector32){ 0, 0, 1, 2, 3, 4, 5, 6 }),
			(__m256i)latest, 1);
		falls |= values - earlier;
		latest = last;
		_mm256_storeu_si256((void *)at, (__m256i)values);
	}
	return !_mm256_movemask_ps((__m256)falls);
}

/* An index whose top bit is set gives 0. */
static inline VARIANT vector8 look_up(const uint8_t table[16], vector8 indexes)
{
	return (vector8)_mm256_shuffle_epi8(
		_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
		(__m256i)indexes);
}

static inline VARIANT vector8 look_up_header(const uint8_t table[64], vector8 bytes)
{
	vector8 values = { 0 };

#pragma GCC unroll 4
	for (uint8_t row = 0; row < 64; row += 16) {
		vector8 indexes = bytes ^ (uint8_t)(FIRST_ATOM_HEADER + row);

		values |= look_up(table + row, (vector8)_mm256_adds_epu8((__m256i)indexes,
									 _mm256_set1_epi8(0x70)));
	}
	return values;
}

static inline VARIANT vector8 power_of_2(vector8 bytes)
{
	static const uint8_t powers[16] = { 1, 2, 4, 8, 16, 32, 64, 128 };

	return look_up(powers, bytes);
}

static inline VARIANT uint32_t zero_bytes(vector8 bytes)
{
	return (uint32_t)_mm256_movemask_epi8((__m256i)(bytes == 0));
}

static inline VARIANT void store_positions(uint32_t *to, bytes16 bytes, uint32_t first)
{
	_mm256_storeu_si256((void *)to,
			    (__m256i)((vector32)_mm256_cvtepu8_epi32((__m128i)bytes) + first));
}

#include "decode/etm/native/lists_vector.h"
/* These use the lists. */
#include "decode/etm/native/lexer_vector.h"
#include "decode/etm/native/unpack_vector.h"

const struct variant avx2_variant = { lex_with_vectors, parse_addresses_avx2, unpack_with_vectors,
				      add_up_with_vectors };

#endif
