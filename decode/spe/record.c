#include "decode/spe/record.h"

#include "base/alloc.h"
#include "base/bytes.h"
#include "decode/spe/layout.h"

#define ADDRESS_BITS ((UINT64_C(1) << 56) - 1)

enum {
	KNOWN_LAYOUTS = 16,
	GUESS_BITS = 10,
	HALF = SPE_PATTERN_SIZE / 2,
	BURST = 64, /* records; a word has a bit for each */
	/* Checking and reading a record by a known layout may look this far. */
	LAYOUT_REACH = SPE_PATTERN_SIZE + 8,
};

struct known_layouts {
	struct spe_layout layouts[KNOWN_LAYOUTS];
	unsigned count, next;
	/*
	 * The operation packet mostly lies at one place, and with the header after it mostly
	 * decides the layout. A guess is where that lies in `layouts`, in bytes.
	 */
	unsigned operation_at;
	uint16_t guesses[1 << GUESS_BITS];
	uint8_t is_wanted[4][256]; /* by the operation's class and detail */
};

/* The compiler turns these into SSE2 or NEON where it can. */
typedef uint64_t words2 __attribute__((vector_size(16)));

static inline words2 load_words(const uint8_t *at)
{
	words2 words;

	memcpy(&words, at, sizeof(words));
	return words;
}

static inline words2 differences(const struct spe_layout *layout, const uint8_t *bytes, size_t at)
{
	return (load_words(bytes + at) & load_words(layout->is_header + at)) ^
	       load_words(layout->headers + at);
}

static inline bool half_fits(const struct spe_layout *layout, const uint8_t *bytes, size_t at)
{
	words2 all = differences(layout, bytes, at) | differences(layout, bytes, at + 16) |
		     differences(layout, bytes, at + 32) | differences(layout, bytes, at + 48);

	return !(all[0] | all[1]);
}

/* Unless `may_be_long`, the answer holds only for a layout that ends in the first half. */
static inline __attribute__((always_inline)) bool fits(const struct spe_layout *layout,
						       const uint8_t *bytes, bool may_be_long)
{
	return half_fits(layout, bytes, 0) &&
	       (!may_be_long || layout->size <= HALF || half_fits(layout, bytes, HALF));
}

static __attribute__((cold)) const struct spe_layout *search(struct known_layouts *known,
							     const uint8_t *bytes, uint16_t *guess)
{
	for (unsigned i = 0; *bytes > SPE_HEADER_END && i < known->count; i++) {
		if (fits(&known->layouts[i], bytes, true)) {
			*guess = (uint16_t)(i * sizeof(*known->layouts));
			return &known->layouts[i];
		}
	}
	return NULL;
}

/* It knows at least one. */
static inline __attribute__((always_inline)) const struct spe_layout *
recognise(struct known_layouts *known, const uint8_t *bytes, bool may_be_long)
{
	/* A hash of three bytes: the shift drops the fourth. */
	uint32_t key = load32(bytes + known->operation_at, false) * (UINT32_C(0x9e3779) << 8);
	uint16_t *guess = &known->guesses[key >> (32 - GUESS_BITS)];
	const struct spe_layout *layout = (const void *)((const char *)known->layouts + *guess);

	return fits(layout, bytes, may_be_long) ? layout : search(known, bytes, guess);
}

static void learn(struct known_layouts *known, const struct spe_layout *layout)
{
	if (layout->size > SPE_PATTERN_SIZE)
		return;
	known->layouts[known->next++ % KNOWN_LAYOUTS] = *layout;
	known->count += known->count < KNOWN_LAYOUTS;
	if (layout->masks[FIELD_OPERATION])
		known->operation_at = layout->offsets[FIELD_OPERATION] - 1U;
}

static inline uint64_t payload(const struct spe_layout *layout, const uint8_t *bytes,
			       enum spe_field field)
{
	return load_word(bytes + layout->offsets[field]) & layout->masks[field];
}

/* Bit 55 selects the upper half of the address space; the top byte holds other things. */
static inline uint64_t virtual_address(uint64_t word)
{
	return (uint64_t)((int64_t)(word << 8) >> 8);
}

static inline uint8_t operation_of(unsigned class, uint8_t detail)
{
	static const uint8_t operations[4][2] = {
		{ SPE_OTHER, SPE_OTHER },
		{ SPE_LOAD, SPE_STORE },
		{ SPE_BRANCH, SPE_BRANCH },
		{ SPE_OTHER, SPE_OTHER },
	};
	/* With the class above the detail, this needs no branch on the class. */
	unsigned both = class << 8 | detail;
	bool is_simd = (both & 0x309) == 0x08 || (both & 0x3fc) == 0x04;

	return is_simd ? SPE_SIMD : operations[class][detail & 1];
}

/* It reads up to 7 bytes past the record. */
static inline __attribute__((always_inline)) void
extract(struct spe_record *record, const struct spe_layout *layout, const uint8_t *bytes)
{
	uint64_t pc = payload(layout, bytes, FIELD_PC),
		 target = payload(layout, bytes, FIELD_TARGET);
	uint8_t detail = (uint8_t)payload(layout, bytes, FIELD_OPERATION);

	*record = (struct spe_record){
		.pc = virtual_address(pc),
		.target = virtual_address(target),
		.previous_target = virtual_address(payload(layout, bytes, FIELD_PREVIOUS_TARGET)),
		.data_address = virtual_address(payload(layout, bytes, FIELD_DATA_ADDRESS)),
		.physical_address = payload(layout, bytes, FIELD_PHYSICAL_ADDRESS) & ADDRESS_BITS,
		.timestamp = payload(layout, bytes, FIELD_TIMESTAMP),
		.events = (uint32_t)payload(layout, bytes, FIELD_EVENTS),
		.context = { (uint32_t)payload(layout, bytes, FIELD_CONTEXT_EL1),
			     (uint32_t)payload(layout, bytes, FIELD_CONTEXT_EL2) },
		.latency = (uint16_t)payload(layout, bytes, FIELD_LATENCY),
		.issue_latency = (uint16_t)payload(layout, bytes, FIELD_ISSUE_LATENCY),
		.source = (uint16_t)payload(layout, bytes, FIELD_SOURCE),
		.has = layout->has,
		.operation = operation_of(layout->operation_class, detail),
		.detail = detail,
		.level = pc >> 61 & 3,
		.target_level = target >> 61 & 3,
	};
}

static void extract_counters(struct spe_counters *counters, const struct spe_layout *layout,
			     const uint8_t *bytes)
{
	*counters = (struct spe_counters){ 0 };
	for (unsigned i = 0; i < SPE_COUNTER_COUNT; i++) {
		if (!layout->counter_offsets[i])
			continue;
		counters->present |= 1U << i;
		counters->values[i] = load16(bytes + layout->counter_offsets[i], false);
	}
}

static void make_room(struct spe_records *records)
{
	records->items = vec_grow(records->items, &records->capacity, records->count + BURST,
				  sizeof(*records->items));
	if (records->keeps_counters)
		records->counters =
			xrealloc(records->counters, records->capacity * sizeof(*records->counters));
}

/* Moves `*at` past the record only if it is whole. */
static enum spe_outcome parse_anew(struct known_layouts *known, const uint8_t **at,
				   const uint8_t *end, struct spe_records *records)
{
	uint8_t padded[SPE_RECORD_MAX_SIZE + 8];
	struct spe_layout layout;
	enum spe_outcome outcome = spe_layout_parse(&layout, *at, (size_t)(end - *at));

	if (outcome != SPE_WHOLE)
		return outcome;
	memset(mempcpy(padded, *at, layout.size), 0, 8);
	extract(&records->items[records->count], &layout, padded);
	/* With no layout learnt, every record comes this way. */
	if (records->keeps_counters)
		extract_counters(&records->counters[records->count], &layout, padded);
	else
		learn(known, &layout);
	*at += layout.size;
	return SPE_WHOLE;
}

static void choose_operations(struct known_layouts *known, const struct spe_records *records)
{
	uint32_t wanted = records->sifts ? records->wanted_operations : UINT32_MAX;

	for (unsigned class = 0; class < ARRAY_SIZE(known->is_wanted); class ++) {
		/* Of the detail's high four bits, it only matters whether any is set. */
		for (unsigned detail = 0; detail < 32; detail++)
			known->is_wanted[class][detail] =
				wanted >> operation_of(class, (uint8_t)detail) & 1;
		for (unsigned detail = 32; detail < 256; detail += 16)
			memcpy(&known->is_wanted[class][detail], &known->is_wanted[class][16], 16);
	}
}

static inline unsigned is_wanted(const struct known_layouts *known, uint32_t events,
				 const struct spe_layout *layout, const uint8_t *bytes)
{
	unsigned by_operation = known->is_wanted[layout->operation_class]
						[(uint8_t)payload(layout, bytes, FIELD_OPERATION)];

	return events ? by_operation | !!(payload(layout, bytes, FIELD_EVENTS) & events)
		      : by_operation;
}

/* Records of one size, one after another. */
struct burst {
	const uint8_t *bytes;
	size_t size, count;
	uint64_t wanted; /* a bit each, with the last record's lowest */
	const struct spe_layout *layouts[BURST];
};

/*
 * Goes on from the first record. Cores pad theirs to one size, and stopping at another size lets
 * each record be checked without waiting for the one before.
 */
static inline __attribute__((always_inline)) void scan(struct burst *burst,
						       struct known_layouts *known, size_t limit,
						       uint32_t events, bool may_be_long)
{
	const struct spe_layout *layout = burst->layouts[0];
	const size_t size = burst->size;
	const uint8_t *at = burst->bytes;
	uint64_t wanted = 0;
	size_t count = 0;

	do {
		burst->layouts[count++] = layout;
		wanted = 2 * wanted + is_wanted(known, events, layout, at);
		at += size;
	} while (count < limit && (layout = recognise(known, at, may_be_long)) &&
		 layout->size == size);
	burst->count = count;
	burst->wanted = wanted;
}

/* The usual case has a loop of its own. */
static __attribute__((noinline)) void scan_burst(struct burst *burst, struct known_layouts *known,
						 size_t limit, uint32_t events)
{
	if (events || burst->size > HALF)
		scan(burst, known, limit, events, true);
	else
		scan(burst, known, limit, 0, false);
}

static void extract_wanted(struct spe_records *records, const struct burst *burst)
{
	size_t count = 0;

	for (uint64_t rest = burst->wanted << (BURST - burst->count); rest; count++) {
		unsigned i = (unsigned)__builtin_clzll(rest);

		rest ^= BIT64(BURST - 1 - i);
		extract(&records->items[records->count + count], burst->layouts[i],
			burst->bytes + i * burst->size);
	}
	records->count += count;
	records->sifted += burst->count - count;
}

/* Takes some records whose layouts are known. */
static const uint8_t *take_known(struct known_layouts *known, const uint8_t *at, const uint8_t *end,
				 struct spe_records *records)
{
	struct burst burst;

	burst.layouts[0] =
		known->count && end - at >= LAYOUT_REACH ? recognise(known, at, true) : NULL;
	if (!burst.layouts[0])
		return at;
	burst.bytes = at;
	burst.size = burst.layouts[0]->size;
	scan_burst(&burst, known, min64(BURST, (size_t)(end - at - LAYOUT_REACH) / burst.size + 1),
		   records->wanted_events);
	extract_wanted(records, &burst);
	return at + burst.count * burst.size;
}

static const uint8_t *skip_filling(const uint8_t *at, const uint8_t *end)
{
	uint64_t others = end - at >= 8 ? load_word(at) & UINT64_C(0xfefefefefefefefe) : 0x100;

	return at + (others ? (unsigned)__builtin_ctzll(others) / 8 : 8);
}

static void count_skipped(struct spe_skipped *skipped, uint8_t byte)
{
	if (byte == SPE_HEADER_PADDING) {
		skipped->zeros++;
		return;
	}
	skipped->bytes += skipped->is_exempt ? 0 : skipped->zeros + 1;
	skipped->zeros = 0;
}

static void end_skipping(struct spe_skipped *skipped)
{
	*skipped = (struct spe_skipped){ .bytes = skipped->bytes };
}

size_t spe_decode(const uint8_t *bytes, size_t size, bool *resyncing, struct spe_records *records)
{
	const uint8_t *at = bytes, *end = bytes + size;
	struct known_layouts known;

	known.count = known.next = known.operation_at = 0;
	memset(known.guesses, 0, sizeof(known.guesses));
	choose_operations(&known, records);
	while (at < end) {
		enum spe_outcome outcome;
		const uint8_t *after;

		/* Hardware starts every record with its PC, so that is where to try again. */
		if (*resyncing ? *at != SPE_HEADER_PC : *at <= SPE_HEADER_END) {
			if (*resyncing)
				count_skipped(&records->skipped, *at);
			at = *resyncing ? at + 1 : skip_filling(at, end);
			continue;
		}
		if (records->capacity - records->count < BURST)
			make_room(records);
		after = take_known(&known, at, end, records);
		if (after != at) {
			at = after;
			*resyncing = false;
			end_skipping(&records->skipped);
			continue;
		}
		outcome = parse_anew(&known, &at, end, records);
		if (outcome == SPE_CUT)
			break;
		if (outcome == SPE_BAD) {
			records->items[records->count] = (struct spe_record){ 0 };
			count_skipped(&records->skipped, *at++);
		} else {
			end_skipping(&records->skipped);
		}
		records->count += outcome == SPE_WHOLE || !*resyncing;
		*resyncing = outcome == SPE_BAD;
	}
	return (size_t)(end - at);
}

static bool starts_with_record(const uint8_t *bytes, size_t size)
{
	struct spe_layout layout;

	return spe_layout_parse(&layout, bytes, size) == SPE_WHOLE;
}

size_t spe_guess_boundary(const uint8_t *bytes, size_t size)
{
	for (size_t offset = size; offset-- > 9 && size - offset < 2 * SPE_RECORD_MAX_SIZE;) {
		const uint8_t *at = bytes + offset;

		if (*at == SPE_HEADER_PC &&
		    (at[-1] <= SPE_HEADER_END || at[-9] == SPE_HEADER_TIMESTAMP) &&
		    starts_with_record(at, size - offset))
			return offset;
	}
	return size;
}

bool spe_looks_like_records(const uint8_t *bytes, size_t size)
{
	size_t offset = 0;

	while (offset < size && bytes[offset] == SPE_HEADER_PADDING)
		offset++;
	return starts_with_record(bytes + offset, size - offset);
}
