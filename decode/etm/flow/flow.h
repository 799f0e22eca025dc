/*
 * What both decoders make of trace: the blocks that ran, one edge each, and sparse marks between
 * them for everything else. A reader that wants few instructions can hop from mark to mark.
 */
#ifndef DECODE_ETM_FLOW_FLOW_H
#define DECODE_ETM_FLOW_FLOW_H

#include "base/alloc.h"
#include "decode/etm/flow/blocks.h"
#include "decode/etm/packet/config.h"
#include "decode/exception.h"
#include "decode/gap.h"

enum mark_type {
	MARK_REGION,	/* later blocks lie at `value` + their offset, in `site` */
	MARK_GAP,	/* `detail` is an enum gap_reason; `value` the next address, or 0 */
	MARK_EXCEPTION, /* `detail` is an enum exception_type; `value` the preferred return address
			 */
	MARK_TIMESTAMP, /* `value`; `cycles` since the last count; `detail` if it had a marker */
	MARK_CYCLES,	/* `cycles` since the last one */
	MARK_TIMESTAMP_MARKER, /* the next timestamp belongs here, and is not in this flow yet */
};

struct mark {
	uint64_t instructions; /* that ran before it */
	uint64_t value;
	const void *site; /* the code finder's tag, or NULL */
	uint32_t edge;	  /* how many edges come before it */
	uint32_t cycles;
	uint8_t type, detail;
	uint8_t passage; /* of a gap: an enum gap_passage */
	bool is_repeat;	 /* a gap that only goes on with the loss before */
};

/* From `edge` on, as after a MARK_REGION. */
struct region_change {
	uint64_t base;
	const void *site;
	uint32_t edge;
	uint32_t slot; /* in the region cache, while its scan is followed */
};

/* Up to 64 bytes of trace that hold timestamps or cycle counts. The masks pick packets. */
struct timing_chunk {
	const uint8_t *bytes;
	uint64_t atoms, timestamps, cycles;
	uint64_t places;    /* unless 0: a timestamp lies at the last of these up to its packet */
	uint64_t timestamp; /* the latest before it, as timestamp_spread() gives it */
	uint32_t edge;	    /* of its first atom */
	uint32_t cycle_threshold;
};

/* Of a mask that is not 0. */
static inline uint64_t highest_bit(uint64_t mask)
{
	return UINT64_C(1) << (63 - __builtin_clzll(mask));
}

struct milestone {
	size_t edge;
	uint64_t instructions; /* before that edge */
};

/* The fast path makes no marks. It notes what it takes to make them: see mark_reader.h. */
struct lazy_marks {
	VEC(struct region_change) regions;
	VEC(struct timing_chunk) timings;
	VEC(struct milestone) milestones;
	const struct etm_config *config;
	uint64_t timestamp;  /* the flow's latest, lazy or not */
	bool time_runs_back; /* somewhere in the flow */
};

/* Bytes of trace that gave no edge. */
struct loss {
	enum loss_cause cause;
	const void *site; /* of the code at fault, or NULL */
	uint64_t bytes;
};

struct flow {
	struct block_store *store;
	edge_id *edges;
	size_t edge_count, edge_capacity;
	struct mark *marks;
	size_t mark_count, mark_capacity;
	size_t marker;		     /* 1 + the index of its only MARK_TIMESTAMP_MARKER, or 0 */
	size_t first_lost_timestamp; /* likewise; see region_cache_add_timestamp() */
	struct lazy_marks lazy;
	VEC(struct loss) losses; /* of the trace that it was decoded from; never copied */
	uint64_t instructions;
};

void flow_clear(struct flow *flow);
void flow_free(struct flow *flow);

/* Makes room for `count` more edges. */
void flow_reserve(struct flow *flow, size_t count);

/* Makes room for what that much trace is likely to give, as growing means copying. */
void flow_expect(struct flow *flow, size_t bytes);

void flow_add_edge(struct flow *flow, edge_id edge);
void flow_drop_edge(struct flow *flow);

static inline void flow_push_mark(struct flow *flow, struct mark mark)
{
	if (!flow->marks || flow->mark_count == flow->mark_capacity)
		flow->marks = vec_grow(flow->marks, &flow->mark_capacity, flow->mark_count + 1,
				       sizeof(mark));
	flow->marks[flow->mark_count++] = mark;
}

/*
 * For a mark that has its position. A timestamp takes the place of the marker before it. A gap or
 * another marker voids that marker. A cycle count moves it along, as a timestamp's cycles are those
 * since the last count before its packet.
 */
void flow_place_mark(struct flow *flow, const struct mark *mark);
void flow_void_marker(struct flow *flow);

/* As flow_place_mark(), at the flow's end. */
static inline void flow_add_mark(struct flow *flow, struct mark mark)
{
	mark.edge = (uint32_t)flow->edge_count;
	mark.instructions = flow->instructions;
	if (mark.type == MARK_EXCEPTION || (mark.type == MARK_GAP && !mark.is_repeat))
		flow->first_lost_timestamp = 0;
	if (flow->marker || mark.type == MARK_TIMESTAMP_MARKER) {
		/* With its own address taken, the mark would go through memory on the usual path
		 * too. */
		const struct mark copy = mark;

		flow_place_mark(flow, &copy);
	} else {
		flow_push_mark(flow, mark);
	}
}

void flow_add_timestamp(struct flow *flow, uint64_t timestamp, uint32_t cycles);
void flow_add_gap(struct flow *flow, enum gap_reason reason, uint64_t next_address);
void flow_add_loss(struct flow *flow, struct loss loss);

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

/*
 * Copies a part of `from`, blocks and all: `to` needs nothing of it or its store afterwards.
 * Neither has lazy marks. This is where a timestamp meets a marker from an earlier flow.
 */
void flow_append(struct flow *to, const struct flow *from, struct flow_point begin,
		 struct flow_point end);

/*
 * Counts the bytes that a decoder passes over while it cannot follow the program. A loss starts
 * with the packet that cannot be followed, and ends before the next one that gives an instruction.
 * This much lasts from one piece of a trace to the next.
 */
struct loss_state {
	enum loss_cause cause; /* of the loss under way, if any */
	const void *site;      /* of its code, or NULL */
	uint64_t filler;       /* the last bytes skipped, which are padding unless others follow */
};

/* For atoms that have no address to start from. An earlier cause stands. */
static inline void loss_lack_address(struct loss_state *state)
{
	if (!state->cause)
		state->cause = LOSS_UNSYNCED;
}

/* For packets that were just decoded and are no padding. */
static inline void loss_count_packets(const struct loss_state *state, struct flow *flow,
				      size_t size)
{
	if (state->cause)
		flow_add_loss(flow, (struct loss){ state->cause, state->site, size });
}

/* For bytes that could not be read as packets. Clear `filler` at the next sync point. */
void loss_count_skipped(struct loss_state *state, struct flow *flow, enum loss_cause cause,
			const uint8_t *bytes, size_t size);

bool loss_state_equal(const struct loss_state *a, const struct loss_state *b);

#endif
