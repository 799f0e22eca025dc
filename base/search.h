/* Binary search. */
#ifndef BASE_SEARCH_H
#define BASE_SEARCH_H

#include <stddef.h>

/*
 * Sets `index` to the first from 0 up to `count` for which `is_before`, an expression in `index`,
 * is false. It must stay false from there on.
 */
#define PARTITION(index, count, is_before)                                 \
	do {                                                               \
		size_t low_ = 0;                                           \
                                                                           \
		for (size_t left_ = (count); left_; left_ /= 2) {          \
			(index) = low_ + left_ / 2;                        \
			low_ += (size_t)(is_before) * (left_ - left_ / 2); \
		}                                                          \
		(index) = low_;                                            \
	} while (0)

#endif
