#include "decode/spe/parser.h"

#include "base/alloc.h"
#include "base/bytes.h"
#include "decode/spe/layouts.h"

#define ADDRESS_BITS ((UINT64_C(1) << 56) - 1)

enum {
	USUAL_RECORD_SIZE = 64
};

const char *spe_operation_name(enum spe_operation operation)
{
	static const char *const names[] = { "other", "simd", "load", "store", "branch" };

	return names[operation];
}

/* Bit 55 selects the upper half of the address space; the top byte holds other things. */
static inline uint64_t virtual_address(uint64_t word)
{
	return (uint64_t)((int64_t)(word << 8) >> 8);
}

/*
 * All but the operation. It reads up to 7 bytes past the record. Each field is stored at once, as
 * there are too few registers to hold them all.
 */
static inline __attribute__((always_inline)) void
extract(struct spe_record *record, const struct spe_layout *layout, const uint8_t *bytes)
{
	uint64_t word = layout_payload(layout, bytes, FIELD_PC);

	record->pc = virtual_address(word);
	record->level = word >> 61 & 3;
	word = layout_payload(layout, bytes, FIELD_TARGET);
	record->target = virtual_address(word);
	record->target_level = word >> 61 & 3;
	record->previous_target =
		virtual_address(layout_payload(layout, bytes, FIELD_PREVIOUS_TARGET));
	record->data_address = virtual_address(layout_payload(layout, bytes, FIELD_DATA_ADDRESS));
	record->physical_address =
		layout_payload(layout, bytes, FIELD_PHYSICAL_ADDRESS) & ADDRESS_BITS;
	record->timestamp = layout_payload(layout, bytes, FIELD_TIMESTAMP);
	record->events = layout_payload(layout, bytes, FIELD_EVENTS);
	record->context[0] = (uint32_t)layout_payload(layout, bytes, FIELD_CONTEXT_EL1);
	record->context[1] = (uint32_t)layout_payload(layout, bytes, FIELD_CONTEXT_EL2);
	record->latency = (uint16_t)layout_payload(layout, bytes, FIELD_LATENCY);
	record->issue_latency = (uint16_t)layout_payload(layout, bytes, FIELD_ISSUE_LATENCY);
	record->translation_latency =
		(uint16_t)layout_payload(layout, bytes, FIELD_TRANSLATION_LATENCY);
	record->source = (uint16_t)layout_payload(layout, bytes, FIELD_SOURCE);
	record->has = layout->has;
	record->detail = (uint8_t)layout_payload(layout, bytes, FIELD_OPERATION);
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

/* For a burst, and for the records that so many bytes usually hold. */
static void make_room(struct spe_records *records, size_t size)
{
	vec_reserve(records, records->count + BURST + size / USUAL_RECORD_SIZE);
	if (records->keeps_counters)
		records->counters =
			xrealloc(records->counters, records->capacity * sizeof(*records->counters));
}

/* Moves `*at` past the record only if it is whole. */
static enum spe_outcome parse_anew(struct known_layouts *known, const uint8_t **at,
				   const uint8_t *end, struct spe_records *records)
{
	uint8_t padded[SPE_RECORD_MAX_SIZE + 8];
	struct spe_record *record = &records->items[records->count];
	struct spe_layout layout;
	enum spe_outcome outcome = spe_layout_parse(&layout, *at, (size_t)(end - *at));

	if (outcome != SPE_WHOLE)
		return outcome;
	memset(mempcpy(padded, *at, layout.size), 0, 8);
	extract(record, &layout, padded);
	record->operation = operation_of(layout.operation_class, record->detail);
	/* With no layout learnt, every record comes this way. */
	if (records->keeps_counters)
		extract_counters(&records->counters[records->count], &layout, padded);
	else if (end - *at >= LAYOUT_REACH) /* nearer the end, known ones come this way too */
		known_layouts_add(known, &layout);
	if (known_layouts_want(known, record))
		records->count++;
	else
		records->sifted++;
	*at += layout.size;
	return SPE_WHOLE;
}

/* Not inlined, so that it has all registers to itself. */
static __attribute__((noinline)) void extract_wanted(struct spe_records *records,
						     const struct burst *burst)
{
	struct spe_record *first = &records->items[records->count], *record = first;

	for (uint64_t rest = burst->wanted; rest; rest &= rest - 1, record++) {
		size_t i = (unsigned)__builtin_ctzll(rest);
		const struct known_layout *known = burst->layouts[i];

		extract(record, &known->layout, burst->bytes + i * burst->size);
		record->operation = known->operations[record->detail];
	}
	records->count += (size_t)(record - first);
	records->sifted += burst->count - (size_t)(record - first);
}

/* Takes some records whose layouts are known. */
static const uint8_t *take_known(struct known_layouts *known, const uint8_t *at, const uint8_t *end,
				 struct spe_records *records)
{
	struct burst burst;

	if (!known_layouts_scan(known, at, (size_t)(end - at), &burst))
		return at;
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

size_t spe_decode(struct known_layouts *known, const uint8_t *bytes, size_t size, bool *resyncing,
		  struct spe_records *records)
{
	const uint8_t *at = bytes, *end = bytes + size;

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
			make_room(records, (size_t)(end - at));
		after = take_known(known, at, end, records);
		if (after != at) {
			at = after;
			*resyncing = false;
			end_skipping(&records->skipped);
			continue;
		}
		outcome = parse_anew(known, &at, end, records);
		if (outcome == SPE_CUT)
			break;
		if (outcome == SPE_BAD) {
			records->items[records->count] = (struct spe_record){ 0 };
			records->count += !*resyncing;
			count_skipped(&records->skipped, *at++);
		} else {
			end_skipping(&records->skipped);
		}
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

/* The records up to the first bad bytes, after which may come no record. Free its `items`. */
static struct spe_records first_records(const uint8_t *bytes, size_t size)
{
	struct spe_records records = { 0 };
	struct known_layouts *known;
	bool resyncing = false;
	size_t count = 0;

	if (!spe_looks_like_records(bytes, size))
		return records;
	known = known_layouts_new(0, UINT32_MAX);
	spe_decode(known, bytes, size, &resyncing, &records);
	free(known);
	while (count < records.count && records.items[count].has & SPE_HAS_PC)
		count++;
	records.count = count;
	return records;
}

bool spe_buffer_shows_vhe(const uint8_t *bytes, size_t size)
{
	struct spe_records records = first_records(bytes, size);
	bool shows = false;

	for (size_t i = 0; i < records.count; i++)
		shows |= spe_record_shows_vhe(&records.items[i]);
	free(records.items);
	return shows;
}

uint64_t spe_buffer_first_timestamp(const uint8_t *bytes, size_t size)
{
	struct spe_records records = first_records(bytes, size);
	uint64_t timestamp = records.count ? records.items[0].timestamp : 0;

	for (size_t i = 1; i < records.count; i++)
		timestamp = min64(timestamp, records.items[i].timestamp);
	free(records.items);
	return timestamp;
}
