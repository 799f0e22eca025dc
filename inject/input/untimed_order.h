/*
 * Mends the order of a recording without times. perf copies its ring buffers one after the other,
 * so a mapping may follow the trace that needs it, and an EXIT may precede its thread's last
 * trace. Trace is held back until a record would change its meaning, and EXITs until the end.
 */
#ifndef INJECT_INPUT_UNTIMED_ORDER_H
#define INJECT_INPUT_UNTIMED_ORDER_H

#include "inject/input/record_queue.h"

/* Zeros and `record_queue` make an empty one. */
struct untimed_order {
	struct record_queue *record_queue;
	struct buffer trace;	    /* entries */
	VEC(struct buffer *) exits; /* an entry each; emptied once it has gone */
	struct table exits_by_tid;
};

void untimed_order_free(struct untimed_order *untimed_order);

/* `overturns` says that earlier trace must not see this record. */
MUST_CHECK int untimed_order_push(struct untimed_order *untimed_order, const struct entry *entry,
				  bool overturns);
MUST_CHECK int untimed_order_end(struct untimed_order *untimed_order, uint64_t now);

#endif
