/*
 * The rounds of a lap, parsed into arrays before any of them is followed. The table of paths is
 * too large for the CPU's cache, and this gives the time to prefetch their slots.
 */
#ifndef DECODE_ETM_NATIVE_COURSE_H
#define DECODE_ETM_NATIVE_COURSE_H

#include "decode/etm/native/lap.h"
#include "decode/etm/native/paths.h"

enum {
	COURSE_BYTES = 2048,
	/* A round may be one byte, and the vector parser writes a little too far. */
	COURSE_ROOM = COURSE_BYTES + 16,
	/* A sample costs a heat or two written out, and each heat costs a fold. */
	HEAT_ROUNDS = 32,
	LONG_RUN = 48, /* atom packets, which are better skimmed without a course */
};

/* Some rounds in a row. */
struct heat {
	uint32_t instructions, atoms;
	uint32_t missed; /* a bit for each round that those leave out */
};

struct course {
	struct paths *paths;
	struct span *span;
	uint32_t origin; /* of the span */
	const uint8_t *bytes;
	size_t count;

	/* Where each round starts, in the code and in `bytes`; then where the last ends. */
	uint32_t places[COURSE_ROOM], starts[COURSE_ROOM];
	uint64_t packets[COURSE_ROOM]; /* as in a path's key; 0 if there are none or too many */
	uint32_t homes[COURSE_ROOM];   /* as byte offsets in the table */

	struct heat heats[COURSE_BYTES / HEAT_ROUNDS];
};

/*
 * Parses the rounds whose address packet starts before the lap's limit, until one is not plain or
 * leaves the span. It may stop at one with LONG_RUN atom packets or more. The caller sets what
 * comes before `count`, and the first place.
 */
void course_parse(struct course *course, const struct lap *lap);

/* The two ways to do that. The second returns false where it cannot run. */
void course_parse_portably(struct course *course, const struct lap *lap);
bool course_parse_with_avx2(struct course *course, const struct lap *lap);

static inline uint32_t course_offset(const struct course *course, uint32_t place)
{
	return (place - course->origin) * 4;
}

static inline uint32_t course_place(const struct course *course, uint32_t offset)
{
	return course->origin + offset / 4;
}

/* Of the heat that starts with the round `first`. */
static inline size_t course_heat_end(const struct course *course, size_t first)
{
	return course->count - first > HEAT_ROUNDS ? first + HEAT_ROUNDS : course->count;
}

static inline const struct path_slot *slot_at_home(const struct path_slot *slots, uint32_t home)
{
	return (const void *)((const char *)slots + home);
}

/* How many atom packets the word starts with, up to one more than a path has. */
static inline size_t count_atom_packets(uint64_t word)
{
	uint64_t others = ~(word >> 7 & word >> 6) & UINT64_C(0x0101010101010101);

	return (size_t)__builtin_ctzll(others | UINT64_C(1) << 8 * (PATH_MAX_PACKETS + 1)) / 8;
}

#endif
