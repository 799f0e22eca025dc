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

/* The same from `first` on, and quicker if the answer is near that. */
#define PARTITION_NEAR(index, first, count, is_before)                        \
	do {                                                                  \
		size_t from_ = (first), reach_ = 8;                           \
                                                                              \
		while (((index) = from_ + reach_) < (count) && (is_before)) { \
			from_ += reach_;                                      \
			reach_ *= 8;                                          \
		}                                                             \
		if (reach_ > (count)-from_)                                   \
			reach_ = (count)-from_;                               \
		for (; reach_; reach_ /= 2) {                                 \
			(index) = from_ + reach_ / 2;                         \
			from_ += (size_t)(is_before) * (reach_ - reach_ / 2); \
		}                                                             \
		(index) = from_;                                              \
	} while (0)

#endif
