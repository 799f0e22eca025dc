#include "base/heap.h"

static bool is_before(struct heap_key a, struct heap_key b)
{
	return a.time != b.time ? a.time < b.time : a.order < b.order;
}

void heap_push(struct heap *heap, struct heap_key when, void *value)
{
	size_t at = heap->list.count;
	struct heap_item *items = vec_add(&heap->list) - at;

	for (; at && is_before(when, items[(at - 1) / 2].when); at = (at - 1) / 2)
		items[at] = items[(at - 1) / 2];
	items[at] = (struct heap_item){ when, value };
}

void *heap_pop(struct heap *heap)
{
	struct heap_item *items = heap->list.items;
	size_t count = --heap->list.count, at = 0;
	void *earliest = items[0].value;

	for (size_t child = 1; child < count; child = 2 * at + 1) {
		child += child + 1 < count && is_before(items[child + 1].when, items[child].when);
		if (!is_before(items[child].when, items[count].when))
			break;
		items[at] = items[child];
		at = child;
	}
	items[at] = items[count];
	return earliest;
}
