/* Who and when a sample is of. */
#ifndef INJECT_OUTPUT_PLACE_H
#define INJECT_OUTPUT_PLACE_H

#include "format/sample.h"
#include "inject/plan.h"
#include "inject/sideband/lookup.h"

/* The time is moved, if need be, to where perf finds the thread and mapping. */
static inline void sample_date(struct sample *sample, const struct plan *plan,
			       const struct site *site, uint64_t time)
{
	sample->time = plan->timed ? site_time(site, time) : 0;
}

/* Starts a sample. */
static inline void sample_place(struct sample *sample, const struct plan *plan,
				const struct site *site, uint32_t cpu, uint64_t time)
{
	/*
	 * In two halves, which gcc does not clear with a slow string instruction. They meet between
	 * fields, as reading a field that two stores have made waits for all earlier stores.
	 */
	const size_t half = offsetof(struct sample, weight);

	memset(sample, 0, half);
	memset((char *)sample + half, 0, sizeof(*sample) - half);
	sample->mode = site->mode;
	sample->pid = site->pid;
	sample->tid = site->tid;
	sample->cpu = cpu;
	sample_date(sample, plan, site, time);
}

#endif
