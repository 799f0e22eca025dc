#include "inject/sideband/hole_cache.h"

#include <search.h>

#include "base/search.h"
#include "base/table.h"

struct fork_holes {
	uint64_t horizon; /* at which its holes were found */
	void *holes;	  /* a tsearch() tree */
};

struct hole_cache {
	/* Late records, rising in sequence and in time: each hides the earlier with later times. */
	VEC(struct moment) revisions;
	struct table by_fork; /* by its sequence number */
};

struct hole_cache *hole_cache_new(void)
{
	return xzalloc(sizeof(struct hole_cache));
}

static void free_fork_holes(void *value)
{
	struct fork_holes *known = value;

	tdestroy(known->holes, free);
	free(known);
}

void hole_cache_free(struct hole_cache *cache)
{
	table_free(&cache->by_fork, free_fork_holes);
	vec_free(&cache->revisions);
	free(cache);
}

void hole_cache_revise(struct hole_cache *cache, struct moment moment)
{
	while (cache->revisions.count && vec_last(&cache->revisions)->time >= moment.time)
		cache->revisions.count--;
	*vec_add(&cache->revisions) = moment;
}

void hole_cache_clear(struct hole_cache *cache, uint64_t horizon)
{
	table_free(&cache->by_fork, free_fork_holes);
	hole_cache_revise(cache, (struct moment){ 0, horizon });
}

/* Whether no record beyond the horizon changes what the fork passed on. */
static bool is_settled(const struct hole_cache *cache, struct moment fork, uint64_t horizon)
{
	const struct moment *revisions = cache->revisions.items;
	size_t i;

	PARTITION(i, cache->revisions.count, revisions[i].sequence < horizon);
	return i == cache->revisions.count || revisions[i].time > fork.time;
}

/* Holes that overlap are equal. */
static int by_address(const void *left, const void *right)
{
	const struct hole *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

bool hole_cache_find(const struct hole_cache *cache, struct moment fork, uint64_t horizon,
		     uint64_t address, struct hole *hole)
{
	const struct hole wanted = { .start = address, .end = address + 1 };
	struct hole *const *found = NULL;
	const struct fork_holes *known;

	if (address == UINT64_MAX || !is_settled(cache, fork, horizon))
		return false;
	known = table_get(&cache->by_fork, fork.sequence);
	if (known && is_settled(cache, fork, known->horizon))
		found = tfind(&wanted, &known->holes, by_address);
	if (found)
		*hole = **found;
	return found;
}

static void add_hole(struct fork_holes *known, const struct hole *hole)
{
	struct hole *copy = xzalloc(sizeof(*copy));
	struct hole *const *kept;

	*copy = *hole;
	kept = tsearch(copy, &known->holes, by_address);
	if (!kept || *kept != copy)
		free(copy);
}

void hole_cache_add(struct hole_cache *cache, struct moment fork, uint64_t horizon,
		    const struct hole *hole)
{
	struct fork_holes *known;

	if (!is_settled(cache, fork, horizon))
		return;
	known = table_get_or_add(&cache->by_fork, fork.sequence, sizeof(*known));
	if (!known->holes || !is_settled(cache, fork, known->horizon)) {
		tdestroy(known->holes, free);
		*known = (struct fork_holes){ .horizon = horizon };
	}
	add_hole(known, hole);
}
