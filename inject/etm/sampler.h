/*
 * Makes the samples of one source's trace in one fragment. It hops from mark to mark, and looks at
 * edges only near a sample.
 */
#ifndef INJECT_ETM_SAMPLER_H
#define INJECT_ETM_SAMPLER_H

#include "inject/etm/period_counter.h"
#include "inject/etm/ranges.h"
#include "inject/etm/recorded_sample.h"
#include "inject/stacks/follower.h"

/* What lasts from fragment to fragment of a CPU, or of a thread in a per-thread recording. */
struct counters {
	struct period_counter instructions, cycles, time;
};

struct sampler {
	const struct plan *plan;
	struct counters *counters;
	uint32_t cpu, tid; /* as recorded */
	struct part part;
	uint64_t position;    /* at the end of the last interval */
	uint64_t passed_over; /* samples of the period counters, before the part */
	struct tracker tracker;
	struct range_tracker ranges;
	struct follower follower;
	struct interruptions interruptions;		/* for the recording's own samples */
	struct recorded_sample *waiting, **waiting_end; /* oldest first */

	const struct flow *flow; /* NULL while it is detached */
	struct stretch subinterval;
	struct flow_point at;
	uint64_t origin; /* the follower's position at the start of the flow */
	uint64_t base;
	const struct site *site;

	size_t last_edge; /* the edges before it have been looked at for the last instruction */
	uint64_t last_ip;
	bool lacks_last_offset; /* `last_ip` is only its region's base so far */
	const struct site *last_site;
	bool can_flush; /* no gap has come since */
};

/* `stacks` is NULL if none are wanted. */
void sampler_init(struct sampler *sampler, const struct output *output, struct counters *counters,
		  struct stack_set *stacks, uint32_t cpu);

/* Of one that is detached, and has no waiting samples. `stacks` is as for follower_copy(). */
void sampler_copy(struct sampler *copy, const struct sampler *sampler, struct counters *counters,
		  struct stack_set *stacks);
void sampler_free(struct sampler *sampler);

/* Intervals come in order between these two calls. After the second it needs no flow. */
void sampler_attach(struct sampler *sampler, const struct flow *flow, struct flow_point at);
void sampler_take(struct sampler *sampler, const struct stretch *interval);
void sampler_detach(struct sampler *sampler);

/* For a period in instructions: counts the source's last ones, without looking at them. */
void sampler_pass_to_end(struct sampler *sampler, uint64_t instructions);

/* Takes a sample, to serve it when the trace reaches its time or a gap. */
void sampler_await(struct sampler *sampler, struct recorded_sample *sample);

/* Serves a sample from the trace before the current gap, which only one sample can claim. */
void sampler_serve_in_gap(struct sampler *sampler, struct recorded_sample *sample);

/* Whether it needs the time of every branch in its part. */
static inline bool sampler_dates_branches(const struct sampler *sampler)
{
	return sampler->tracker.makes_branches || sampler->ranges.needs_times;
}

/* How many taken branches back it has to look from a sample; SIZE_MAX: all. */
static inline size_t sampler_reach(const struct sampler *sampler)
{
	return max64(tracker_reach(&sampler->tracker), ranges_reach(&sampler->ranges));
}

/* Whether it is in the middle of one thread's trace, so that no other CPU can have its stack. */
static inline bool sampler_is_in_thread(const struct sampler *sampler)
{
	return !follower_is_in_gap(&sampler->follower) && sampler->site &&
	       sampler->site->tid == sampler->follower.site->tid;
}

#endif
