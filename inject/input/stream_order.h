/*
 * Decides whose trace is cut next. Usually that is each fragment as it comes. Call chains and own
 * samples need all CPUs in the order of time: then fragments wait, and the buffers take turns.
 */
#ifndef INJECT_INPUT_STREAM_ORDER_H
#define INJECT_INPUT_STREAM_ORDER_H

#include "inject/input/splitter.h"
#include "inject/plan.h"

/* How many rounds a CPU's trace may lag behind the rest of the recording and still be merged. */
enum {
	MERGE_PATIENCE = 8
};

struct stream_order {
	const struct plan *plan;
	struct splitting splitting;
	VEC(struct backlog *) backlogs; /* of the AUX buffers that have fragments */
	uint64_t limit;			/* trace after this time waits */
	uint64_t round_times[MERGE_PATIENCE], rounds;
};

void stream_order_init(struct stream_order *stream_order, const struct plan *plan,
		       struct trace_ids *trace_ids, struct stats *stats);
void stream_order_free(struct stream_order *stream_order);

/* Takes over the fragment data. */
void stream_order_add(struct stream_order *stream_order, const struct fragment_data *fragment_data);

/* `time` is the latest so far. */
void stream_order_end_round(struct stream_order *stream_order, uint64_t time);

/* Gives 1 and a task, 0 if none is due, or -1. */
MUST_CHECK int stream_order_next(struct stream_order *stream_order, struct task **task);

/* No later task has older trace. */
uint64_t stream_order_watermark(const struct stream_order *stream_order);

#endif
