/* What the side-band records say about threads and code, at any time. */
#ifndef INJECT_TIMELINE_TIMELINE_H
#define INJECT_TIMELINE_TIMELINE_H

#include <pthread.h>

#include "format/tracepoint.h"
#include "inject/code/library.h"
#include "inject/timeline/spaces.h"
#include "inject/timeline/switches.h"
#include "inject/timeline/threads.h"

struct timeline {
	/* The reader adds while workers look up. The functions below take the lock themselves. */
	pthread_mutex_t lock;
	struct spaces spaces;
	struct threads threads;
	struct switches switches;
	struct library library;
	struct table sites; /* see resolver.h */

	struct switch_format switch_format;
};

void timeline_init(struct timeline *timeline, const struct code_options *options);
void timeline_free(struct timeline *timeline);

/* Learns from a kernel record, or a BUILD_ID record. */
MUST_CHECK int timeline_add(struct timeline *timeline, const struct record *record,
			    const struct origin *origin, struct moment moment);

/* Whether the record changes what earlier trace would be taken for. */
bool timeline_is_overturned_by(struct timeline *timeline, const struct record *record);

struct tenancy timeline_thread_on(struct timeline *timeline, uint32_t cpu, struct viewpoint view);
void timeline_drop_code_pages(struct timeline *timeline);
void timeline_forget_before(struct timeline *timeline, uint64_t time);

#endif
