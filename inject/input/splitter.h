/* Cuts a fragment into pieces, each of one source and, where it can, starting at a sync point. */
#ifndef INJECT_INPUT_SPLITTER_H
#define INJECT_INPUT_SPLITTER_H

#include "decode/etm/packet/frames.h"
#include "inject/input/fragment_data.h"
#include "inject/input/task.h"
#include "inject/input/trace_ids.h"
#include "inject/stats.h"

/* What all splitters share. */
struct splitting {
	struct trace_ids *trace_ids;
	struct stats *stats;
	bool in_step; /* keep pieces short, and the sources of a sink level in time */
	uint64_t source_count, bytes_read;
	struct buffer frames;
};

struct source;

struct splitter {
	struct splitting *shared;
	struct fragment_data fragment_data;
	struct deformatter deformatter;
	VEC(struct source) sources; /* in the order of their first bytes */
	QUEUE(struct task *) pieces;
	bool finished;
};

/* Takes over the fragment data. */
void splitter_open(struct splitter *splitter, struct splitting *shared,
		   const struct fragment_data *fragment_data);
void splitter_close(struct splitter *splitter);

/* Cuts until there is something in `pieces`, or it has `finished`. */
MUST_CHECK int splitter_fill(struct splitter *splitter);

#endif
