/*
 * Turns a recording into a series of tasks: batches of records, and pieces of trace. The series
 * depends on the recording alone, not on how its bytes arrive or on who takes the tasks.
 */
#ifndef INJECT_INPUT_TASK_QUEUE_H
#define INJECT_INPUT_TASK_QUEUE_H

#include "inject/input/aux_match.h"
#include "inject/input/stream_order.h"

/* How many rounds a merge stays behind the records. From a pipe, it waits no longer for trace. */
enum {
	MERGE_PATIENCE = 8
};

struct task_queue {
	const struct plan *plan;
	struct aux_match aux_match;
	struct splitting splitting;
	struct stream_order *stream_order;
	uint64_t trace_watermark; /* of what is still to be matched */
	uint64_t round_weight;
	uint64_t round_times[MERGE_PATIENCE], rounds;

	/* In a file, matching may run ahead: for late trace, or to unpack frames in time. */
	bool is_file, awaits_late_trace;
	struct record_queue held;
	QUEUE(struct fragment_data) held_fragments;

	struct task *records; /* being collected */
	struct task *piece;   /* that comes after them */
	uint64_t record_bytes;
	bool all_matched, ended;
};

void task_queue_init(struct task_queue *queue, struct ingest *ingest, const struct plan *plan,
		     const struct prescan *prescan, struct stats *stats);
void task_queue_free(struct task_queue *queue);

/* Gives 1 and a task to free, or -1; 0 at the end, or if it would have to wait and may not. */
MUST_CHECK int task_queue_next(struct task_queue *queue, bool may_wait, struct task **task);

/* Roughly how much of the input has been handed on. */
static inline uint64_t task_queue_progress(const struct task_queue *queue)
{
	return queue->record_bytes + queue->splitting.bytes_read;
}

#endif
