/*
 * Turns a recording into a series of tasks: runs of records, and pieces of trace. The series
 * depends on the recording alone, not on how its bytes arrive or on who takes the tasks.
 */
#ifndef INJECT_INPUT_TASK_QUEUE_H
#define INJECT_INPUT_TASK_QUEUE_H

#include "inject/input/prescan.h"
#include "inject/input/task.h"
#include "inject/plan.h"
#include "inject/stats.h"

struct task_queue;

struct task_queue *task_queue_new(struct ingest *ingest, const struct plan *plan,
				  const struct prescan *prescan, struct stats *stats) NEVER_NULL;
void task_queue_free(struct task_queue *queue);

/* Gives 1 and a task to free, or -1; 0 at the end, or if it would have to wait and may not. */
MUST_CHECK int task_queue_next(struct task_queue *queue, bool may_wait, struct task **task);

/* Roughly how much of the input has been handed on. */
uint64_t task_queue_progress(const struct task_queue *queue);

#endif
