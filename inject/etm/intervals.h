/*
 * One source's trace in one fragment, on its way to the sampler. It reads the flows as intervals,
 * skips the marks that no sample needs, and holds back the instructions that cannot be dated yet.
 */
#ifndef INJECT_ETM_INTERVALS_H
#define INJECT_ETM_INTERVALS_H

#include "base/queue.h"
#include "decode/etm/decoder.h"
#include "decode/etm/flow/mark_reader.h"
#include "inject/etm/loss_stats.h"
#include "inject/etm/sampler.h"

/* A decoded piece, which does not change once a source has it. The last user frees it. */
struct shared_piece {
	struct etm_work work;
	struct stack_events events[2]; /* of its flows, if stacks are followed */
	struct buffer trace;	       /* that its lazy marks point into, once its task is gone */
	atomic_uint users;
};

void shared_piece_release(struct shared_piece *piece);

/* A CPU, or a thread in a per-thread recording. */
struct buffer_state {
	struct counters counters;
	bool is_cut;		     /* its last source has ended in lost trace */
	struct source_state *latest; /* to have executed anything, if the merge needs to know */
};

struct source_state {
	/* A copy has none of these. */
	struct buffer_state *buffer;
	uint64_t since, until, horizon; /* of the fragment */
	struct sideband *sideband;	/* in which it holds that horizon */
	struct etm_source decoder;
	struct loss_stats loss_stats;
	bool is_queued;
	bool is_lost; /* it follows lost trace, and has yet to show when that ended */
	size_t copy;  /* its place among the latest replay's sources, if it is there */

	uint64_t id;
	bool is_merged;
	struct clock clock;
	struct sampler sampler;
	struct counters copied_counters;

	struct flow held;	 /* what comes before the pieces; it uses its store */
	struct flow_point taken; /* of `held` */
	QUEUE(struct shared_piece *) pieces;
	size_t flow_index;	   /* among their flows. Those before wait for the follower */
	struct mark_reader reader; /* of that flow, if its `source` is set */
	struct flow_point read;	   /* of the reader's flow: taken or held */
	bool is_complete;	   /* no more pieces are to come */
};

/* Between two turns. `stacks` is as for follower_copy(). */
struct source_state *source_copy(const struct source_state *source,
				 struct stack_set *stacks) NEVER_NULL;
void source_free(struct source_state *source);

void source_add(struct source_state *source, struct shared_piece *piece);
size_t source_held_bytes(const struct source_state *source);

/* What a source does while the others wait. */
struct turn {
	bool is_due;		   /* its first interval need not be independent of other sources */
	struct stretch next;	   /* gets the interval that it stops at, if it does */
	uint64_t intervals, edges; /* get what it has taken */
};

/*
 * Takes intervals up to one that has to wait for its turn in the merge, and then returns true. Or
 * it runs out of them; or it reaches the part's end, after which it can only be freed.
 */
bool source_take_turn(struct source_state *source, struct part part, struct turn *turn);

/* Its samples to come are no older. */
static inline uint64_t source_watermark(const struct source_state *source)
{
	return source->clock.is_dated && !source->clock.now.ticks ? source->since
								  : source->clock.now.time;
}

static inline bool plan_extends_samples(const struct plan *plan)
{
	return plan->adds_branch_stacks || plan->adds_call_chains;
}

/* Else a sample needs only the marks around it, and most can stay lazy. */
static inline bool plan_needs_every_mark(const struct plan *plan)
{
	return plan->periods[ETM_CYCLES] || plan_extends_samples(plan) ||
	       plan->dates_calls_by_cycles;
}

#endif
