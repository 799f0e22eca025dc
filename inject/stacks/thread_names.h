/* What each thread was called, at any time that is still of interest. */
#ifndef INJECT_STACKS_THREAD_NAMES_H
#define INJECT_STACKS_THREAD_NAMES_H

#include "base/table.h"
#include "inject/input/entry.h"

enum {
	THREAD_NAME_SIZE = 68 /* the kernel has 16; simpleperf writes longer ones */
};

/* All zeros is an empty one. */
struct thread_names {
	struct table by_thread;
	uint64_t generation; /* it rises when a record may change a name that was inherited */
	size_t count, kept;  /* of names: now, and after the last search for some to free */
};

void thread_names_free(struct thread_names *names);

/*
 * Learns from COMM, FORK and EXIT records. At the end of a round it frees names: nobody may ask
 * about a time before that entry's view again.
 */
void thread_names_add(struct thread_names *names, const struct entry *entry);

/* Valid until the next call of any of these. NULL if no record names the thread. */
const char *thread_names_find(struct thread_names *names, uint32_t tid, uint64_t time);

#endif
