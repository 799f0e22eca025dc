/* The vector lexer for x86-64. */
#include "decode/etm/native/lexer.h"

#ifdef __x86_64__

#include <immintrin.h>

#define KERNEL __attribute__((target("avx2,bmi,bmi2,popcnt")))

typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef uint8_t bytes32 __attribute__((vector_size(32)));
typedef int8_t signed_bytes32 __attribute__((vector_size(32)));
typedef uint32_t lanes __attribute__((vector_size(32)));

struct window {
	bytes32 low, high;
};

static inline KERNEL struct window load_window(const uint8_t *at)
{
	return (struct window){ (bytes32)_mm256_loadu_si256((const void *)at),
				(bytes32)_mm256_loadu_si256((const void *)(at + 32)) };
}

static inline KERNEL uint64_t top_bits(struct window window)
{
	return (uint32_t)_mm256_movemask_epi8((__m256i)window.low) |
	       (uint64_t)(uint32_t)_mm256_movemask_epi8((__m256i)window.high) << 32;
}

static inline KERNEL uint64_t bytes_equal(struct window window, uint8_t value)
{
	return top_bits(
		(struct window){ (bytes32)(window.low == value), (bytes32)(window.high == value) });
}

/* Only signed bytes can be compared, so the range is moved to the top of those. */
static inline KERNEL uint64_t bytes_within(struct window window, uint8_t first, uint8_t last)
{
	uint8_t shift = (uint8_t)(INT8_MAX - last);
	int8_t below = (int8_t)(INT8_MAX - (last - first) - 1);

	return top_bits((struct window){ (bytes32)((signed_bytes32)(window.low + shift) > below),
					 (bytes32)((signed_bytes32)(window.high + shift) > below) });
}

static inline KERNEL bytes16 shuffle(bytes16 bytes, bytes16 indexes)
{
	return (bytes16)_mm_shuffle_epi8((__m128i)bytes, (__m128i)indexes);
}

static inline KERNEL bytes16 widen(bytes16 bytes)
{
	return (bytes16)_mm_cvtepu8_epi16((__m128i)bytes);
}

static inline KERNEL lanes permute(lanes values, lanes indexes)
{
	return (lanes)_mm256_permutevar8x32_epi32((__m256i)values, (__m256i)indexes);
}

/* A byte whose top bit is set is not known yet. */
static inline KERNEL lanes fill_in(lanes values, lanes earlier)
{
	return (lanes)_mm256_blendv_epi8((__m256i)values, (__m256i)earlier, (__m256i)values);
}

static inline KERNEL bool resolve_timestamps(uint32_t *list, size_t count)
{
	lanes latest = (lanes){ 0 } + list[0], falls = { 0 };

	for (uint32_t *at = list + 1; at <= list + count; at += 8) {
		lanes payloads = (lanes)_mm256_loadu_si256((const void *)at);
		lanes ends = ~payloads & 0x80808080, earlier;
		lanes values = (payloads & 0x7f7f7f7f) | ~(ends ^ (ends - 1));

		values = fill_in(values, (lanes)_mm256_shuffle_epi32((__m256i)values, 0xa0));
		values = fill_in(values, (lanes)_mm256_shuffle_epi32((__m256i)values, 0x54));
		values = fill_in(values, permute(values, (lanes){ 0, 1, 2, 3, 3, 3, 3, 3 }));
		values = fill_in(values, latest);
		earlier = (lanes)_mm256_blend_epi32(
			(__m256i)permute(values, (lanes){ 0, 0, 1, 2, 3, 4, 5, 6 }),
			(__m256i)latest, 1);
		falls |= values - earlier;
		latest = permute(values, (lanes){ 0 } + 7);
		_mm256_storeu_si256((void *)at, (__m256i)values);
	}
	return !_mm256_movemask_ps((__m256)falls);
}

#include "decode/etm/native/lexer_vector.h"

KERNEL bool lex_avx2(struct batch *batch)
{
	return lex_with_vectors(batch);
}

#endif
