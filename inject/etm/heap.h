/* A priority queue by time. All zeros is an empty one. */
#ifndef INJECT_ETM_HEAP_H
#define INJECT_ETM_HEAP_H

#include "base/alloc.h"
#include "inject/moment.h"

struct heap_item {
	struct moment when;
	void *value;
};

struct heap {
	VEC(struct heap_item) list; /* the earliest is first */
};

void heap_push(struct heap *heap, struct moment when, void *value);
void *heap_pop(struct heap *heap);

static inline bool heap_has_due(const struct heap *heap, uint64_t time)
{
	return heap->list.count && heap->list.items[0].when.time <= time;
}

static inline uint64_t heap_earliest(const struct heap *heap)
{
	return heap->list.count ? heap->list.items[0].when.time : FOREVER;
}

#endif
