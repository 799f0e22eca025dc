/*
 * Dates instructions. A timestamp comes after the instructions that it dates, so a flow is taken in
 * intervals that each end at one. Cycle counts and gaps divide an interval into subintervals.
 */
#ifndef INJECT_ETM_CLOCK_H
#define INJECT_ETM_CLOCK_H

#include "base/muldiv.h"
#include "decode/etm/flow/flow.h"
#include "inject/input/fragment.h"

struct instant {
	uint64_t ticks; /* 0 if `time` is not the trace's */
	uint64_t time;
};

/* An interval or a subinterval. Within a subinterval, time rises evenly by instructions. */
struct stretch {
	struct flow_point begin, end;
	struct instant from, to;
	uint64_t cycles;
};

struct clock {
	struct time_conv conversion;
	bool is_dated, counts_cycles;
	struct instant now; /* the latest timestamp, or else the AUX record's time */
	bool has_ticked;
	bool is_running;	 /* no gap has come since `now` */
	uint32_t cycles_counted; /* by timestamps, since the last cycle count */
};

/* From mark `first` on, makes each one's cycles those since the mark before. Once, in order. */
void clock_separate_cycles(struct clock *clock, struct flow *flow, size_t first);

/* Whether instructions have to wait for a later mark. */
static inline bool clock_looks_ahead(const struct clock *clock)
{
	return clock->is_dated || clock->counts_cycles;
}

/* Where the interval that starts at that mark ends. False if the flow ends first. */
bool clock_find_end(const struct clock *clock, const struct flow *flow, size_t first_mark,
		    struct flow_point *end);

/* Dates the next interval, which may also be one that is cut short. */
void clock_date(const struct clock *clock, const struct flow *flow, struct stretch *interval);
void clock_pass(struct clock *clock, const struct flow *flow, const struct stretch *interval);

struct subintervals {
	const struct stretch *interval;
	struct stretch *subinterval;
	uint64_t cycles; /* of the interval, up to the subinterval's end */
};

/* Here and below, fields are set one by one: gcc clears a whole struct with a slow instruction. */
static inline struct subintervals subintervals_of(const struct stretch *interval,
						  struct stretch *subinterval)
{
	subinterval->end = interval->begin;
	subinterval->to = interval->from;
	return (struct subintervals){ interval, subinterval, 0 };
}

/* Moves `subinterval` on. False at the end of the interval, where it stays as it is. */
bool subintervals_next(struct subintervals *subintervals, const struct flow *flow);

static inline uint64_t stretch_length(const struct stretch *stretch)
{
	return stretch->end.instructions - stretch->begin.instructions;
}

/* The time by which the flow's first `instructions` have run. */
static inline uint64_t subinterval_time(const struct stretch *subinterval, uint64_t instructions)
{
	if (instructions >= subinterval->end.instructions)
		return subinterval->to.time;
	return subinterval->from.time + muldiv(subinterval->to.time - subinterval->from.time,
					       instructions - subinterval->begin.instructions,
					       stretch_length(subinterval));
}

#endif
