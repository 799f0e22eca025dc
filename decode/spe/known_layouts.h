/* Recognises SPE records by the layouts of earlier ones, and tells which of them are wanted. */
#ifndef DECODE_SPE_KNOWN_LAYOUTS_H
#define DECODE_SPE_KNOWN_LAYOUTS_H

#include "decode/spe/layout.h"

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
