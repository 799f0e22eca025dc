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

enum {
	/* Between a sample's exception and its time, only an NMI or a fault can come. */
	KEPT_INTERRUPTIONS = 4
};

/*
 * The branches before the latest exceptions. The kernel dates a sample deep in the handler, by when
 * those have left any history. Zeros make an empty one.
 */
struct interruptions {
	struct interruption {
		uint64_t address;
		uint32_t tid;
		struct history history;
	} latest[KEPT_INTERRUPTIONS];
	size_t count; /* of all that were added */
};

/* The tracker has just passed the mark of an exception. */
void interruptions_add(struct interruptions *interruptions, const struct tracker *tracker);
void interruptions_free(struct interruptions *interruptions);

/* The trace of a sample's CPU, at its time. */
struct trace_moment {
	const struct site *site; /* NULL if no trace covers that */
	const struct history *history;
	const struct interruptions *interruptions;
	const struct stack *stack;
};

/* Writes and frees it. */
void recorded_sample_serve(struct recorded_sample *sample, struct output *output,
			   struct trace_moment trace);

#endif
