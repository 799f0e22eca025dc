/*
 * Where the fields of an SPE record lie. A core writes only a few layouts, so checking a record's
 * headers against a known one is much faster than parsing its packets.
 */
#ifndef DECODE_SPE_LAYOUTS_H
#define DECODE_SPE_LAYOUTS_H

#include "base/bytes.h"
#include "decode/spe/parser.h"

enum {
	SPE_HEADER_PADDING = 0x00,
	SPE_HEADER_END = 0x01,
	SPE_HEADER_TIMESTAMP = 0x71,
	SPE_HEADER_COUNTER = 0x98,
	SPE_HEADER_PC = 0xb0,
	SPE_PATTERN_SIZE = 128,
};

/* The addresses are in the order of their packets' index. */
enum spe_field {
	FIELD_PC,
	FIELD_TARGET,
	FIELD_DATA_ADDRESS,
	FIELD_PHYSICAL_ADDRESS,
	FIELD_PREVIOUS_TARGET,
	FIELD_LATENCY,
	FIELD_ISSUE_LATENCY,
	FIELD_TRANSLATION_LATENCY,
	FIELD_EVENTS,
	FIELD_OPERATION,
	FIELD_TIMESTAMP,
	FIELD_SOURCE,
	FIELD_CONTEXT_EL1,
	FIELD_CONTEXT_EL2,
	FIELD_UNKNOWN,
	FIELD_COUNT,
};

struct spe_layout {
	/* 0xff at each header among the record's first bytes, and those headers. */
	_Alignas(32) uint8_t is_header[SPE_PATTERN_SIZE], headers[SPE_PATTERN_SIZE];
	uint64_t masks[FIELD_COUNT]; /* 0 for a field that it lacks */
	uint16_t offsets[FIELD_COUNT];
	uint16_t size;
	uint8_t has, operation_class;
	uint16_t counter_offsets[SPE_COUNTER_COUNT]; /* 0 for one that it lacks */
};

enum spe_outcome {
	SPE_WHOLE,
	SPE_CUT,
	SPE_BAD,
	SPE_GOES_ON
};

/* Parses the packets of the record at `bytes`. */
enum spe_outcome spe_layout_parse(struct spe_layout *layout, const uint8_t *bytes, size_t size);

/* It reads up to 7 bytes past the record. */
static inline uint64_t layout_payload(const struct spe_layout *layout, const uint8_t *bytes,
				      enum spe_field field)
{
	return load_word(bytes + layout->offsets[field]) & layout->masks[field];
}

/* An enum spe_operation, from the operation packet's class and payload. */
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

enum {
	KNOWN_LAYOUTS = 16,
	GUESS_BITS = 10,
	BURST = 64, /* records; a word has a bit for each */
	/* Checking and reading a record by a known layout may look this far. */
	LAYOUT_REACH = SPE_PATTERN_SIZE + 8,
};

struct known_layout {
	struct spe_layout layout;
	uint8_t operations[256], is_wanted[256]; /* by the byte at the operation's offset */
};

/* Recognises SPE records by the layouts of earlier ones, and tells which of them are wanted. */
struct known_layouts {
	struct known_layout items[KNOWN_LAYOUTS];
	unsigned count, next;
	uint32_t wanted_events, wanted_operations;
	/*
	 * The operation packet mostly lies at one place, and with the header after it mostly
	 * decides the layout.
	 */
	unsigned operation_at;
	const struct known_layout *guesses[1 << GUESS_BITS];
};

/* Records of one size, one after another. */
struct burst {
	const uint8_t *bytes;
	size_t size, count;
	uint64_t wanted; /* a bit each, with the first record's lowest */
	const struct known_layout *layouts[BURST];
};

/* What a burst says of its records, for one that was parsed. */
static inline bool known_layouts_want(const struct known_layouts *known,
				      const struct spe_record *record)
{
	return record->events & known->wanted_events ||
	       known->wanted_operations >> record->operation & 1;
}

/* It may forget an older one. */
void known_layouts_add(struct known_layouts *known, const struct spe_layout *layout);

/* False if it does not recognise the first record. It leaves the last few bytes alone. */
bool known_layouts_scan(struct known_layouts *known, const uint8_t *bytes, size_t size,
			struct burst *burst);

#endif
