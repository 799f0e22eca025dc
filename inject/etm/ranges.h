/*
 * Cuts a flow into ranges: straight runs of code that end at a taken branch, an exception, a gap or
 * a change of site. It hands each to the output, or counts them.
 */
#ifndef INJECT_ETM_RANGES_H
#define INJECT_ETM_RANGES_H

#include "inject/etm/branches.h"

struct range_tracker {
	const struct plan *plan;
	uint32_t cpu;
	bool is_needed, only_counts;
	bool needs_times;	   /* of every range */
	struct sideband *sideband; /* these two are for a target that the trace does not reach */
	struct query fragment;

	struct flow_cursor cursor;
	const struct part *part;
	const struct stretch *subinterval; /* that dates the ranges */
	struct tracker *branches;	   /* which is kept level, so that the two take turns */

	/* The range under way. It ends only when the branch's target is seen. */
	const struct site *site;
	uint64_t first, last, length, time;
	bool follows_return;
	enum instruction_kind taken; /* the branch at `last`, or KIND_PLAIN */
};

void ranges_init(struct range_tracker *ranges, const struct output *output, uint32_t cpu);

/* How many taken branches back it has to look from where it is needed; SIZE_MAX: all. */
size_t ranges_reach(const struct range_tracker *ranges);

/* Follows the flow over the marks and edges before `to`. */
void ranges_advance(struct range_tracker *ranges, struct flow_point to);

#endif
