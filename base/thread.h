#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* False if the system has no thread to spare. */
static inline bool thread_start(pthread_t *thread, void *(*work)(void *context), void *context)
{
	return pthread_create(thread, NULL, work, context) == 0;
}

#endif
