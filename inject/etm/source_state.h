/* One source's trace in one fragment. It holds back the instructions that cannot be dated yet. */
#ifndef INJECT_ETM_SOURCE_STATE_H
#define INJECT_ETM_SOURCE_STATE_H

#include "decode/etm/decoder.h"
#include "decode/etm/dump.h"
#include "inject/etm/sampler.h"

/* A CPU, or a thread in a per-thread recording. */
struct buffer_state {
	struct counters counters;
	struct source_state *latest; /* to have executed anything, if the merge needs to know */
};

struct source_state {
	uint64_t source;
	struct buffer_state *lane;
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
	       plan->settings->dump;
}

void source_free(struct source_state *run);

/* Samples all that can be dated, and holds the rest. */
void source_take(struct source_state *run, struct flow *source);

/* Holds it all, for run_take_step(). */
void source_hold(struct source_state *run, struct flow *flow);

/* The next interval of what is held. False if more has to come first. */
bool source_find_interval(const struct source_state *run, struct stretch *interval);
void source_take_interval(struct source_state *run, const struct stretch *interval);

/* Its samples to come are no older. */
static inline uint64_t source_watermark(const struct source_state *run)
{
	return run->clock.is_dated && !run->clock.now.ticks ? run->since : run->clock.now.time;
}

#endif
