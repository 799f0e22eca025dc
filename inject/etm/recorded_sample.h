/* The recording's own samples, which wait for the trace of their time to get a stack or chain. */
#ifndef INJECT_ETM_RECORDED_SAMPLE_H
#define INJECT_ETM_RECORDED_SAMPLE_H

#include "inject/etm/tracker.h"
#include "inject/input/entry.h"

struct recorded_sample {
	struct entry entry;
	struct recorded_sample *next; /* in a queue */
};

/* Copies the entry and its record. */
struct recorded_sample *recorded_sample_new(const struct entry *entry) NEVER_NULL;

/* Writes and frees it. `tracker` has reached its time, or is NULL if no trace covers that. */
void recorded_sample_serve(struct recorded_sample *sample, struct output *output,
			   const struct tracker *tracker);

#endif
