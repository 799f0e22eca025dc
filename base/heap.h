/* A priority queue by time. All zeros is an empty one. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include <stdbool.h>

#include "base/alloc.h"

struct heap_key {
	uint64_t time;
	uint64_t order; /* among equal times */
};

struct heap_item {
	struct heap_key when;
	void *value;
};

struct heap {
	VEC(struct heap_item) list; /* the earliest is first */
};

void heap_push(struct heap *heap, struct heap_key when, void *value);
void *heap_pop(struct heap *heap);

static inline bool heap_has_due(const struct heap *heap, uint64_t time)
{
	return heap->list.count && heap->list.items[0].when.time <= time;
}

/* UINT64_MAX if it is empty. */
static inline uint64_t heap_earliest(const struct heap *heap)
{
	return heap->list.count ? heap->list.items[0].when.time : UINT64_MAX;
}

#endif
