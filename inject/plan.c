#include "inject/plan.h"

bool plan_makes_samples(const struct plan *plan)
{
	for (unsigned kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
		if (plan->periods[kind])
			return true;
	}
	return false;
}

bool plan_vouches_for_timestamps(const struct plan *plan, const struct etm_config *unit)
{
	const struct itrace *itrace = &plan->settings->itrace;

	return plan->timed && unit->timestamps && !itrace->letters['Z'] &&
	       (unit->virtual_timestamps || itrace->letters['T']);
}

bool plan_dates_unit(const struct plan *plan, const struct etm_config *unit)
{
	return plan->shares_clock && plan_vouches_for_timestamps(plan, unit);
}

/* ETM's timestamps say nothing of when SPE's records begin. */
struct interval plan_span(const struct plan *plan, const struct time_span *span)
{
	return time_span_interval(span, plan->etm_is_dated && !plan->has_spe);
}

uint64_t plan_extension(const struct plan *plan, const struct event *event)
{
	const uint64_t needed = SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME;
	uint64_t added = (plan->adds_branch_stacks ? SAMPLE_BRANCH_STACK : 0) |
			 (plan->adds_call_chains ? SAMPLE_CALLCHAIN : 0);

	return (event->sample_type & needed) == needed ? added & ~event->sample_type : 0;
}

/* The kernel refuses a filter without a branch type, so only synthesized stacks lack one. */
bool plan_sees_brbe(const struct plan *plan, const struct event *event)
{
	const uint64_t types = FILTER_ANY | FILTER_ANY_CALL | FILTER_ANY_RETURN |
			       FILTER_INDIRECT_CALL | FILTER_CONDITIONAL | FILTER_INDIRECT_JUMP |
			       FILTER_CALL;

	return (plan->is_arm64 || plan->arch_is_unknown) &&
	       event->sample_type & SAMPLE_BRANCH_STACK && event->branch_filter & types &&
	       !(event->branch_filter & FILTER_COUNTERS);
}
