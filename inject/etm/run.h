/* One source's trace in one fragment. It holds back the instructions that cannot be dated yet. */
#ifndef INJECT_ETM_RUN_H
#define INJECT_ETM_RUN_H

#include "decode/etm/decoder.h"
#include "decode/etm/dump.h"
#include "inject/etm/sampler.h"

/* A CPU, or a thread in a per-thread recording. */
struct lane {
	struct meters meters;
	struct run *latest; /* to have executed anything, if the merge needs to know */
};

struct run {
	uint64_t source;
	struct lane *lane;
	uint64_t since, until; /* of the fragment */
	struct etm_source decoder;
	struct etm_dump dump;
	struct clock clock;
	struct sampler sampler;

	struct flow held;
	struct flow_point taken; /* of `held` */
	bool is_complete;	 /* no more is to come */
	bool is_queued;		 /* in the merge */
};

/* Else a sample needs only the marks around it, and most can stay lazy. */
static inline bool plan_needs_every_mark(const struct plan *plan)
{
	return plan->periods[ETM_BRANCHES] || plan->periods[ETM_CYCLES] || plan->merges ||
	       plan->options->dump;
}

void run_free(struct run *run);

/* Samples all that can be dated, and holds the rest. */
void run_take(struct run *run, struct flow *source);

/* Holds it all, for run_take_step(). */
void run_hold(struct run *run, struct flow *flow);

/* The next step of what is held. False if more has to come first. */
bool run_find_step(const struct run *run, struct stretch *step);
void run_take_step(struct run *run, const struct stretch *step);

/* Its samples to come are no older. */
static inline uint64_t run_floor(const struct run *run)
{
	return run->clock.is_dated && !run->clock.now.ticks ? run->since : run->clock.now.time;
}

#endif
