#include "decode/etm/native/headers_avx2.h"

#include "base/byte_table.h"

#ifdef AVX2

/* Of the 64 bytes in a mask; the rest leaves room for the last header's payload. */
enum {
	CHUNK_BYTES = 56
};

/* A bit for each byte. The last three say what it would be if it were a header. */
struct byte_masks {
	uint64_t top_bits, atoms;
	uint64_t shorts, longs_32, longs_64;
};

static inline AVX2 uint64_t mask_of(__m256i low, __m256i high)
{
	return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high)
							     << 32;
}

static inline AVX2 uint64_t mask_of_value(__m256i low, __m256i high, uint8_t value)
{
	__m256i values = _mm256_set1_epi8((char)value);

	return mask_of(_mm256_cmpeq_epi8(low, values), _mm256_cmpeq_epi8(high, values));
}

static inline AVX2 struct byte_masks classify(const uint8_t *at)
{
	__m256i low = _mm256_loadu_si256((const void *)at);
	__m256i high = _mm256_loadu_si256((const void *)(at + 32));
	uint64_t top_bits = mask_of(low, high);

	return (struct byte_masks){
		top_bits,
		top_bits & mask_of(_mm256_add_epi8(low, low), _mm256_add_epi8(high, high)),
		mask_of_value(low, high, 0x95),
		mask_of_value(low, high, 0x9a),
		mask_of_value(low, high, 0x9d),
	};
}

static inline AVX2 uint64_t payloads_of(const struct byte_masks *masks, uint64_t headers)
{
	uint64_t shorts = masks->shorts & headers, longs_64 = masks->longs_64 & headers;
	uint64_t longs = (masks->longs_32 & headers) | longs_64 | longs_64 << 4;

	longs |= longs << 1;
	return (longs | longs << 2 | shorts | (shorts << 1 & masks->top_bits)) << 1;
}

/*
 * A payload byte can look like a header. So take all that do for headers, strike out those in
 * payloads, and repeat until nothing changes. Each pass settles at least the first that was wrong.
 */
static inline AVX2 uint64_t find_payloads(const struct byte_masks *masks, uint64_t carried)
{
	uint64_t candidates =
		_bzhi_u64(masks->shorts | masks->longs_32 | masks->longs_64, CHUNK_BYTES) &
		~carried;
	uint64_t payloads = payloads_of(masks, candidates), headers;

	do {
		headers = candidates & ~payloads;
		payloads = payloads_of(masks, headers);
	} while (headers != (candidates & ~payloads));
	return payloads | carried;
}

#define LIST_BIT(byte, bit) \
	((uint64_t)((byte) >> (bit)&1) * (bit) << 8 * __builtin_popcount((byte) % (1 << (bit))))
#define LIST_BITS(byte)                                                                  \
	(LIST_BIT(byte, 1) | LIST_BIT(byte, 2) | LIST_BIT(byte, 3) | LIST_BIT(byte, 4) | \
	 LIST_BIT(byte, 5) | LIST_BIT(byte, 6) | LIST_BIT(byte, 7))

/* Appends `first` plus the number of each bit that is set. It writes up to eight too many. */
static inline AVX2 uint16_t *list_bits(uint16_t *list, uint64_t mask, size_t first)
{
	static const uint64_t lists[256] = { EVERY_BYTE(LIST_BITS) };
	__m128i firsts = _mm_set1_epi16((short)first);

#pragma GCC unroll 8
	for (unsigned shift = 0; shift < CHUNK_BYTES; shift += 8) {
		uint8_t byte = (uint8_t)(mask >> shift);
		__m128i numbers = _mm_cvtepu8_epi16(_mm_loadl_epi64((const void *)&lists[byte]));

		_mm_storeu_si128((void *)list, _mm_add_epi16(numbers, firsts));
		list += __builtin_popcountll(byte);
		firsts = _mm_add_epi16(firsts, _mm_set1_epi16(8));
	}
	return list;
}

AVX2 size_t list_headers(uint16_t *list, const uint8_t *bytes, size_t size)
{
	uint64_t payloads = 0;
	uint16_t *end = list;

	for (size_t done = 0; done < size; done += CHUNK_BYTES) {
		struct byte_masks masks = classify(bytes + done);
		size_t length = size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
		uint64_t headers;

		payloads = find_payloads(&masks, payloads >> CHUNK_BYTES);
		headers = _bzhi_u64(~(payloads | masks.atoms), (unsigned)length);
		end = list_bits(end, headers, done);
		/* Most packets that end a course are below 0x80; the caller finds the others. */
		if (!headers || headers & ~masks.top_bits)
			break;
	}
	_mm_storeu_si128((void *)end, _mm_setzero_si128());
	return (size_t)(end - list);
}

#endif
