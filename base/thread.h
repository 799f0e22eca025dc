#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* The new thread is in the caller's scope. False if the system has no thread to spare. */
bool thread_start(pthread_t *thread, void *(*work)(void *context), void *context);

#endif
