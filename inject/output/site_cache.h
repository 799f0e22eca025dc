/* Finds the file at any address of a thread, for a consumer that is given bare addresses. */
#ifndef INJECT_OUTPUT_SITE_CACHE_H
#define INJECT_OUTPUT_SITE_CACHE_H

#include "format/sample.h"
#include "inject/sideband/lookup.h"

enum {
	SITE_CACHE_SLOTS = 128
};

/* It has a copy of what it needs of the site, which may not last. */
struct found_code {
	struct query query;
	struct code_region region; /* without its `site` */
	struct code_file *file;
	uint64_t bias, space_born;
};

/* For one thread at a time. Zeros and the sideband make a new one. */
struct site_cache {
	struct sideband *sideband;
	struct found_code slots[SITE_CACHE_SLOTS], exact;
};

/*
 * The code at `address` for the thread of `place`, at its time, in trace that ran `when`. The
 * result is valid until the next call.
 */
const struct found_code *site_cache_find(struct site_cache *cache, const struct query *when,
					 const struct sample *place, uint64_t address) NEVER_NULL;

#endif
