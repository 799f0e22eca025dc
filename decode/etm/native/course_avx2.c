/* Parses a course eight rounds at a time, one in each 32-bit lane of a vector. */
#include "decode/etm/native/course.h"
#include "decode/etm/native/headers_avx2.h"

#ifdef AVX2

enum {
	LANES = 8
};

typedef uint32_t lanes __attribute__((vector_size(4 * LANES)));
typedef int32_t signed_lanes __attribute__((vector_size(4 * LANES)));

/* A 64-bit word for each round, in the order that AVX2 finds easiest: 0 1 4 5, then 2 3 6 7. */
struct words {
	__m256i first, second;
};

static inline AVX2 lanes low_halves(struct words words)
{
	return (lanes)_mm256_shuffle_ps((__m256)words.first, (__m256)words.second, 0x88);
}

static inline AVX2 lanes high_halves(struct words words)
{
	return (lanes)_mm256_shuffle_ps((__m256)words.first, (__m256)words.second, 0xdd);
}

/* Each byte picks one from the same half of `from`, or gives 0 if its top bit is set. */
static inline AVX2 lanes pick(lanes from, lanes indexes)
{
	return (lanes)_mm256_shuffle_epi8((__m256i)from, (__m256i)indexes);
}

static inline AVX2 lanes look_up(const uint8_t table[16], lanes indexes)
{
	return pick((lanes)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
		    indexes);
}

/* Gives each round the value of the one before it. */
static inline AVX2 lanes preceding(lanes earlier, lanes these)
{
	__m256i middle = _mm256_permute2x128_si256((__m256i)earlier, (__m256i)these, 0x21);

	return (lanes)_mm256_alignr_epi8((__m256i)these, middle, 12);
}

/* The bytes around each header. */
struct windows {
	struct words heads; /* the seven before it, and itself */
	struct words payloads;
};

static inline AVX2 __m256i load_two(const uint8_t *bytes, const uint16_t *headers)
{
	return _mm256_loadu2_m128i((const void *)(bytes - 7 + headers[4]),
				   (const void *)(bytes - 7 + headers[0]));
}

static inline AVX2 struct windows load_windows(const uint8_t *bytes, const uint16_t *headers)
{
	__m256i a = load_two(bytes, headers), b = load_two(bytes, headers + 1);
	__m256i c = load_two(bytes, headers + 2), d = load_two(bytes, headers + 3);

	return (struct windows){ { _mm256_unpacklo_epi64(a, b), _mm256_unpacklo_epi64(c, d) },
				 { _mm256_unpackhi_epi64(a, b), _mm256_unpackhi_epi64(c, d) } };
}

/* Each makes the low half of an address, by replacing some bits of an earlier one. */
struct address_packets {
	lanes sizes; /* 0 for a packet of another kind */
	lanes replaced, bits;
	lanes sources; /* for pick(), the earlier one; negative if it is before this half */
};

static inline AVX2 struct address_packets parse_addresses(const struct windows *windows)
{
	static const uint8_t sizes[16] = { 1, 1, 1, [0x5] = 2, [0xa] = 5, [0xd] = 9 };
	static const uint8_t bytes_back[16] = { 0, 4, 8 };
	static const uint8_t widths[16] = { [2] = 9, [3] = 17, [5] = 32, [9] = 32 };
	const lanes top_bytes = { 0x03030303, 0x07070707, 0x0b0b0b0b, 0x0f0f0f0f,
				  0x03030303, 0x07070707, 0x0b0b0b0b, 0x0f0f0f0f };
	const lanes lanes_before = { 0xfffefdfc, 0x03020100, 0x07060504, 0x0b0a0908,
				     0xfffefdfc, 0x03020100, 0x07060504, 0x0b0a0908 };
	/* In all four bytes: an index if the header is 0x90 to 0x9f, else negative. */
	lanes forms = (lanes)_mm256_adds_epu8(
		(__m256i)(pick(high_halves(windows->heads), top_bytes) ^ 0x90909090),
		_mm256_set1_epi8(0x70));
	lanes payload = low_halves(windows->payloads), size = look_up(sizes, forms) & 0xff;
	lanes as_short = (payload & 0x7f) << 2 | (payload & 0xff00) << 1;
	__m256i as_long = _mm256_blend_epi16((__m256i)as_short, (__m256i)payload, 0xaa);
	lanes bits = (lanes)_mm256_blendv_epi8(as_long, (__m256i)as_short, (__m256i)(size == 2));
	lanes replaced;

	size += (lanes)(size == 2) & payload >> 7 & 1;
	replaced = ~(lanes)_mm256_sllv_epi32(_mm256_set1_epi8(-1), (__m256i)look_up(widths, size));
	return (struct address_packets){
		size, replaced, bits & replaced,
		(lanes)_mm256_sub_epi8((__m256i)lanes_before, (__m256i)look_up(bytes_back, forms))
	};
}

/* Merges each packet with its source, which halves the steps to an address before this half. */
static inline AVX2 void merge_sources(struct address_packets *packets)
{
	lanes sources = packets->sources;

	packets->bits |= pick(packets->bits, sources) & ~packets->replaced;
	packets->replaced |= pick(packets->replaced, sources);
	packets->sources =
		(lanes)_mm256_min_epi8((__m256i)sources, (__m256i)pick(sources, sources));
}

static inline AVX2 lanes apply(const struct address_packets *packets, __m256i earlier)
{
	return packets->bits |
	       (pick((lanes)earlier, packets->sources & 0x0f0f0f0f) & ~packets->replaced);
}

static inline AVX2 lanes resolve_addresses(struct address_packets packets, lanes earlier)
{
	lanes first_half;

	merge_sources(&packets);
	merge_sources(&packets);
	first_half =
		apply(&packets, _mm256_permute2x128_si256((__m256i)earlier, (__m256i)earlier, 1));
	return apply(&packets,
		     _mm256_permute2x128_si256((__m256i)earlier, (__m256i)first_half, 0x21));
}

static inline AVX2 __m256i clear_low_bits(__m256i words, __m256i counts)
{
	return _mm256_sllv_epi64(_mm256_srlv_epi64(words, counts), counts);
}

static inline AVX2 struct words atom_packets_of(struct words heads, lanes counts)
{
	/* A shift by 64 or more gives 0. */
	__m256i spare_bits =
		(__m256i)((64 - 8 * counts) | (lanes)((signed_lanes)counts > PATH_MAX_PACKETS));
	__m256i zero = _mm256_setzero_si256();

	return (struct words){ clear_low_bits(_mm256_slli_epi64(heads.first, 8),
					      _mm256_unpacklo_epi32(spare_bits, zero)),
			       clear_low_bits(_mm256_slli_epi64(heads.second, 8),
					      _mm256_unpackhi_epi32(spare_bits, zero)) };
}

/* As path_home(), but in bytes. */
static inline AVX2 lanes homes_of(struct words packets, lanes places, unsigned bits)
{
	lanes mixed = high_halves(packets) * PATH_HASH_INNER + low_halves(packets) + places;

	return (mixed * PATH_HASH_OUTER >> (32 - bits)) * (uint32_t)sizeof(struct path_slot);
}

static inline AVX2 void store_lanes(uint32_t *to, lanes values)
{
	_mm256_storeu_si256((void *)to, (__m256i)values);
}

static inline AVX2 void store_words(uint64_t *to, struct words words)
{
	_mm256_storeu2_m128i((void *)(to + 4), (void *)to, words.first);
	_mm256_storeu2_m128i((void *)(to + 6), (void *)(to + 2), words.second);
}

/* What stays the same, and the results for the last eight rounds. */
struct parser {
	const uint8_t *bytes;
	uint32_t base_low, base_high, code_places, origin;
	unsigned slot_bits;
	lanes addresses, places, ends;
};

/* Returns a bit for each of the rounds that ends the course. */
static inline AVX2 unsigned parse_rounds(struct parser *parser, const uint16_t *headers,
					 struct course *course, size_t first)
{
	struct windows windows = load_windows(parser->bytes, headers);
	struct address_packets packets = parse_addresses(&windows);
	lanes positions = (lanes)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)headers));
	lanes ends = positions + packets.sizes;
	lanes addresses = resolve_addresses(packets, parser->addresses);
	lanes offsets = addresses - parser->base_low, places = offsets / 4 + parser->origin;
	struct words atoms =
		atom_packets_of(windows.heads, positions - preceding(parser->ends, ends));
	signed_lanes unfit =
		(packets.sizes == 0) | ((offsets >> 2 | offsets << 30) >= parser->code_places) |
		((packets.sizes == 9) & (high_halves(windows.payloads) != parser->base_high));

	store_words(course->packets + first, atoms);
	store_lanes(course->homes + first,
		    homes_of(atoms, preceding(parser->places, places), parser->slot_bits));
	store_lanes(course->places + first + 1, places);
	store_lanes(course->starts + first + 1, ends);
	parser->addresses = addresses;
	parser->places = places;
	parser->ends = ends;
	return (unsigned)_mm256_movemask_ps((__m256)unfit);
}

static inline void prefetch_homes(const struct path_slot *slots, const uint32_t *homes)
{
#pragma GCC unroll 8
	for (size_t lane = 0; lane < LANES; lane++)
		__builtin_prefetch(slot_at_home(slots, homes[lane]));
}

/* Only an exact match can use an older address, so one from afar just has to be no instruction's.
 */
static uint32_t low_half(const struct lap *lap, uint64_t address)
{
	return (uint32_t)((address ^ lap->base) >> 32 ? lap->base + 1 : address);
}

static AVX2 void parse_course(struct course *course, const struct lap *lap)
{
	const struct path_slot *slots = course->paths->slots;
	uint16_t headers[COURSE_ROOM];
	size_t count = list_headers(headers, lap->at, (size_t)(lap->limit - lap->at));
	struct parser parser = {
		.bytes = lap->at,
		.base_low = (uint32_t)lap->base,
		.base_high = (uint32_t)(lap->base >> 32),
		.code_places = lap->span->size / 4,
		.origin = course->origin,
		.slot_bits = course->paths->bits,
		.addresses = { 0, 0, 0, 0, 0, low_half(lap, lap->addresses[0]),
			       low_half(lap, lap->addresses[1]), (uint32_t)lap->addresses[2] },
		.places = { 0, 0, 0, 0, 0, 0, 0, course->places[0] },
	};

	course->starts[0] = 0;
	for (size_t first = 0; first < count; first += LANES) {
		unsigned stops = parse_rounds(&parser, headers + first, course, first);

		/* A step behind, so that it does not wait for the hashes. */
		if (first)
			prefetch_homes(slots, course->homes + first - LANES);
		if (stops && first + (size_t)__builtin_ctz(stops) < count) {
			count = first + (size_t)__builtin_ctz(stops);
			break;
		}
	}
	course->count = count;
}

/* Lanes hold 32 bits, so the span and the latest address must agree on the others. */
static bool has_one_high_half(const struct lap *lap)
{
	return !(((lap->base + lap->span->size - 1) ^ lap->base) >> 32) &&
	       !((lap->addresses[2] ^ lap->base) >> 32);
}

bool course_parse_with_avx2(struct course *course, const struct lap *lap)
{
	if (!has_avx2() || !has_one_high_half(lap))
		return false;
	parse_course(course, lap);
	return true;
}

#else

bool course_parse_with_avx2(struct course *course, const struct lap *lap)
{
	(void)course;
	(void)lap;
	return false;
}

#endif
