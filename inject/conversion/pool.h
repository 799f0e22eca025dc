/*
 * Takes a series of tasks through their steps on several threads. Any thread takes whichever step
 * is ready, the nearest to the output first, and sleeps if none is. Threads are started, and woken,
 * one at a time as steps queue up.
 */
#ifndef INJECT_CONVERSION_POOL_H
#define INJECT_CONVERSION_POOL_H

#include "inject/output/stage.h"

struct pool;

/* The steps are those of struct stage. Each gets `context` first. */
struct pool_steps {
	/* One at a time. As task_queue_next(). */
	int (*read)(void *context, struct pool *pool, bool may_wait, struct task **task);
	int (*decode)(void *context, struct task *task);
	int (*stitch)(void *context, struct task *task, size_t *parts);

	/* A part has a slot, below pool_slot_count(), to itself until it is committed. */
	void (*make_part)(void *context, const struct task *task, size_t part, size_t slot);
	int (*commit_part)(void *context, size_t slot);

	int (*commit)(void *context, struct task *task, bool in_turn);
	/* For each task that was read, also after a failure. */
	void (*release)(void *context, struct task *task);
};

struct pool_times {
	double serial, all; /* the seconds that the steps took */
};

static inline size_t pool_slot_count(unsigned threads)
{
	return threads + 2;
}

/*
 * The calling thread is one of the `threads`. Each other is borrowed from `*spare`, unless that is
 * NULL. The first failure ends the run. `times` may be NULL, which spares small tasks the clock.
 */
MUST_CHECK int pool_run(unsigned threads, atomic_int *spare, const struct pool_steps *steps,
			void *context, struct pool_times *times);

/* For read(), before it waits for long: returns when all earlier tasks have been committed. */
MUST_CHECK int pool_drain(struct pool *pool);

#endif
