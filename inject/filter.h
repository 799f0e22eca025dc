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
	/* Until filter_set_span(): in millionths, or in nanoseconds from the start. */
	bool times_are_shares, times_are_relative;
};

/* These return false for bad syntax. */
bool filter_parse_numbers(struct intervals *intervals, const char *text);
bool filter_parse_times(struct filter *filter, const char *text);
bool filter_parse_duration(const char *text, uint64_t *nanoseconds);

static inline bool filter_needs_span(const struct filter *filter)
{
	return filter->times_are_shares || filter->times_are_relative;
}

/* Turns percentages and relative times into the recording's own. */
void filter_set_span(struct filter *filter, uint64_t first, uint64_t last);

static inline bool filter_is_set(const struct filter *filter)
{
	return filter->times.list.count || filter->cpus.list.count || filter->pids.list.count ||
	       filter->tids.list.count;
}

/* From the earliest time that passes to the latest. */
struct interval filter_time_hull(const struct filter *filter);

/* Whether no window starts or ends between the two times. */
bool filter_times_are_alike(const struct filter *filter, uint64_t first, uint64_t last);

bool filter_passes(const struct filter *filter, struct filter_outcome *outcome, uint64_t time,
		   uint32_t cpu, uint32_t pid, uint32_t tid);
/* The same for the filters other than --time. */
bool filter_passes_thread(const struct filter *filter, uint32_t cpu, uint32_t pid, uint32_t tid);
void filter_outcome_add(struct filter_outcome *sum, const struct filter_outcome *more);
struct filter filter_copy(const struct filter *filter);
void filter_free(struct filter *filter);

#endif
