/* Parses plain addresses eight at a time, with the halves of each in the lanes of two vectors. */
#include "decode/etm/native/lexer.h"

#ifdef __x86_64__

#include <immintrin.h>

#define VARIANT __attribute__((target("avx2")))

typedef uint32_t lanes __attribute__((vector_size(32)));

struct halves {
	lanes low, high;
};

/* Each packet makes its address by replacing some bits of an earlier one. */
struct packets {
	struct halves replaced, bits;
	lanes sources; /* for pick(), the earlier one; negative if it is before these four */
};

/* Each byte picks one from the same four lanes of `from`, or gives 0 if its top bit is set. */
static inline VARIANT lanes pick(lanes from, lanes indexes)
{
	return (lanes)_mm256_shuffle_epi8((__m256i)from, (__m256i)indexes);
}

static inline VARIANT lanes look_up(const uint8_t table[16], lanes indexes)
{
	return pick((lanes)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
		    indexes);
}

/* A packet in each half: its payload in two lanes, then its header in each byte of the third. */
static inline VARIANT __m256i load_two(const uint8_t *bytes, const uint16_t *offsets)
{
	const lanes order = { 0x04030201, 0x08070605, 0, 0, 0x04030201, 0x08070605, 0, 0 };

	return (__m256i)pick((lanes)_mm256_loadu2_m128i((const void *)(bytes + offsets[4]),
							(const void *)(bytes + offsets[0])),
			     order);
}

static inline VARIANT struct packets parse(struct halves payloads, lanes headers)
{
	/* By the header's low four bits. */
	static const uint8_t bytes_back[16] = { 0, 4, 8 };
	static const uint8_t longs[16] = { [HEADER_ADDRESS_32 & 15] = 0xff,
					   [HEADER_ADDRESS_64 & 15] = 0xff };
	const lanes lanes_before = { 0xfffefdfc, 0x03020100, 0x07060504, 0x0b0a0908,
				     0xfffefdfc, 0x03020100, 0x07060504, 0x0b0a0908 };
	lanes forms = headers & 0x0f0f0f0f, is_long = look_up(longs, forms);
	lanes is_short = (lanes)(headers == HEADER_ADDRESS_SHORT * 0x01010101U);
	lanes is_whole = (lanes)(headers == HEADER_ADDRESS_64 * 0x01010101U);
	lanes has_second = (lanes)_mm256_srai_epi32((__m256i)(payloads.low << 24), 31);
	lanes replaced = is_long | (is_short & (has_second | 0x1ff) & 0x1ffff);
	lanes as_short = (payloads.low & 0x7f) << 2 | (payloads.low & 0xff00) << 1;
	lanes bits = (lanes)_mm256_blendv_epi8((__m256i)as_short, (__m256i)payloads.low,
					       (__m256i)(is_long << 16));

	return (struct packets){
		{ replaced, is_whole },
		{ bits & replaced, payloads.high & is_whole },
		(lanes)_mm256_sub_epi8((__m256i)lanes_before, (__m256i)look_up(bytes_back, forms)),
	};
}

static inline VARIANT struct packets load_packets(const uint8_t *bytes, const uint16_t *offsets)
{
	__m256i a = load_two(bytes, offsets), b = load_two(bytes, offsets + 1);
	__m256i c = load_two(bytes, offsets + 2), d = load_two(bytes, offsets + 3);
	__m256i first = _mm256_unpacklo_epi32(a, b), second = _mm256_unpacklo_epi32(c, d);

	return parse((struct halves){ (lanes)_mm256_unpacklo_epi64(first, second),
				      (lanes)_mm256_unpackhi_epi64(first, second) },
		     (lanes)_mm256_unpacklo_epi64(_mm256_unpackhi_epi32(a, b),
						  _mm256_unpackhi_epi32(c, d)));
}

static inline VARIANT struct halves apply(const struct packets *packets, struct halves earlier,
					  lanes sources)
{
	return (struct halves){
		packets->bits.low | (pick(earlier.low, sources) & ~packets->replaced.low),
		packets->bits.high | (pick(earlier.high, sources) & ~packets->replaced.high),
	};
}

/* Merges each packet with its source, which halves the steps to an address before these four. */
static inline VARIANT void merge_sources(struct packets *packets)
{
	lanes sources = packets->sources;

	packets->bits = apply(packets, packets->bits, sources);
	packets->replaced.low |= pick(packets->replaced.low, sources);
	packets->replaced.high |= pick(packets->replaced.high, sources);
	packets->sources =
		(lanes)_mm256_min_epi8((__m256i)sources, (__m256i)pick(sources, sources));
}

/* The last four of `a`, then the first four of `b`. */
static inline VARIANT struct halves middle(struct halves a, struct halves b)
{
	return (struct halves){
		(lanes)_mm256_permute2x128_si256((__m256i)a.low, (__m256i)b.low, 0x21),
		(lanes)_mm256_permute2x128_si256((__m256i)a.high, (__m256i)b.high, 0x21),
	};
}

static inline VARIANT struct halves resolve(struct packets packets, struct halves earlier)
{
	lanes sources;

	merge_sources(&packets);
	merge_sources(&packets);
	sources = packets.sources & 0x0f0f0f0f;
	return apply(&packets, middle(earlier, apply(&packets, middle(earlier, earlier), sources)),
		     sources);
}

VARIANT void parse_addresses_avx2(struct scan *scan)
{
	const uint8_t *bytes = scan->bytes;
	const size_t count = scan->address_count;
	struct halves latest = { { 0 }, { 0 } };

	for (size_t i = 0; i < ADDRESS_HISTORY; i++) {
		latest.low[8 - ADDRESS_HISTORY + i] = (uint32_t)scan->addresses[i];
		latest.high[8 - ADDRESS_HISTORY + i] = (uint32_t)(scan->addresses[i] >> 32);
	}
	memset(scan->address_offsets + count, 0, 8 * sizeof(*scan->address_offsets));
	for (size_t first = 0; first < count; first += 8) {
		uint64_t *to = scan->addresses + ADDRESS_HISTORY + first;

		latest = resolve(load_packets(bytes, scan->address_offsets + first), latest);
		_mm256_storeu2_m128i(
			(void *)(to + 4), (void *)to,
			_mm256_unpacklo_epi32((__m256i)latest.low, (__m256i)latest.high));
		_mm256_storeu2_m128i(
			(void *)(to + 6), (void *)(to + 2),
			_mm256_unpackhi_epi32((__m256i)latest.low, (__m256i)latest.high));
	}
}

#endif
