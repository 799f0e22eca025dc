/* Recognises SPE records by the layouts of earlier ones, and tells which of them are wanted. */
#ifndef DECODE_SPE_KNOWN_LAYOUTS_H
#define DECODE_SPE_KNOWN_LAYOUTS_H

#include "decode/spe/layout.h"

enum {
	KNOWN_LAYOUTS = 16,
	GUESS_BITS = 10,
	BURST = 64, /* records; a word has a bit for each */
};

struct known_layout {
	struct spe_layout layout;
	uint8_t is_wanted[256]; /* by the byte at the operation's offset */
};

struct known_layouts {
	struct known_layout items[KNOWN_LAYOUTS];
	unsigned count, next;
	uint32_t wanted_events, wanted_operations;
	/*
	 * The operation packet mostly lies at one place, and with the header after it mostly
	 * decides the layout. A guess is where that lies in `items`, in bytes.
	 */
	unsigned operation_at;
	uint16_t guesses[1 << GUESS_BITS];
};

/* Records of one size, one after another. */
struct burst {
	const uint8_t *bytes;
	size_t size, count;
	uint64_t wanted; /* a bit each, with the last record's lowest */
	const struct spe_layout *layouts[BURST];
};

/* A record is wanted for any of these events or operations, which are a bit each. */
void known_layouts_init(struct known_layouts *known, uint32_t events, uint32_t operations);

/* It may forget an older one. */
void known_layouts_add(struct known_layouts *known, const struct spe_layout *layout);

/* False if it does not recognise the first record. It leaves the last few bytes alone. */
bool known_layouts_scan(struct known_layouts *known, const uint8_t *bytes, size_t size,
			struct burst *burst);

#endif
