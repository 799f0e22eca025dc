#include "inject/output/site_cache.h"

#include "inject/input/fragment_lookup.h"
#include "inject/output/branch_types.h"

/* A branch or a call chain may lead to another level than the sample's. */
static enum cpu_mode mode_at(enum cpu_mode sampled, uint64_t address)
{
	if (mode_is_guest(sampled))
		return address >> 63 ? MODE_GUEST_KERNEL : MODE_GUEST_USER;
	return address >> 63 ? MODE_KERNEL : MODE_UNKNOWN;
}

static bool answers(const struct found_code *found, const struct query *query)
{
	const struct query *asked = &found->query;

	return query->address - found->region.start < found->region.size &&
	       asked->tid == query->tid && asked->mode == query->mode &&
	       asked->since == query->since && asked->view.time == query->view.time &&
	       asked->view.horizon == query->view.horizon;
}

static struct found_code found_in(struct code_region region, const struct query *query)
{
	const struct site *site = region.site;

	region.site = NULL;
	return (struct found_code){ *query, region, site->file, site->bias, site->space_born };
}

const struct found_code *site_cache_find(struct site_cache *cache, const struct query *when,
					 const struct sample *place, uint64_t address)
{
	const struct query query = { .tid = place->tid,
				     .mode = mode_at(place->mode, address),
				     .address = address,
				     .since = when->since,
				     .view = when->view };
	struct found_code *slot =
		&cache->slots[((address >> 16) * 31 + query.tid) % SITE_CACHE_SLOTS];
	struct code_region region;

	if (answers(slot, &query))
		return slot;
	region = sideband_lookup(cache->sideband, &query);
	if (!region.transient) {
		*slot = found_in(region, &query);
		return slot;
	}
	lookup_exactly(cache->sideband, query, place->time, &region);
	cache->exact = found_in(region, &query);
	return &cache->exact;
}
