/*
 * What the records say of a thread that its stack needs: who forked it, and when it was switched
 * out. They come in the order of the recording, ahead of the trace that they explain.
 */
#ifndef INJECT_STACKS_SCHEDULING_H
#define INJECT_STACKS_SCHEDULING_H

#include "base/table.h"
#include "format/tracepoint.h"
#include "inject/input/entry.h"

/* All zeros is an empty one. */
struct scheduling {
	struct table by_thread;
	size_t new_exits; /* since the last search for threads to forget */
};

void scheduling_free(struct scheduling *scheduling);

/*
 * Learns from FORK and EXIT records and, unless `format` is NULL, from switches. At the end of a
 * round it forgets threads: nobody may ask about a time before that entry's view again.
 */
void scheduling_add(struct scheduling *scheduling, const struct entry *entry,
		    const struct switch_format *format);

/* The process that started the thread, or NO_TASK. */
uint32_t scheduling_parent(const struct scheduling *scheduling, uint32_t tid);

struct time_off {
	uint64_t out, in;
};

/*
 * How long the thread was switched out between the two times, as one stretch that ends when it was
 * last switched in. Nobody may ask about an earlier time of that thread again.
 */
struct time_off scheduling_take_time_off(struct scheduling *scheduling, uint32_t tid,
					 uint64_t since, uint64_t until);

#endif
