/* Cuts a fragment into pieces, each of one source and, where it can, starting at a sync point. */
#ifndef INJECT_INPUT_SPLITTER_H
#define INJECT_INPUT_SPLITTER_H

#include "inject/input/frame_blocks.h"
#include "inject/input/task.h"
#include "inject/input/trace_ids.h"
#include "inject/plan.h"
#include "inject/stats.h"

/* What all splitters share. */
struct splitting {
	const struct plan *plan;
	struct trace_ids *trace_ids;
	struct stats *stats;
	bool in_step;	   /* keep pieces short, and the sources of a sink level in time */
	size_t unit_count; /* of ETM */
	uint64_t source_count, bytes_read;
	struct frame_blocks blocks;
};

struct splitter;

struct splitter *splitter_new(struct splitting *shared) NEVER_NULL;
void splitter_free(struct splitter *splitter);

/* Takes over the fragment data. The splitter is new or done. */
void splitter_start(struct splitter *splitter, const struct fragment_data *data);

/* Gives the next piece, or NULL if it turns out that there is none. */
MUST_CHECK int splitter_next(struct splitter *splitter, struct task **task);

/* Whether pieces remain that were cut from the same frames as the last one. */
bool splitter_has_pieces(const struct splitter *splitter);
bool splitter_is_done(const struct splitter *splitter);

#endif
