/* A first-in, first-out array. All zeros is an empty one. */
#ifndef BASE_QUEUE_H
#define BASE_QUEUE_H

#include <string.h>

#include "base/alloc.h"

/* The vec_ macros add to it and free it. Its items are those from `first` up to `count`. */
#define QUEUE(type)                            \
	struct {                               \
		type *items;                   \
		size_t first, count, capacity; \
	}

#define queue_is_empty(queue) ((queue)->first == (queue)->count)
#define queue_front(queue) (&(queue)->items[(queue)->first])

#define queue_pop(queue) \
	queue_advance((queue)->items, &(queue)->first, &(queue)->count, sizeof(*(queue)->items))

static inline void queue_advance(void *items, size_t *first, size_t *count, size_t item_size)
{
	++*first;
	if (*first < *count - *first)
		return;
	*count -= *first;
	memmove(items, (char *)items + *first * item_size, *count * item_size);
	*first = 0;
}

#endif
