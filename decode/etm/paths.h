/*
 * A path is where a few atom packets lead from one place in the code. Programs take
 * the same ones again and again, so their lengths are worth remembering.
 */
#ifndef DECODE_ETM_PATHS_H
#define DECODE_ETM_PATHS_H

#include <stddef.h>
#include <stdint.h>

enum {
	PATH_MAX_PACKETS = 6
};

/* Packed, so that four share a cache line. All zeros is none. */
struct path {
	uint64_t packets_and_instructions;
	uint32_t offset;
	uint32_t end_and_atoms;
};

/* `packets` has the first in its low byte. `end` is a block_id. Gives none if it does not fit. */
static inline struct path path_make(uint32_t offset, uint64_t packets, uint32_t instructions,
				    uint32_t atoms, uint32_t end)
{
	if (instructions > UINT16_MAX || end >> 28)
		return (struct path){ 0 };
	return (struct path){ packets << 16 | instructions, offset, end << 4 | atoms };
}

static inline uint64_t path_packets(const struct path *path)
{
	return path->packets_and_instructions >> 16;
}

static inline uint16_t path_instructions(const struct path *path)
{
	return (uint16_t)path->packets_and_instructions;
}

static inline uint32_t path_end(const struct path *path)
{
	return path->end_and_atoms >> 8 << 4;
}

static inline uint8_t path_atoms(const struct path *path)
{
	return (uint8_t)path->end_and_atoms;
}

/* An open-addressed set. Zeros make an empty one, which cannot be searched yet. */
struct paths {
	struct path *slots;
	uint32_t mask, count;
};

static inline uint32_t paths_home(const struct paths *paths, uint32_t offset, uint64_t packets)
{
	uint64_t hash = (packets ^ (uint64_t)offset << 30) * UINT64_C(0x9e3779b97f4a7c15);

	return (uint32_t)(hash >> 44) & paths->mask;
}

/* The path's slot, or else the free one where it belongs. */
static inline struct path *paths_slot(const struct paths *paths, uint32_t offset, uint64_t packets)
{
	for (uint32_t index = paths_home(paths, offset, packets);; index++) {
		struct path *path = &paths->slots[index & paths->mask];

		if ((path_packets(path) == packets && path->offset == offset) ||
		    !path_packets(path))
			return path;
	}
}

/* Makes room for `count` more paths, at worst by forgetting all. Returns how many bytes it grew. */
size_t paths_reserve(struct paths *paths, uint32_t count);

#endif
