/* Which thread ran on a CPU when, for trace that does not say. */
#ifndef INJECT_SIDEBAND_SWITCHES_H
#define INJECT_SIDEBAND_SWITCHES_H

#include "base/table.h"
#include "inject/moment.h"

/* Best first. */
enum switch_source {
	FROM_SWITCH_RECORD,
	FROM_TRACEPOINT,
	FROM_TRACE_START,
	SWITCH_SOURCE_COUNT
};

struct task_switch {
	struct moment moment;
	uint32_t previous_tid, next_tid; /* NO_TASK if unknown */
	bool outgoing;			 /* written while the previous thread still ran */
};

struct switches {
	struct table by_cpu;
};

void switches_free(struct switches *switches);
void switches_add(struct switches *switches, uint32_t cpu, enum switch_source source,
		  struct task_switch change);

/* Saves memory once no lookup can go further back. */
void switches_forget_before(struct switches *switches, uint64_t time);

struct running_thread {
	uint32_t tid;	      /* NO_TASK if unknown */
	uint32_t leaving_tid; /* the previous thread, if it may not quite have left */
	uint64_t from, until;
	enum switch_source source;
};

struct running_thread switches_find(const struct switches *switches, uint32_t cpu,
				    struct viewpoint view);

/* Whether the source shows a thread other than `tid` on the CPU after `since`, up to the view. */
bool switches_show_other(const struct switches *switches, uint32_t cpu, enum switch_source source,
			 uint32_t tid, uint64_t since, struct viewpoint view);

/*
 * Makes keys of the threads that were on the CPU at any time from `since` up to the view. False if
 * the recording does not show its switches.
 */
bool switches_list_threads(const struct switches *switches, uint32_t cpu, uint64_t since,
			   struct viewpoint view, struct table *tids);

#endif
