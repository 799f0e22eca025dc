/* Sorting many items by a number, which qsort() takes several times as long for. */
#ifndef BASE_SORT_H
#define BASE_SORT_H

#include "base/error.h"

/*
 * Sorts by the uint64_t at `key_offset` in each item, the lowest first. Items with equal keys keep
 * their order, so sorting by a second key and then by the first sorts by both. Like realloc(), it
 * frees `items` and returns an array of `count` in its place.
 */
MUST_CHECK void *sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset);

#define vec_sort(vec, key)                                                                        \
	((vec)->items =                                                                           \
		 sort_by_key((vec)->items, (vec)->capacity = (vec)->count, sizeof(*(vec)->items), \
			     offsetof(__typeof__(*(vec)->items), key)))

#endif
