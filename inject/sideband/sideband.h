/* What the side-band records say about threads and code, at any time. */
#ifndef INJECT_SIDEBAND_SIDEBAND_H
#define INJECT_SIDEBAND_SIDEBAND_H

#include <pthread.h>

#include "format/tracepoint.h"
#include "inject/code/code_store.h"
#include "inject/sideband/spaces.h"
#include "inject/sideband/switches.h"
#include "inject/sideband/threads.h"

enum {
	/* A thread runs on in the kernel after its EXIT record. In nanoseconds. */
	EXIT_DURATION = 1000000000
};

struct sideband {
	/* The reader adds while workers look up. The functions below take the lock themselves. */
	pthread_mutex_t lock;
	struct spaces spaces;
	struct threads threads;
	struct switches switches;
	size_t new_exits;      /* since the last search for what can expire */
	struct table horizons; /* how many holds each has */

	struct code_store store; /* has a lock of its own, which is taken after this one */
	struct switch_format switch_format;
};

void sideband_init(struct sideband *sideband, const struct code_settings *settings);
void sideband_free(struct sideband *sideband);

/* Learns from a kernel record, or a BUILD_ID record. */
MUST_CHECK int sideband_add(struct sideband *sideband, const struct record *record,
			    const struct origin *origin, struct moment moment);

/* Whether the record changes what earlier trace would be taken for. */
bool sideband_is_overturned_by(struct sideband *sideband, const struct record *record);

struct running_thread sideband_thread_on(struct sideband *sideband, uint32_t cpu,
					 struct viewpoint view);

/* As switches_list_threads(). */
bool sideband_list_threads_on(struct sideband *sideband, uint32_t cpu, uint64_t since,
			      struct viewpoint view, struct table *tids);

/* Whether the thread that the fork with that sequence number began had exited by the view. */
bool sideband_has_exited(struct sideband *sideband, uint32_t tid, uint64_t born,
			 struct viewpoint view);

/*
 * For the reader, which has met no later time than that of `reader`: no trace or sample that gets
 * a later horizon is older than `watermark`. Threads and processes that ended well before then are
 * unknown to those horizons.
 */
void sideband_expire(struct sideband *sideband, uint64_t watermark, struct viewpoint reader);

/* Between these two, the sites that were found with that horizon stay, whatever the times say. */
void sideband_hold(struct sideband *sideband, uint64_t horizon);
void sideband_release(struct sideband *sideband, uint64_t horizon);

/* All trace and samples before that time are done with. Frees what only they could need. */
void sideband_forget_before(struct sideband *sideband, uint64_t time);

#endif
