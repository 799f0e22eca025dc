/*
 * What the records say of a thread that its stack needs: who forked it, when it was switched out,
 * and when it ran on a CPU that is not traced. They come in the order of the recording, ahead of
 * the trace that they explain.
 */
#ifndef INJECT_STACKS_SCHEDULING_H
#define INJECT_STACKS_SCHEDULING_H

#include "base/table.h"
#include "format/tracepoint.h"
#include "inject/input/entry.h"

/* All zeros is an empty one. */
struct scheduling {
	struct table traced_cpus;
	bool keeps_time_off;

	struct table by_thread;
	uint64_t watermark; /* as of the last round: no trace to come is older */
	uint64_t switch_count;
	size_t new_exits; /* since the last search for threads to forget */
};

void scheduling_free(struct scheduling *scheduling);

/*
 * Learns from FORK and EXIT records and from switches. At the end of a round it forgets threads:
 * nobody may ask about a time before that entry's view again.
 */
void scheduling_add(struct scheduling *scheduling, const struct entry *entry,
		    const struct switch_format *format);

/* The process that started the thread, or NO_TASK. */
uint32_t scheduling_parent(const struct scheduling *scheduling, uint32_t tid);

/*
 * For a thread that is seen again between the two times: whether it may have run on a CPU that is
 * not traced since it was last asked about.
 */
bool scheduling_ran_unseen(struct scheduling *scheduling, uint32_t tid, uint64_t since,
			   uint64_t until);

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
