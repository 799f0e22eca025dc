/* A place in a flow, for those who follow it edge by edge. */
#ifndef INJECT_ETM_CURSOR_H
#define INJECT_ETM_CURSOR_H

#include "decode/etm/flow/flow.h"
#include "inject/sideband/lookup.h"

struct flow_cursor {
	const struct flow *flow;
	struct flow_point at; /* its `instructions` only where times are needed */
	uint64_t base;	      /* these two are of the region */
	const struct site *site;
};

static inline const struct block *cursor_block(const struct flow_cursor *cursor)
{
	return block_at(cursor->flow->store, cursor->flow->edges[cursor->at.edges]);
}

static inline void cursor_note_region(struct flow_cursor *cursor, const struct mark *mark)
{
	if (mark->type != MARK_REGION)
		return;
	cursor->base = mark->value;
	cursor->site = mark->site;
}

/* Jumps to that many taken branches before `to`. False, and it stays, if there are fewer. */
static inline bool cursor_skip(struct flow_cursor *cursor, struct flow_point to, size_t branches,
			       bool counts_instructions)
{
	const struct flow *flow = cursor->flow;
	struct flow_point *at = &cursor->at;
	size_t edge = to.edges;

	if (edge - at->edges <= branches)
		return false;
	while (branches && edge > at->edges)
		branches -= edge_is_taken(flow->store, flow->edges[--edge]);
	if (branches)
		return false;
	for (; at->marks < to.marks && flow->marks[at->marks].edge <= edge; at->marks++)
		cursor_note_region(cursor, &flow->marks[at->marks]);
	at->edges = edge;
	if (counts_instructions)
		at->instructions =
			to.instructions -
			edges_instructions(flow->store, flow->edges + edge, to.edges - edge);
	return true;
}

#endif
