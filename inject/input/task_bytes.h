/*
 * Gives tasks their trace. So that little is done under the input's lock, a task is mostly just
 * told where its bytes are, and task_load() fetches them.
 */
#ifndef INJECT_INPUT_TASK_BYTES_H
#define INJECT_INPUT_TASK_BYTES_H

#include "inject/input/frame_blocks.h"
#include "inject/input/task.h"

struct task *task_new(enum task_kind kind) NEVER_NULL;

/* Adds unpacked bytes, and takes over a reference to their block. */
void task_add_slice(struct task *task, struct slice slice);

/* Has the task unpack some of the blocks to come. */
void task_unpack_ahead(struct task *task, struct frame_blocks *blocks);

/*
 * Trace that is not in frames is divided at nominal offsets, and both neighbours move their
 * boundary on to the same sync point or record. All of a fragment has one `usual_size`.
 */
static inline size_t raw_piece_size(const struct trace_bytes *rest, size_t usual_size)
{
	return rest->size < usual_size + usual_size / 2 ? rest->size : usual_size;
}

/* The timestamp after the next piece's first sync point, or 0. */
MUST_CHECK int raw_piece_first_timestamp(const struct trace_bytes *rest, size_t usual_size,
					 const struct etm_config *unit, uint64_t *ticks);

/* Gives the next piece to a task whose `first` and `last` are set. */
MUST_CHECK int task_take_raw_piece(struct task *task, struct trace_bytes *rest, size_t usual_size);

#endif
