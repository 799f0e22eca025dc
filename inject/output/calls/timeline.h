/* Writes --format=timeline. It is the sum of one recording. */
#ifndef INJECT_OUTPUT_CALLS_TIMELINE_H
#define INJECT_OUTPUT_CALLS_TIMELINE_H

#include "inject/output/calls/labels.h"
#include "inject/output/sum.h"
#include "inject/plan.h"

struct timeline;

struct track {
	uint32_t pid, tid;
};

struct slice_event {
	uint64_t begin, end;
	struct track track;
	uint32_t label;
	uint32_t level; /* higher than that of any slice around it */
};

extern const struct sum_steps timeline_sum;

/* Returns the labels to use. */
struct labels *timeline_start(struct timeline *timeline, const struct plan *plan) NEVER_NULL;

/* A shorter slice would be left out. This only ever rises. */
uint64_t timeline_min_duration(const struct timeline *timeline);

/* These two do not fail by themselves: see timeline_check(). */
void timeline_name_track(struct timeline *timeline, struct track track, uint32_t process_label,
			 uint32_t thread_label);
void timeline_put(struct timeline *timeline, const struct slice_event *slice);

MUST_CHECK int timeline_check(const struct timeline *timeline);

#endif
