/*
 * Remembers addresses at which some ancestors of a process had nothing mapped, so that a lookup in
 * a deep chain of forks can skip them. The ancestors are those from one fork back to another. The
 * cache changes no answer.
 */
#ifndef INJECT_SIDEBAND_HOLE_CACHE_H
#define INJECT_SIDEBAND_HOLE_CACHE_H

#include "inject/sideband/dated_sets.h"

/* Those of one fork are equal or do not overlap. */
struct hole {
	uint64_t start, end;
	struct dated next_fork; /* where the search goes on */
};

struct hole_cache *hole_cache_new(void) NEVER_NULL;
void hole_cache_free(struct hole_cache *cache);

/* A record has come late, and may change what the forks after it passed on. */
void hole_cache_revise(struct hole_cache *cache, struct moment moment);

/* From this horizon on, any fork may pass on less than it did. */
void hole_cache_clear(struct hole_cache *cache, uint64_t horizon);

bool hole_cache_find(const struct hole_cache *cache, struct moment fork, uint64_t horizon,
		     uint64_t address, struct hole *hole);
void hole_cache_add(struct hole_cache *cache, struct moment fork, uint64_t horizon,
		    const struct hole *hole);

#endif
