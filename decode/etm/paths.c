#include "decode/etm/paths.h"

#include <stdlib.h>
#include <string.h>

#include "decode/memory.h"

enum {
	MIN_SLOTS = 1 << 10,
	MAX_SLOTS = 1 << 18,
	GROWTH = 4,
};

size_t paths_reserve(struct paths *paths, uint32_t count)
{
	const struct paths old = *paths;
	uint32_t size = old.slots ? old.mask + 1 : 0;

	if (old.count + count <= (size == MAX_SLOTS ? size / 4 * 3 : size / 2))
		return 0;
	if (size == MAX_SLOTS) {
		memset(paths->slots, 0, size * sizeof(*paths->slots));
		paths->count = 0;
		return 0;
	}
	paths->mask = (size ? GROWTH * size : MIN_SLOTS) - 1;
	paths->slots = decode_table(((size_t)paths->mask + 1) * sizeof(*paths->slots));
	for (uint32_t i = 0; i < size; i++) {
		if (path_packets(&old.slots[i]))
			*paths_slot(paths, old.slots[i].offset, path_packets(&old.slots[i])) =
				old.slots[i];
	}
	free(old.slots);
	return (paths->mask + 1 - size) * sizeof(*paths->slots);
}
