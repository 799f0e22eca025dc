/* What the input hands to the workers. */
#ifndef INJECT_INPUT_TASK_H
#define INJECT_INPUT_TASK_H

#include "decode/gap.h"
#include "inject/input/fragment.h"

enum task_kind {
	TASK_RECORDS,
	TASK_ETM,
	TASK_SPE
};

enum {
	/* Past the next piece's sync point, to show the decoder the timestamp that follows it. */
	PIECE_LOOKAHEAD = 64,
	SPE_BYTES_PER_WEIGHT = 2,
};

/* Some of one source's trace in one fragment. */
struct piece {
	struct fragment fragment;
	uint64_t source; /* the same for all pieces from `first` to `last`, and for no others */
	const struct etm_config *unit;
	uint64_t first_timestamp; /* in ticks; 0 unless a merge or --time needs it */
	uint64_t earliest;	  /* no sample of the piece is older */
	size_t lookahead;	  /* how many of the task's last bytes belong to the next piece */
	bool first, last;
	bool is_late;		/* all of its source lies after the windows of --time */
	enum gap_reason ending; /* of the last */
};

struct task {
	enum task_kind kind;
	struct buffer bytes; /* entries, or trace */
	struct piece piece;
	uint64_t watermark; /* when tasks are merged by time, no later one has anything older */
	void *work;	    /* for the stage that decodes it */
	struct task *next;
	size_t size_to_load; /* roughly, what task_load() will add to `bytes` */
};

/* Fetches the task's bytes, unless it came with them. Any thread may call it, without a lock. */
MUST_CHECK int task_load(struct task *task);

/* Roughly how many bytes it has, once it is loaded. */
static inline size_t task_size(const struct task *task)
{
	return task->bytes.size + task->size_to_load;
}

/* A measure of its work and memory, in bytes of ETM trace. */
static inline size_t task_weight(const struct task *task)
{
	return task_size(task) / (task->kind == TASK_SPE ? SPE_BYTES_PER_WEIGHT : 1);
}

/* Of a loaded piece, without its lookahead. */
static inline size_t task_trace_size(const struct task *task)
{
	return task->bytes.size - task->piece.lookahead;
}

/* On any thread, whether it was loaded or not. */
void task_free(struct task *task);

#endif
