#include "decode/spe/layouts.h"

enum {
	HEADER_EXTENDED = 0x20 /* its low two bits are bits 4:3 of the next header's index */
};

/* FIELD_COUNT for a header that cannot be. */
static enum spe_field field_of(uint8_t header, unsigned index)
{
	if ((header & 0xf8) == SPE_HEADER_PC)
		return index <= FIELD_PREVIOUS_TARGET ? index : FIELD_UNKNOWN;
	if ((header & 0xf8) == SPE_HEADER_COUNTER) /* the latencies are in that order */
		return index <= 2 ? FIELD_LATENCY + index : FIELD_UNKNOWN;
	if (index > 7)
		return FIELD_COUNT;
	if ((header & 0xcf) == 0x42)
		return FIELD_EVENTS;
	if ((header & 0xfc) == 0x48)
		return FIELD_OPERATION;
	if (header == SPE_HEADER_TIMESTAMP)
		return FIELD_TIMESTAMP;
	if ((header & 0xcf) == 0x43)
		return FIELD_SOURCE;
	if ((header & 0xfe) == 0x64)
		return FIELD_CONTEXT_EL1 + (header & 1);
	return (header & 0xfe) == 0x66 ? FIELD_UNKNOWN : FIELD_COUNT;
}

static uint8_t take_header(struct spe_layout *layout, const uint8_t *bytes)
{
	if (layout->size < SPE_PATTERN_SIZE) {
		layout->is_header[layout->size] = 0xff;
		layout->headers[layout->size] = bytes[layout->size];
	}
	return bytes[layout->size++];
}

static enum spe_outcome take_payload(struct spe_layout *layout, uint8_t header, unsigned high_index,
				     size_t limit)
{
	static const uint8_t presence[FIELD_COUNT] = {
		[FIELD_PC] = SPE_HAS_PC,
		[FIELD_LATENCY] = SPE_HAS_LATENCY,
		[FIELD_ISSUE_LATENCY] = SPE_HAS_ISSUE_LATENCY,
		[FIELD_TRANSLATION_LATENCY] = SPE_HAS_TRANSLATION_LATENCY,
		[FIELD_SOURCE] = SPE_HAS_SOURCE,
		[FIELD_CONTEXT_EL1] = SPE_HAS_CONTEXT_EL1,
		[FIELD_CONTEXT_EL2] = SPE_HAS_CONTEXT_EL2,
	};
	enum spe_field field = field_of(header, high_index | (header & 7));
	unsigned size = 1U << (header >> 4 & 3);

	if (limit - layout->size < size)
		return SPE_CUT;
	if (field == FIELD_COUNT || (field == FIELD_PC && layout->has & SPE_HAS_PC))
		return SPE_BAD;
	if ((header & 0xf8) == SPE_HEADER_COUNTER)
		layout->counter_offsets[high_index | (header & 7)] = layout->size;
	layout->offsets[field] = layout->size;
	layout->masks[field] = UINT64_MAX >> (64 - 8 * size);
	layout->has |= presence[field];
	layout->size = (uint16_t)(layout->size + size);
	if (field == FIELD_OPERATION)
		layout->operation_class = header & 3;
	return field == FIELD_TIMESTAMP ? SPE_WHOLE : SPE_GOES_ON;
}

static enum spe_outcome take_packet(struct spe_layout *layout, const uint8_t *bytes, size_t limit)
{
	unsigned high_index = 0;
	uint8_t header;

	if (layout->size == limit)
		return SPE_CUT;
	header = take_header(layout, bytes);
	if ((header & 0xfc) == HEADER_EXTENDED) {
		if (layout->size == limit)
			return SPE_CUT;
		high_index = (header & 3U) << 3;
		header = take_header(layout, bytes);
	}
	if (header >= 0x40)
		return take_payload(layout, header, high_index, limit);
	if (header == SPE_HEADER_PADDING)
		return SPE_GOES_ON;
	return header == SPE_HEADER_END ? SPE_WHOLE : SPE_BAD;
}

enum spe_outcome spe_layout_parse(struct spe_layout *layout, const uint8_t *bytes, size_t size)
{
	bool is_bounded = size >= SPE_RECORD_MAX_SIZE;
	enum spe_outcome outcome;

	*layout = (struct spe_layout){ 0 };
	do {
		outcome = take_packet(layout, bytes, is_bounded ? SPE_RECORD_MAX_SIZE : size);
	} while (outcome == SPE_GOES_ON);
	if (outcome == SPE_WHOLE && layout->has & SPE_HAS_PC)
		return SPE_WHOLE;
	return outcome == SPE_CUT && !is_bounded ? SPE_CUT : SPE_BAD;
}

#include "base/alloc.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))

enum {
	HALF = SPE_PATTERN_SIZE / 2,
};

struct known_layouts *known_layouts_new(uint32_t events, uint32_t operations)
{
	struct known_layouts *known =
		xaligned_alloc(_Alignof(struct known_layouts), sizeof(*known));

	known->count = known->next = known->operation_at = 0;
	known->wanted_events = events;
	known->wanted_operations = operations;
	for (size_t i = 0; i < ARRAY_SIZE(known->guesses); i++)
		known->guesses[i] = known->items;
	return known;
}

void known_layouts_add(struct known_layouts *known, const struct spe_layout *layout)
{
	struct known_layout *added = &known->items[known->next];
	uint64_t mask = layout->masks[FIELD_OPERATION];

	if (layout->size > SPE_PATTERN_SIZE)
		return;
	added->layout = *layout;
	/* Of the detail's high four bits, it only matters whether any is set. */
	for (unsigned detail = 0; detail < 32; detail++) {
		uint8_t operation = operation_of(layout->operation_class, (uint8_t)(detail & mask));

		added->operations[detail] = operation;
		added->is_wanted[detail] = known->wanted_operations >> operation & 1;
	}
	for (unsigned detail = 32; detail < 256; detail += 16) {
		memcpy(&added->operations[detail], &added->operations[16], 16);
		memcpy(&added->is_wanted[detail], &added->is_wanted[16], 16);
	}
	known->next = (known->next + 1) % KNOWN_LAYOUTS;
	known->count += known->count < KNOWN_LAYOUTS;
	if (mask)
		known->operation_at = layout->offsets[FIELD_OPERATION] - 1U;
}

/* Whether a record has the layout's headers. A short test looks only at the first half. */
typedef bool layout_test(const struct spe_layout *layout, const uint8_t *bytes);

/* The compiler turns these into SSE2 or NEON where it can. */
typedef uint64_t words2 __attribute__((vector_size(16), may_alias));

INLINE words2 differences(const struct spe_layout *layout, const uint8_t *bytes, size_t at)
{
	words2 words;

	memcpy(&words, bytes + at, sizeof(words));
	return (words & *(const words2 *)(layout->is_header + at)) ^
	       *(const words2 *)(layout->headers + at);
}

INLINE bool half_fits(const struct spe_layout *layout, const uint8_t *bytes, size_t at)
{
	words2 all = differences(layout, bytes, at) | differences(layout, bytes, at + 16) |
		     differences(layout, bytes, at + 32) | differences(layout, bytes, at + 48);

	return !(all[0] | all[1]);
}

INLINE bool short_fits(const struct spe_layout *layout, const uint8_t *bytes)
{
	return half_fits(layout, bytes, 0);
}

INLINE bool fits(const struct spe_layout *layout, const uint8_t *bytes)
{
	return half_fits(layout, bytes, 0) &&
	       (layout->size <= HALF || half_fits(layout, bytes, HALF));
}

static __attribute__((cold)) const struct known_layout *
search(struct known_layouts *known, const uint8_t *bytes, const struct known_layout **guess)
{
	for (unsigned i = 0; *bytes > SPE_HEADER_END && i < known->count; i++) {
		if (fits(&known->items[i].layout, bytes))
			return *guess = &known->items[i];
	}
	return NULL;
}

/* It knows at least one. */
INLINE const struct known_layout *recognise(struct known_layouts *known, const uint8_t *bytes,
					    size_t operation_at, layout_test *test)
{
	/* A hash of three bytes: the shift drops the fourth. */
	uint64_t key = load32(bytes + operation_at, false) * (UINT32_C(0x9e3779) << 8);
	const struct known_layout **guess = &known->guesses[key >> (32 - GUESS_BITS)];

	return test(&(*guess)->layout, bytes) ? *guess : search(known, bytes, guess);
}

INLINE unsigned is_wanted(const struct known_layout *item, const uint8_t *bytes, uint32_t events)
{
	unsigned by_operation = item->is_wanted[bytes[item->layout.offsets[FIELD_OPERATION]]];

	return by_operation | !!(layout_payload(&item->layout, bytes, FIELD_EVENTS) & events);
}

/*
 * Goes on from the first record. Cores pad their records to one size, and stopping
 * at another size lets each record be checked without waiting for the one before.
 */
INLINE void scan(struct burst *burst, struct known_layouts *known, size_t limit, uint32_t events,
		 layout_test *test)
{
	const size_t size = burst->size, operation_at = known->operation_at;
	const uint8_t *at = burst->bytes + size;
	uint64_t wanted = burst->wanted << (BURST - 1);
	size_t count = 1;

	for (; count < limit; count++, at += size) {
		const struct known_layout *item = recognise(known, at, operation_at, test);

		if (!item || item->layout.size != (uint16_t)size)
			break;
		burst->layouts[count] = item;
		/* Bits enter at the top, as shifts by a constant are cheaper. */
		wanted = wanted >> 1 | (uint64_t)is_wanted(item, at, events) << (BURST - 1);
	}
	burst->count = count;
	burst->wanted = wanted >> (BURST - count);
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

INLINE AVX2 __m256i differences_avx2(const struct spe_layout *layout, const uint8_t *bytes,
				     size_t at)
{
	return (_mm256_loadu_si256((const __m256i *)(bytes + at)) &
		*(const __m256i *)(layout->is_header + at)) ^
	       *(const __m256i *)(layout->headers + at);
}

INLINE AVX2 bool short_fits_avx2(const struct spe_layout *layout, const uint8_t *bytes)
{
	__m256i all = differences_avx2(layout, bytes, 0) | differences_avx2(layout, bytes, 32);

	return _mm256_testz_si256(all, all);
}

static AVX2 void scan_avx2(struct burst *burst, struct known_layouts *known, size_t limit)
{
	scan(burst, known, limit, 0, short_fits_avx2);
}
#endif

bool known_layouts_scan(struct known_layouts *known, const uint8_t *bytes, size_t size,
			struct burst *burst)
{
	const struct known_layout *first;
	size_t limit;

	if (!known->count || size < LAYOUT_REACH)
		return false;
	first = recognise(known, bytes, known->operation_at, fits);
	if (!first)
		return false;
	burst->bytes = bytes;
	burst->size = first->layout.size;
	burst->layouts[0] = first;
	burst->wanted = is_wanted(first, bytes, known->wanted_events);
	limit = min64(BURST, (size - LAYOUT_REACH) / burst->size + 1);
	/* The usual case has a loop of its own. */
	if (known->wanted_events || burst->size > HALF)
		scan(burst, known, limit, known->wanted_events, fits);
#ifdef __x86_64__
	else if (__builtin_cpu_supports("avx2"))
		scan_avx2(burst, known, limit);
#endif
	else
		scan(burst, known, limit, 0, short_fits);
	return true;
}
