/*
 * Pieces of trace that is not in frames, read only when they are loaded. A fragment is divided at
 * nominal offsets, and both neighbours move their boundary on to the same sync point or record.
 */
#ifndef INJECT_INPUT_RAW_PIECE_H
#define INJECT_INPUT_RAW_PIECE_H

#include "inject/input/fragment_data.h"
#include "inject/input/task.h"

/* The nominal size of the fragment's next piece. All of a fragment has one `usual_size`. */
static inline size_t raw_piece_size(const struct fragment_data *rest, size_t usual_size)
{
	return rest->size < usual_size + usual_size / 2 ? rest->size : usual_size;
}

/* The timestamp after the next piece's first sync point, or 0. */
MUST_CHECK int raw_piece_first_timestamp(const struct fragment_data *rest, size_t usual_size,
					 const struct etm_config *unit, uint64_t *ticks);

/*
 * Gives the next piece to a task whose `first` and `last` are set. It is read at once unless it
 * lies in the input file.
 */
MUST_CHECK int raw_piece_take(struct task *task, struct fragment_data *rest, size_t usual_size);

/* For a task with `unread`, on any thread. */
MUST_CHECK int raw_piece_load(struct task *task);

void raw_piece_free(struct raw_piece *piece);

#endif
