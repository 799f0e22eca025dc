#include "format/branch.h"

/* A big-endian compiler lays out the same bit-fields from the top of the word down. */
static uint64_t mirror_flags(uint64_t flags, bool to_big_endian)
{
	static const uint8_t widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 1, 30 };
	uint64_t mirrored = 0;
	unsigned low = 0;

	for (size_t i = 0; i < sizeof(widths); low += widths[i++]) {
		unsigned high = 64 - low - widths[i];
		uint64_t mask = BIT64(widths[i]) - 1;

		mirrored |= to_big_endian ? (flags >> low & mask) << high
					  : (flags >> high & mask) << low;
	}
	return mirrored;
}

void branches_load(struct branch *to, const uint8_t *from, size_t count, bool big_endian)
{
	for (size_t i = 0; i < count; i++, from += BRANCH_ENTRY_SIZE) {
		uint64_t flags = load64(from + 16, big_endian);

		to[i].from = load64(from, big_endian);
		to[i].to = load64(from + 8, big_endian);
		to[i].flags = big_endian ? mirror_flags(flags, false) : flags;
	}
}

uint8_t *branches_store(uint8_t *to, const struct branch *from, size_t count, bool big_endian)
{
	if (count && !big_endian && BYTE_ORDER == LITTLE_ENDIAN)
		return mempcpy(to, from, count * BRANCH_ENTRY_SIZE);
	for (size_t i = 0; i < count; i++) {
		to = store64(to, from[i].from, big_endian);
		to = store64(to, from[i].to, big_endian);
		to = store64(to, big_endian ? mirror_flags(from[i].flags, true) : from[i].flags,
			     big_endian);
	}
	return to;
}
