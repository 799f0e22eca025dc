#ifndef BASE_STOPWATCH_H
#define BASE_STOPWATCH_H

#include <time.h>

/* In seconds, from an arbitrary start. */
static inline double stopwatch_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#endif
