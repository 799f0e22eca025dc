/* The recording's own samples, which wait for the trace of their time to get a stack or chain. */
#ifndef INJECT_ETM_OWN_H
#define INJECT_ETM_OWN_H

#include "inject/etm/tracker.h"
#include "inject/feed/entry.h"

struct own_sample {
	struct entry entry;
	struct own_sample *next; /* in a queue */
};

/* Copies the entry and its record. */
struct own_sample *own_sample_new(const struct entry *entry) NEVER_NULL;

/* Writes and frees it. `tracker` has reached its time, or is NULL if no trace covers that. */
void own_sample_serve(struct own_sample *own, struct output *output, const struct tracker *tracker);

#endif
