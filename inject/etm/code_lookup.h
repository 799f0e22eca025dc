/* Answers a decoder's questions about code from the sideband. */
#ifndef INJECT_ETM_CODE_LOOKUP_H
#define INJECT_ETM_CODE_LOOKUP_H

#include "decode/etm/flow/region_cache.h"
#include "inject/input/fragment_lookup.h"

struct code_lookup {
	struct sideband *sideband;
	const struct fragment *fragment;
	bool is_dated; /* the trace's timestamps can be used */
};

/* A code_finder whose owner is a struct finder. */
void code_lookup_find(void *owner, struct region_cache *regions, uint64_t address,
		      struct code_region *region);

#endif
