/* Which process a thread ID belongs to and when it lived, given that IDs are reused. */
#ifndef INJECT_SIDEBAND_THREADS_H
#define INJECT_SIDEBAND_THREADS_H

#include "base/table.h"
#include "inject/sideband/dated_sets.h"

enum thread_news {
	THREAD_SEEN,
	THREAD_FORKED,
	THREAD_EXITED
};

/* All zeros is an empty one. */
struct threads {
	struct table by_tid;
	struct table later_pids; /* the pairs of IDs in which a thread has not its first process */
	struct dated_sets sets;	 /* labelled with the process */
};

void threads_free(struct threads *threads);

void threads_note(struct threads *threads, uint32_t pid, uint32_t tid, enum thread_news news,
		  struct moment moment);

struct life {
	uint32_t pid;	    /* the thread ID itself if no record says */
	struct moment born; /* zeros if before the recording */
	uint64_t exit;	    /* or FOREVER */
	bool reuses_its_id;
	bool is_recorded; /* some record names it */
};

struct life threads_find(const struct threads *threads, uint32_t tid, struct viewpoint view);

#endif
