/* The recording's own samples, which wait for the trace of their time to get a stack or chain. */
#ifndef INJECT_ETM_RECORDED_SAMPLE_H
#define INJECT_ETM_RECORDED_SAMPLE_H

#include "inject/etm/branches.h"
#include "inject/input/entry.h"
#include "inject/stacks/stack.h"

struct recorded_sample {
	struct entry entry;
	struct recorded_sample *next; /* in a queue */
};

/* Copies the entry and its record. */
struct recorded_sample *recorded_sample_new(const struct entry *entry) NEVER_NULL;

/* The trace of a sample's CPU, at its time. */
struct trace_moment {
	const struct site *site; /* NULL if no trace covers that */
	const struct history *history;
	const struct stack *stack;
};

/* Writes and frees it. */
void recorded_sample_serve(struct recorded_sample *sample, struct output *output,
			   struct trace_moment trace);

#endif
