/*
 * What both decoders make of trace: the blocks that ran, one edge each, and sparse marks between
 * them for everything else. A reader that wants few instructions can hop from mark to mark.
 */
#ifndef DECODE_ETM_FLOW_FLOW_H
#define DECODE_ETM_FLOW_FLOW_H

#include "base/alloc.h"
#include "decode/etm/native/lap.h"
#include "decode/exception.h"
#include "decode/gap.h"

enum mark_type {
	MARK_MILESTONE, /* only carries the instruction count */
	MARK_REGION,	/* later blocks lie at `value` + their offset, in `site` */
	MARK_GAP,	/* `detail` is an enum gap_reason; `value` the next address, or 0 */
	MARK_EXCEPTION, /* `detail` is an enum exception_type; `value` the preferred return address
			 */
	MARK_TIMESTAMP, /* `value`, and `cycles` since the last cycle count */
	MARK_CYCLES,	/* `cycles` since the last one */
};

struct mark {
	uint64_t instructions; /* that ran before it */
	uint64_t value;
	const void *site; /* the code finder's tag, or NULL */
	uint32_t edge;	  /* how many edges come before it */
	uint32_t cycles;
	uint8_t type, detail;
};

/* Edges that were counted but not written, and all that it takes to run their lap again. */
struct fold {
	const uint8_t *at;
	struct span *span;
	uint64_t base, addresses[3];
	uint64_t instructions;
	uint32_t edge, end;
	block_id block; /* BLOCK_UNLINKED if it starts at the latest address */
	uint16_t size;	/* of its packets */
	bool is_open;
};

struct flow {
	struct block_cache *cache;
	edge_id *edges;
	size_t edge_count, edge_capacity;
	struct mark *marks;
	size_t mark_count, mark_capacity;
	struct fold *folds; /* they need the trace bytes */
	size_t fold_count, fold_capacity;
	uint64_t instructions;
};

void flow_clear(struct flow *flow);
void flow_free(struct flow *flow);

/* Makes room for `count` more edges. */
void flow_reserve(struct flow *flow, size_t count);

/* Makes room for what that much trace is likely to give, as growing means copying. */
void flow_expect(struct flow *flow, size_t bytes, bool with_folds);

void flow_add_edge(struct flow *flow, edge_id edge);
void flow_drop_edge(struct flow *flow);

/* For the `count` edges that take the lap to the packet at `to`. */
static inline void flow_add_fold(struct flow *flow, const struct lap *lap, const uint8_t *to,
				 uint32_t count)
{
	if (flow->fold_count == flow->fold_capacity)
		flow->folds = vec_grow(flow->folds, &flow->fold_capacity, flow->fold_count + 1,
				       sizeof(*flow->folds));
	flow->folds[flow->fold_count++] = (struct fold){
		.at = lap->at,
		.span = lap->span,
		.base = lap->base,
		.addresses = { lap->addresses[0], lap->addresses[1], lap->addresses[2] },
		.instructions = lap->instructions,
		.edge = (uint32_t)lap->edge,
		.end = (uint32_t)lap->edge + count,
		.block = lap->ends_with_address ? BLOCK_UNLINKED : lap->block,
		.size = (uint16_t)(to - lap->at),
	};
}

void flow_open_folds(const struct flow *flow, size_t first, size_t end);

/* Call it before reading the edges from `first` up to `end`. It may move the blocks. */
static inline void flow_unfold(const struct flow *flow, size_t first, size_t end)
{
	if (flow->fold_count && first < end)
		flow_open_folds(flow, first, end);
}

/* Fills in the mark's position. */
static inline void flow_add_mark(struct flow *flow, struct mark mark)
{
	if (!flow->marks || flow->mark_count == flow->mark_capacity)
		flow->marks = vec_grow(flow->marks, &flow->mark_capacity, flow->mark_count + 1,
				       sizeof(mark));
	mark.edge = (uint32_t)flow->edge_count;
	mark.instructions = flow->instructions;
	flow->marks[flow->mark_count++] = mark;
}

void flow_add_gap(struct flow *flow, enum gap_reason reason, uint64_t next_address);

/* Adds `count` instructions in a row, of which the last is as `like` says. */
void flow_add_run(struct flow *flow, struct block like, uint64_t count, bool executed);

/* A place in a flow: how much of it lies before. */
struct flow_point {
	size_t marks, edges;
	uint64_t instructions;
};

static inline struct flow_point flow_end(const struct flow *flow)
{
	return (struct flow_point){ flow->mark_count, flow->edge_count, flow->instructions };
}

static inline struct flow_point flow_after_mark(const struct flow *flow, size_t index)
{
	return (struct flow_point){ index + 1, flow->marks[index].edge,
				    flow->marks[index].instructions };
}

/*
 * Moves `at`, which is past all marks before the flow's instruction number `count`, to the edge of
 * that instruction.
 */
void flow_seek(const struct flow *flow, struct flow_point *at, uint64_t count);

/* Copies a part of `from`, blocks and all: `to` needs nothing of it or its cache afterwards. */
void flow_append(struct flow *to, const struct flow *from, struct flow_point begin,
		 struct flow_point end);

/* For a flow without folds. */
void flow_drop_front(struct flow *flow, struct flow_point end);

#endif
