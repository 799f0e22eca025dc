/*
 * Decides whose trace is cut next. Usually that is each fragment as it comes. Call chains and
 * recorded samples need all CPUs in the order of time: then fragments wait, and the buffers take
 * turns.
 */
#ifndef INJECT_INPUT_STREAM_ORDER_H
#define INJECT_INPUT_STREAM_ORDER_H

#include "inject/input/splitter.h"
#include "inject/plan.h"

struct stream_order;

struct stream_order *stream_order_new(const struct plan *plan,
				      struct splitting *splitting) NEVER_NULL;
void stream_order_free(struct stream_order *order);

/* Takes over the fragment data, also on failure. */
MUST_CHECK int stream_order_add(struct stream_order *order, struct fragment_data *data);

/* Trace up to this time need wait no longer. Older trace that is added later counts as late. */
void stream_order_release(struct stream_order *order, uint64_t time);

/* Gives 1 and a task, 0 if none is due, or -1. The caller frees a task also then. */
MUST_CHECK int stream_order_next(struct stream_order *order, struct task **task);

/* No later task has older trace, unless it is late. */
uint64_t stream_order_watermark(const struct stream_order *order);

#endif
