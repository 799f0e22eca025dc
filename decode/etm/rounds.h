/*
 * Most trace is a series of rounds: some atom packets, then a plain address. What comes next is as
 * hard to predict as the traced program, so they are parsed without branching on it.
 */
#ifndef DECODE_ETM_ROUNDS_H
#define DECODE_ETM_ROUNDS_H

#include <endian.h>
#include <string.h>

#include "decode/etm/locator.h"

enum {
	MAX_ROUNDS = 1024,
	ROUND_MAX_ATOMS = 60,
	ROUND_MAX_BYTES = ROUND_MAX_ATOMS + 40, /* that parsing one may read */
	NO_ROUND = UINT16_MAX,
};

struct round {
	uint64_t atoms;	 /* the oldest in bit 0, and E as 1 */
	uint32_t offset; /* in the region, where it starts */
	uint16_t first_edge;
	uint16_t previous; /* with as many atoms, or NO_ROUND */
};

/* Each array has one more item, which describes the end. */
struct rounds {
	size_t count;
	struct round items[MAX_ROUNDS + 1];
	const uint8_t *starts[MAX_ROUNDS + 1];
	uint64_t addresses[MAX_ROUNDS + 3]; /* the history, oldest first, then each round's own */
	uint16_t last_by_length[ROUND_MAX_ATOMS + 1];
};

struct rounds_request {
	const uint8_t *at;
	const uint8_t *limit; /* no round starts from here on; ROUND_MAX_BYTES more can be read */
	size_t count;
	const struct packet_history *history;
	const struct code_region *region; /* that all addresses must lie in */
	uint32_t offset;		  /* of the first round */
};

/* Stops before the first round that is of another form. */
void rounds_parse(struct rounds *rounds, const struct rounds_request *request);

/* The size of the plain A64 address packet at `at`, or 0 for any other packet. */
static inline unsigned plain_address_size(const uint8_t *at)
{
	if (at[0] == 0x95)
		return 2 + (at[1] >> 7);
	if (at[0] >= 0x90 && at[0] <= 0x92)
		return 1;
	return at[0] == 0x9a ? 5 : at[0] == 0x9d ? 9 : 0;
}

static inline uint64_t load_word(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return le64toh(word);
}

/* That packet's address. `latest` points at the last of three earlier ones. It reads 9 bytes. */
static inline uint64_t plain_address(const uint8_t *at, unsigned size, const uint64_t *latest)
{
	/* By size: what to keep of the old address, and which payload bits move by 2, 1 and 0. */
	static const uint64_t masks[10][4] = {
		[1] = { UINT64_MAX },
		[2] = { ~UINT64_C(0x1ff), 0x7f },
		[3] = { ~UINT64_C(0x1ffff), 0x7f, 0xff00 },
		[5] = { ~UINT64_C(0xffffffff), 0x7f, 0x7f00, 0xffff0000 },
		[9] = { 0, 0x7f, 0x7f00, ~UINT64_C(0xffff) },
	};
	static const int8_t age[256] = { [0x91] = -1, [0x92] = -2 };
	const uint64_t *mask = masks[size], payload = load_word(at + 1);

	return (latest[age[at[0]]] & mask[0]) |
	       ((payload & mask[1]) << 2 | (payload & mask[2]) << 1 | (payload & mask[3]));
}

#endif
