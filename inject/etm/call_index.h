/*
 * Where a flow calls and returns, and when. Any thread can pick that out, so that the one which
 * applies them in order looks at few edges.
 */
#ifndef INJECT_ETM_CALL_INDEX_H
#define INJECT_ETM_CALL_INDEX_H

#include "base/muldiv.h"
#include "decode/etm/flow/mark_reader.h"
#include "format/record.h"

/* Blocks in a row, of which only the last calls, returns or jumps indirectly. */
struct block_run {
	uint32_t end,
		instructions; /* how many edges and instructions of the flow lie before its end */
	uint32_t lowest, highest; /* offsets: of its first byte, and after its last */
	uint32_t after, target;	  /* offsets: after the branch, and where that leads */
	uint8_t kind;		  /* of the branch; KIND_PLAIN if it is not taken */
	uint32_t timestamp;	  /* the first that is not before its end */
	uint64_t time;		  /* of its end, or 0 */
};

static inline bool block_run_lies_in(const struct block_run *run, uint64_t offset, uint64_t size)
{
	return run->lowest - offset < size && run->highest - 1 - offset < size;
}

/* All zeros is an empty one, which only makes the tracker slower and its times coarser. */
struct call_index {
	VEC(struct block_run) runs;
	struct timestamps timestamps; /* in perf's time */
};

/* Of the flow's instruction number `count`, which lies between timestamp `after` and the one
 * before. */
static inline uint64_t timestamps_interpolate(const struct timestamp *after, uint64_t count)
{
	return after[-1].time + muldiv(after->time - after[-1].time, count - after[-1].instructions,
				       after->instructions - after[-1].instructions);
}

/* Without a `clock` it lists no timestamps. */
void call_index_make(struct call_index *index, const struct flow *flow,
		     const struct time_conv *clock);
void call_index_free(struct call_index *index);

#endif
