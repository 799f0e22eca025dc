/* Answers a decoder's questions about code from the timeline. */
#ifndef INJECT_ETM_FINDER_H
#define INJECT_ETM_FINDER_H

#include "decode/etm/flow/region_cache.h"
#include "inject/feed/locate.h"

struct finder {
	struct timeline *timeline;
	const struct fragment *fragment;
	bool is_dated; /* the trace's timestamps can be used */
};

/* A code_finder whose owner is a struct finder. */
void finder_find(void *owner, struct region_cache *regions, uint64_t address,
		 struct code_region *region);

#endif
