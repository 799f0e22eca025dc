/*
 * Runs the feed's tasks on several threads. Each thread takes a job of a few tasks from the feed,
 * prepares it, and completes it when all earlier jobs are done, so its flows never change CPU.
 */
#ifndef INJECT_CONVERSION_POOL_H
#define INJECT_CONVERSION_POOL_H

#include "inject/conversion/stages.h"
#include "inject/input/task_queue.h"

struct pool_watcher {
	/* One thread at a time calls it, with the bytes of input so far. It may fail the run. */
	int (*on_progress)(void *context, uint64_t bytes);
	void *context;
};

/* The calling thread is one of the `count`. */
MUST_CHECK int pool_run(unsigned count, struct task_queue *queue, struct stages *stages,
			struct pool_watcher watcher);

#endif
