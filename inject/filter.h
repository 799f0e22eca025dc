/* --time, --cpu, --pid and --tid, in perf's syntax. */
#ifndef INJECT_FILTER_H
#define INJECT_FILTER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

struct interval {
	uint64_t first, last;
};

struct intervals {
	VEC(struct interval) list; /* empty lets everything pass */
};

/* Explains an empty result. All but the first field tell of dropped samples. */
struct filter_outcome {
	bool kept_any, dropped_any;
	bool time_matched, cpu_matched, pid_matched, tid_matched;
	uint64_t first_time, last_time;
};

struct filter {
	struct intervals times, cpus, pids, tids;
	bool times_are_shares; /* in millionths, until filter_set_span() */
};

/* These return false for bad syntax. */
bool filter_parse_numbers(struct intervals *intervals, const char *text);
bool filter_parse_times(struct filter *filter, const char *text);
bool filter_parse_duration(const char *text, uint64_t *nanoseconds);

/* Turns percentages into times. */
void filter_set_span(struct filter *filter, uint64_t first, uint64_t last);

static inline bool filter_is_set(const struct filter *filter)
{
	return filter->times.list.count || filter->cpus.list.count || filter->pids.list.count ||
	       filter->tids.list.count;
}

bool filter_passes(const struct filter *filter, struct filter_outcome *outcome, uint64_t time,
		   uint32_t cpu, uint32_t pid, uint32_t tid);
void filter_outcome_add(struct filter_outcome *sum, const struct filter_outcome *more);
struct filter filter_copy(const struct filter *filter);
void filter_free(struct filter *filter);

#endif
