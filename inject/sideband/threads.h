/* Which process a thread ID belongs to and when it lived, given that IDs are reused. */
#ifndef INJECT_SIDEBAND_THREADS_H
#define INJECT_SIDEBAND_THREADS_H

#include "inject/sideband/dated_sets.h"
#include "inject/sideband/expiring_table.h"

enum thread_news {
	THREAD_SEEN,
	THREAD_ACTIVE, /* seen doing what a thread that has exited cannot */
	THREAD_FORKED,
	THREAD_EXITED
};

/* All zeros is an empty one. */
struct threads {
	struct expiring_table by_tid;
	struct table unrecorded_sites; /* of the threads that no record names */
};

void threads_free(struct threads *threads);
void threads_note(struct threads *threads, uint32_t pid, uint32_t tid, enum thread_news news,
		  struct moment moment);

/*
 * Makes keys of the threads that have exited, and of which nothing has been heard since `time`; and
 * of the processes that have only such threads, their first among them.
 */
void threads_list_ended(const struct threads *threads, uint64_t time, struct table *tids,
			struct table *pids);
void threads_expire(struct threads *threads, const struct table *tids, struct viewpoint reader);
void threads_release(struct threads *threads, struct viewpoint oldest);

/* Where the thread's sites (lookup.h) are kept. They are passed to free() with the thread. */
struct table *threads_sites(struct threads *threads, uint32_t tid, uint64_t horizon) NEVER_NULL;

struct life {
	uint32_t pid;	    /* the thread ID itself if no record says */
	struct moment born; /* zeros if before the recording */
	uint64_t exit;	    /* or FOREVER */
	bool reuses_its_id;
	bool is_recorded; /* some record names it */
};

struct life threads_find(const struct threads *threads, uint32_t tid, struct viewpoint view);

#endif
