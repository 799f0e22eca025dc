/* Who and when a sample is of. */
#ifndef INJECT_OUTPUT_PLACE_H
#define INJECT_OUTPUT_PLACE_H

#include "format/sample.h"
#include "inject/plan.h"
#include "inject/sideband/lookup.h"

/* Starts a sample. Its time is moved, if need be, to where perf finds the thread and mapping. */
static inline void sample_place(struct sample *sample, const struct plan *plan,
				const struct site *site, uint32_t cpu, uint64_t time)
{
	*sample = (struct sample){
		.mode = site->mode,
		.pid = site->pid,
		.tid = site->tid,
		.cpu = cpu,
		.time = plan->timed ? site_time(site, time) : 0,
	};
}

#endif
