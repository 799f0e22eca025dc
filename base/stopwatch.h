#ifndef BASE_STOPWATCH_H
#define BASE_STOPWATCH_H

#include <time.h>

/* In seconds, from some fixed moment. */
static inline double stopwatch_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
