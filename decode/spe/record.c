#include "decode/spe/record.h"

#include <endian.h>
#include <string.h>

#include "decode/memory.h"

enum {
	HEADER_PADDING = 0x00,
	HEADER_END = 0x01,
	HEADER_TIMESTAMP = 0x71,
	HEADER_PC = 0xb0,
	HEADER_EXTENDED = 0x20, /* its low two bits are bits 4:3 of the next header's index */
};

enum outcome {
	RECORD_WHOLE,
	RECORD_CUT,
	RECORD_BAD,
	RECORD_GOES_ON
};

#define ADDRESS_BITS ((UINT64_C(1) << 56) - 1)

/* Bit 55 selects the upper half of the address space; the top byte holds other things. */
static inline uint64_t virtual_address(uint64_t payload)
{
	return payload >> 55 & 1 ? payload | ~ADDRESS_BITS : payload & ADDRESS_BITS;
}

static inline enum outcome set_address(struct spe_record *record, unsigned index, uint64_t payload)
{
	switch (index) {
	case 0:
		if (record->has & SPE_HAS_PC)
			return RECORD_BAD;
		record->has |= SPE_HAS_PC;
		record->pc = virtual_address(payload);
		record->level = payload >> 61 & 3;
		break;
	case 1:
		record->target = virtual_address(payload);
		record->target_level = payload >> 61 & 3;
		break;
	case 2:
		record->data_address = virtual_address(payload);
		break;
	case 3:
		record->physical_address = payload & ADDRESS_BITS;
		break;
	case 4:
		record->previous_target = virtual_address(payload);
		break;
	default:
		break;
	}
	return RECORD_GOES_ON;
}

static inline enum spe_operation operation_of(unsigned class, uint8_t payload)
{
	bool scalable = (payload & 0x09) == 0x08, advanced_simd = (payload & 0xfc) == 0x04;

	if (class == 0)
		return scalable || advanced_simd ? SPE_SIMD : SPE_OTHER;
	if (class == 1)
		return payload & 1 ? SPE_STORE : SPE_LOAD;
	return class == 2 ? SPE_BRANCH : SPE_OTHER;
}

static inline enum outcome set_field(struct spe_record *record, uint8_t header, unsigned index,
				     uint64_t payload)
{
	if ((header & 0xf8) == HEADER_PC)
		return set_address(record, index, payload);
	if ((header & 0xf8) == 0x98) { /* counters; number 0 is the total latency */
		if (index == 0)
			record->latency = (uint16_t)payload;
	} else if (index > 7) {
		return RECORD_BAD;
	} else if ((header & 0xcf) == 0x42) {
		record->events = (uint32_t)payload;
	} else if ((header & 0xfc) == 0x48) {
		record->operation = (uint8_t)operation_of(header & 3, (uint8_t)payload);
		record->detail = (uint8_t)payload;
	} else if (header == HEADER_TIMESTAMP) {
		record->timestamp = payload;
		return RECORD_WHOLE;
	} else if ((header & 0xcf) == 0x43) {
		record->has |= SPE_HAS_SOURCE;
		record->source = (uint16_t)payload;
	} else if ((header & 0xfe) == 0x64) {
		record->has |= SPE_HAS_CONTEXT_EL1 << (header & 1);
		record->context[header & 1] = (uint32_t)payload;
	} else if ((header & 0xfe) != 0x66) {
		return RECORD_BAD;
	}
	return RECORD_GOES_ON;
}

static inline uint64_t load_payload(const uint8_t *at, const uint8_t *end, unsigned size)
{
	uint64_t word = 0;

	if (end - at >= 8)
		memcpy(&word, at, 8);
	else
		memcpy(&word, at, size);
	return le64toh(word) & UINT64_MAX >> (64 - 8 * size);
}

static inline enum outcome parse_packet(const uint8_t **at, const uint8_t *end,
					struct spe_record *record)
{
	unsigned high_index = 0, size;
	uint8_t header;

	if (*at == end)
		return RECORD_CUT;
	header = *(*at)++;
	if ((header & 0xfc) == HEADER_EXTENDED) {
		if (*at == end)
			return RECORD_CUT;
		high_index = (header & 3U) << 3;
		header = *(*at)++;
	}
	if (header < 0x40)
		return header == HEADER_PADDING ? RECORD_GOES_ON
		       : header == HEADER_END	? RECORD_WHOLE
						: RECORD_BAD;
	size = 1U << (header >> 4 & 3);
	if ((size_t)(end - *at) < size)
		return RECORD_CUT;
	*at += size;
	return set_field(record, header, high_index | (header & 7),
			 load_payload(*at - size, end, size));
}

/* Moves `*next` past the record only if it is whole. */
static enum outcome parse_record(const uint8_t **next, const uint8_t *end,
				 struct spe_record *record)
{
	bool bounded = end - *next >= SPE_RECORD_MAX_SIZE;
	const uint8_t *at = *next, *limit = bounded ? at + SPE_RECORD_MAX_SIZE : end;
	enum outcome outcome;

	*record = (struct spe_record){ 0 };
	while ((outcome = parse_packet(&at, limit, record)) == RECORD_GOES_ON)
		continue;
	if (outcome == RECORD_WHOLE && record->has & SPE_HAS_PC) {
		*next = at;
		return RECORD_WHOLE;
	}
	return outcome == RECORD_CUT && !bounded ? RECORD_CUT : RECORD_BAD;
}

size_t spe_decode(const uint8_t *bytes, size_t size, bool *resyncing, struct spe_records *records)
{
	const uint8_t *at = bytes, *end = bytes + size;

	while (at < end) {
		struct spe_record *record;
		enum outcome outcome;

		/* Hardware starts every record with its PC, so that is where to try again. */
		if (*resyncing ? *at != HEADER_PC : *at <= HEADER_END) {
			at++;
			continue;
		}
		if (records->count == records->capacity)
			records->items = decode_grow(records->items, &records->capacity,
						     records->count + 1, sizeof(*record));
		record = &records->items[records->count];
		outcome = parse_record(&at, end, record);
		if (outcome == RECORD_CUT)
			break;
		if (outcome == RECORD_BAD) {
			record->has = 0;
			at++;
		}
		records->count += outcome == RECORD_WHOLE || !*resyncing;
		*resyncing = outcome == RECORD_BAD;
	}
	return (size_t)(end - at);
}

size_t spe_guess_boundary(const uint8_t *bytes, size_t size)
{
	for (size_t offset = size; offset-- > 9 && size - offset < 2 * SPE_RECORD_MAX_SIZE;) {
		const uint8_t *at = bytes + offset;
		struct spe_record record;

		if (*at == HEADER_PC && (at[-1] <= HEADER_END || at[-9] == HEADER_TIMESTAMP) &&
		    parse_record(&at, bytes + size, &record) == RECORD_WHOLE)
			return offset;
	}
	return size;
}

bool spe_looks_like_records(const uint8_t *bytes, size_t size)
{
	const uint8_t *at = bytes, *end = bytes + size;
	struct spe_record record;

	while (at < end && *at == HEADER_PADDING)
		at++;
	return parse_record(&at, end, &record) == RECORD_WHOLE;
}
