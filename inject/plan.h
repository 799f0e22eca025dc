/* What a run will do, given the command line and what the recording says about itself. */
#ifndef INJECT_PLAN_H
#define INJECT_PLAN_H

#include "decode/etm/packet/config.h"
#include "format/event.h"
#include "inject/settings.h"
#include "inject/time_span.h"

/* The events whose samples we make. */
enum sample_kind {
	ETM_INSTRUCTIONS,
	ETM_CYCLES,
	ETM_BRANCHES,
	SPE_GROUP_L1D_MISS,
	SPE_GROUP_L1D_ACCESS,
	SPE_GROUP_LLC_MISS,
	SPE_GROUP_LLC_ACCESS,
	SPE_GROUP_TLB_MISS,
	SPE_GROUP_TLB_ACCESS,
	SPE_GROUP_BRANCH,
	SPE_GROUP_BRANCH_MISS,
	SPE_GROUP_REMOTE_ACCESS,
	SPE_GROUP_MEMORY,
	SPE_GROUP_INSTRUCTIONS,
	BRBE_INSTRUCTIONS,
	BRBE_BRANCHES,
	SAMPLE_KIND_COUNT,
};

struct plan {
	const struct settings *settings;
	bool has_etm, has_spe, has_brbe;
	bool is_arm64, arch_is_unknown;
	bool timed;	     /* the records have times */
	bool has_timestamps; /* and so has the trace */
	bool shares_clock;   /* ticks can be turned into the records' time */
	bool etm_is_dated, spe_is_dated;

	uint64_t periods[SAMPLE_KIND_COUNT]; /* 0 for an event that is not made */
	enum period_unit unit;		     /* of ETM_INSTRUCTIONS */
	uint64_t spe_period;
	uint32_t spe_groups;	       /* whose records are wanted, a bit for each kind of sample */
	bool only_calls, only_returns; /* both: either kind */
	bool branch_stacks, call_chains;	   /* on the samples that we make */
	bool adds_branch_stacks, adds_call_chains; /* on the recording's own */

	bool period_is_automatic; /* of ETM's instructions */
	uint64_t time_period; /* if not 0, further samples this many ns apart stand for the time */
	bool dates_calls_by_cycles;
	uint64_t start_time; /* of the trace, or 0 if that is not known yet */
	/* Trace between these records' times may pass --time, and no other. */
	uint64_t window_first, window_last;

	bool merges;		/* ETM trace is followed in the order of time, across CPUs */
	bool samples_need_code; /* the recording's own */
};

bool plan_makes_samples(const struct plan *plan);
bool plan_vouches_for_timestamps(const struct plan *plan, const struct etm_config *unit);
bool plan_dates_unit(const struct plan *plan, const struct etm_config *unit);
struct interval plan_span(const struct plan *plan, const struct time_span *span);

/* The SAMPLE_* fields that the event's samples get from the trace. */
uint64_t plan_extension(const struct plan *plan, const struct event *event);

/* Whether the event's samples have branch stacks that hardware recorded. */
bool plan_sees_brbe(const struct plan *plan, const struct event *event);

static inline bool plan_is_before_window(const struct plan *plan, uint64_t time)
{
	return time < plan->window_first;
}

#endif
