#include "inject/etm/code_lookup.h"

static enum cpu_mode mode_of(const struct etm_context *context)
{
	if (context->level == LEVEL_UNKNOWN)
		return MODE_UNKNOWN;
	if (context->level == 0)
		return context->in_guest ? MODE_GUEST_USER : MODE_USER;
	return context->in_guest ? MODE_GUEST_KERNEL : MODE_KERNEL;
}

/* This scans ahead for a timestamp, so it is asked only when the answer matters. */
static uint64_t time_now(const struct code_lookup *lookup, struct region_cache *regions)
{
	uint64_t ticks = lookup->is_dated ? region_cache_timestamp(regions) : 0;

	return ticks ? time_from_ticks(&lookup->fragment->clock, ticks) : 0;
}

static uint32_t thread_of(const struct code_lookup *lookup, struct region_cache *regions,
			  bool *transient)
{
	const struct fragment *fragment = lookup->fragment;
	uint32_t cpu = regions->config->cpu;
	struct running_thread running_thread;

	if (regions->position->context.has_thread)
		return regions->position->context.thread;
	running_thread = lookup_thread(lookup->sideband, fragment, cpu, 0);
	*transient = lookup->is_dated && running_thread.from > fragment->since;
	if (*transient)
		running_thread =
			lookup_thread(lookup->sideband, fragment, cpu, time_now(lookup, regions));
	return running_thread.tid;
}

void code_lookup_find(void *owner, struct region_cache *regions, uint64_t address,
		      struct code_region *region)
{
	const struct code_lookup *lookup = owner;
	bool thread_changes = false;
	uint32_t tid = thread_of(lookup, regions, &thread_changes);
	struct query query =
		lookup_query(lookup->fragment, tid, mode_of(&regions->position->context), address);

	query.expects_live_patching = regions->expects_live_patching;
	*region = sideband_lookup(lookup->sideband, &query);
	if (region->transient)
		lookup_exactly(lookup->sideband, query, time_now(lookup, regions), region);
	region->transient = lookup->is_dated && (region->transient || thread_changes);
}
