#include "inject/etm/finder.h"

static enum cpu_mode mode_of(const struct etm_context *context)
{
	if (context->level == LEVEL_UNKNOWN)
		return MODE_UNKNOWN;
	if (context->level == 0)
		return context->in_guest ? MODE_GUEST_USER : MODE_USER;
	return context->in_guest ? MODE_GUEST_KERNEL : MODE_KERNEL;
}

/* This scans ahead for a timestamp, so it is asked only when the answer matters. */
static uint64_t time_now(const struct finder *finder, struct region_cache *regions)
{
	uint64_t ticks = finder->is_dated ? region_cache_timestamp(regions) : 0;

	return ticks ? time_from_ticks(&finder->fragment->clock, ticks) : 0;
}

static uint32_t thread_of(const struct finder *finder, struct region_cache *regions,
			  bool *transient)
{
	const struct fragment *fragment = finder->fragment;
	uint32_t cpu = regions->config->cpu;
	struct tenancy tenancy;

	if (regions->position->context.has_thread)
		return regions->position->context.thread;
	tenancy = locate_thread(finder->timeline, fragment, cpu, 0);
	*transient = finder->is_dated && tenancy.from > fragment->since;
	if (*transient)
		tenancy = locate_thread(finder->timeline, fragment, cpu, time_now(finder, regions));
	return tenancy.tid;
}

void finder_find(void *owner, struct region_cache *regions, uint64_t address,
		 struct code_region *region)
{
	const struct finder *finder = owner;
	bool thread_changes = false;
	uint32_t tid = thread_of(finder, regions, &thread_changes);
	struct question question = locate_question(finder->fragment, tid,
						   mode_of(&regions->position->context), address);

	*region = resolve(finder->timeline, &question);
	if (region->transient)
		locate_exactly(finder->timeline, question, time_now(finder, regions), region);
	region->transient = finder->is_dated && (region->transient || thread_changes);
}
