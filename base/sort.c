#include "base/sort.h"

#include "base/alloc.h"
#include "base/bytes.h"

enum {
	DIGIT_BITS = 11,
	DIGITS = 1 << DIGIT_BITS
};

struct ranked {
	uint64_t key;
	size_t index;
};

static void sort_by_digit(struct ranked *to, const struct ranked *from, size_t count,
			  unsigned shift)
{
	size_t starts[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[(from[i].key >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* A radix sort, over those bits in which the keys differ. */
void *sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset)
{
	struct ranked *list, *spare;
	uint64_t differing = 0;
	char *sorted;

	if (count < 2)
		return items;
	list = xcalloc_table(count, sizeof(*list));
	spare = xcalloc_table(count, max64(item_size, sizeof(*list)));
	sorted = (char *)spare;
	for (size_t i = 0; i < count; i++) {
		memcpy(&list[i].key, (char *)items + i * item_size + key_offset, sizeof(uint64_t));
		list[i].index = i;
		differing |= list[i].key ^ list[0].key;
	}
	for (struct ranked *from = list, *to = spare, *last; differing; to = last) {
		unsigned shift = (unsigned)__builtin_ctzll(differing);

		sort_by_digit(to, from, count, shift);
		differing &= ~((uint64_t)(DIGITS - 1) << shift);
		if (!differing && to != list)
			memcpy(list, to, count * sizeof(*list));
		last = from;
		from = to;
	}
	for (size_t i = 0; i < count; i++)
		memcpy(sorted + i * item_size, (char *)items + list[i].index * item_size,
		       item_size);
	free(list);
	free(items);
	return sorted;
}
