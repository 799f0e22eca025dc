/* Takes each task of a recording through the stage for its kind, on the pool's threads. */
#ifndef INJECT_CONVERSION_STAGES_H
#define INJECT_CONVERSION_STAGES_H

#include "inject/input/task_queue.h"
#include "inject/output/output.h"

struct watcher {
	/* One thread at a time calls it, with the bytes of input so far. It may fail the run. */
	int (*on_progress)(void *context, uint64_t bytes);
	void *context;
};

MUST_CHECK int stages_run(struct task_queue *queue, const struct ingest *ingest,
			  struct output *output, struct watcher watcher);

#endif
