/* What each thread was called, at any time. */
#ifndef INJECT_OUTPUT_CALLS_THREAD_NAMES_H
#define INJECT_OUTPUT_CALLS_THREAD_NAMES_H

#include "inject/input/entry.h"

enum {
	THREAD_NAME_SIZE = 68 /* the kernel has 16; simpleperf writes longer ones */
};

/* All zeros is an empty one. */
struct thread_names {
	struct table by_thread;
};

void thread_names_free(struct thread_names *names);

/* Learns from COMM and FORK records. */
void thread_names_add(struct thread_names *names, const struct entry *entry);

/* Valid until the next is added. NULL if no record names the thread. */
const char *thread_names_find(const struct thread_names *names, uint32_t tid, uint64_t time);

#endif
