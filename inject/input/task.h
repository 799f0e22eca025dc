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
	/* Zeros beyond a loaded piece's bytes, as far as the lexer reads past a packet. */
	PIECE_PADDING = 64,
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
	bool follows_loss;	/* its source begins after trace that was overwritten */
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

/*
 * The rest is for those who make tasks. So that little is done under the input's lock, a task is
 * mostly just told where its bytes are, and task_load() fetches them.
 */
struct frame_blocks;
struct slice;
struct trace_bytes;

struct task *task_new(enum task_kind kind) NEVER_NULL;

/* Adds unpacked bytes, and takes over a reference to their block. */
void task_add_slice(struct task *task, struct slice slice);

/* Has the task unpack some of the blocks to come. */
void task_unpack_ahead(struct task *task, struct frame_blocks *blocks);

/*
 * Trace that is not in frames is divided at nominal offsets, and both neighbours move their
 * boundary on to the same sync point or record. All of a fragment has one `usual_size`.
 */
size_t raw_piece_size(const struct trace_bytes *rest, size_t usual_size);

/* The timestamp after the next piece's first sync point, or 0. */
MUST_CHECK int raw_piece_first_timestamp(const struct trace_bytes *rest, size_t usual_size,
					 const struct etm_config *unit, uint64_t *ticks);

/* Gives the next piece to a task whose `first` and `last` are set. */
MUST_CHECK int task_take_raw_piece(struct task *task, struct trace_bytes *rest, size_t usual_size);

#endif
