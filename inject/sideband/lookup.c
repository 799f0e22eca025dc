#include "inject/sideband/lookup.h"

#include "inject/code/perf_map.h"
#include "inject/sideband/anonymous.h"

enum {
	MAX_STEPS_BACK = 64 /* over changes that leave the code as it is; more are ambiguous */
};

/* The last mapping at the address within the window, and whether there was a different one. */
static struct placement place(const struct sideband *sideband, uint64_t space,
			      const struct query *query, bool *ambiguous)
{
	struct placement result = spaces_find_since(&sideband->spaces, space, query->address,
						    query->since, query->view);
	struct viewpoint view = query->view;
	uint64_t from = result.from;

	anonymous_explain(sideband, query->address, query->view, &result);
	for (unsigned step = 0; from > query->since && step < MAX_STEPS_BACK && !*ambiguous;
	     step++) {
		struct placement earlier;

		view.time = from - 1;
		earlier = spaces_find_since(&sideband->spaces, space, query->address, query->since,
					    view);
		anonymous_explain(sideband, query->address, query->view, &earlier);
		from = earlier.from;
		earlier.start = result.start = max64(result.start, earlier.start);
		earlier.end = result.end = min64(result.end, earlier.end);
		if (!earlier.mapping)
			continue;
		if (!result.mapping)
			result = earlier;
		else if (mapping_has_same_code(result.mapping, earlier.mapping) &&
			 result.born == earlier.born)
			result.from = earlier.from;
		else
			*ambiguous = true;
	}
	*ambiguous |= result.mapping && from > query->since;
	return result;
}

static struct placement place_host(const struct sideband *sideband, const struct query *query,
				   struct site *site, bool *ambiguous)
{
	struct placement kernel, user;

	if (site->mode == MODE_USER)
		return place(sideband, site->pid, query, ambiguous);
	kernel = place(sideband, SPACE_KERNEL, query, ambiguous);
	if (kernel.mapping) {
		site->mode = MODE_KERNEL;
		return kernel;
	}
	/* Bare-metal and 32-bit trace has no other place for its code than a process's mappings. */
	user = place(sideband, site->pid, query, ambiguous);
	user.start = max64(user.start, kernel.start);
	user.end = min64(user.end, kernel.end);
	if (site->mode == MODE_UNKNOWN)
		site->mode = MODE_USER;
	return user;
}

static bool is_same_site(const void *site, const void *wanted)
{
	return memcmp(site, wanted, sizeof(struct site)) == 0;
}

static const struct site *intern(struct table *sites, const struct site *like)
{
	uint64_t hash = table_hash(0, like, sizeof(*like));
	struct site *site = table_find(sites, hash, is_same_site, like);

	if (!site) {
		site = xzalloc(sizeof(*site));
		memcpy(site, like, sizeof(*site));
		table_add(sites, hash, site);
	}
	return site;
}

/* Block offsets have 32 bits, so a huge region is cut at fixed addresses. */
static struct code_region to_region(struct extent extent, uint64_t address)
{
	uint64_t start = extent.start, size = extent.end - start;

	if (size > REGION_MAX_SIZE) {
		start = max64(start, address - address % REGION_MAX_SIZE);
		size = min64(extent.end - start, REGION_MAX_SIZE - start % REGION_MAX_SIZE);
	}
	if (address - start >= size) /* the very last address, which no half-open range holds */
		return (struct code_region){ .start = address, .size = 1 };
	return (struct code_region){ .start = start,
				     .size = (uint32_t)size,
				     .code = extent.code ? extent.code + (start - extent.start)
							 : NULL,
				     .source = extent.source,
				     .patches = extent.patches };
}

/* All that the records say, copied out so that the code can be loaded without the lock. */
struct answer {
	struct site site; /* without its file */
	struct code_request request;
	struct extent extent;
	uint32_t owner; /* the process that made the mapping */
	bool is_moved, is_transient;
};

static struct placement place_in_mode(const struct sideband *sideband, const struct query *query,
				      struct site *site, bool *ambiguous)
{
	if (site->mode == MODE_GUEST_KERNEL)
		return place(sideband, SPACE_GUEST_KERNEL, query, ambiguous);
	if (site->mode == MODE_GUEST_USER)
		return place(sideband, SPACE_GUEST_USER, query, ambiguous);
	return place_host(sideband, query, site, ambiguous);
}

static struct answer ask_records(const struct sideband *sideband, const struct query *query)
{
	struct life life = threads_find(&sideband->threads, query->tid, query->view);
	struct site site = { .pid = life.pid,
			     .tid = query->tid,
			     .mode = query->mode,
			     .thread_born = life.born.sequence };
	bool ambiguous = false;
	struct placement placement = place_in_mode(sideband, query, &site, &ambiguous);
	struct mapping mapping = placement.mapping ? *placement.mapping : (struct mapping){ 0 };
	uint64_t until = min64(placement.until, life.exit);

	site.earliest = max64(placement.mapping ? placement.from : 0, life.born.time);
	site.latest = until == FOREVER || !until ? FOREVER : until - 1;
	site.space_born = placement.born;
	site.ambiguous = ambiguous;
	return (struct answer){
		.site = site,
		.request = { mapping.file, mapping.start, mapping.file_offset, site.mode,
			     query->address, query->view.horizon, query->expects_live_patching },
		.extent = { .start = placement.start, .end = placement.end },
		.owner = (uint32_t)placement.owner,
		.is_moved = placement.is_moved,
		.is_transient = ambiguous || placement.until <= query->view.time ||
				(life.reuses_its_id && life.born.time > query->since),
	};
}

struct code_region sideband_lookup(struct sideband *sideband, const struct query *query)
{
	struct code_region region;
	struct answer answer;

	pthread_mutex_lock(&sideband->lock);
	answer = ask_records(sideband, query);
	pthread_mutex_unlock(&sideband->lock);

	answer.site.file = extent_find(&sideband->store, &answer.request, &answer.extent);
	answer.site.bias = code_file_bias(answer.site.file, &answer.request, &answer.extent);
	region = to_region(answer.extent, query->address);
	region.transient = answer.is_transient;
	region.owner = extent_owner(&sideband->store, answer.site.file, &answer.extent);
	if (answer.is_moved && answer.extent.code)
		answer.site.file = code_store_moved(&sideband->store, answer.site.file);
	else if (answer.site.file->kind == FILE_ANONYMOUS && answer.site.mode == MODE_USER)
		answer.site.file =
			anonymous_file_of(&sideband->store, answer.site.file, answer.owner);

	pthread_mutex_lock(&sideband->lock);
	region.site = intern(threads_sites(&sideband->threads, query->tid, query->view.horizon),
			     &answer.site);
	pthread_mutex_unlock(&sideband->lock);
	return region;
}

const struct site *sideband_site_beyond(struct sideband *sideband, struct query when,
					const struct site *from, uint64_t target)
{
	when.tid = from->tid;
	when.mode = from->mode;
	when.address = target;
	return target ? sideband_lookup(sideband, &when).site : NULL;
}
