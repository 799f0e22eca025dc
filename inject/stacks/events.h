/*
 * What a flow does that a call stack must follow, and when. Any thread can list that, and pair the
 * calls with their returns, without knowing what came before the flow.
 */
#ifndef INJECT_STACKS_EVENTS_H
#define INJECT_STACKS_EVENTS_H

#include "base/muldiv.h"
#include "decode/etm/flow/mark_reader.h"
#include "format/record.h"
#include "inject/stacks/clues.h"

/* An event's kind is one of these, or an enum instruction_kind. */
enum {
	EVENT_EXCEPTION = KIND_COUNT,
	EVENT_GAP,
};

/* The `detail` of a run. */
enum {
	RUN_LOADS_SP = 1, /* see CLUE_LOADS_SP */
	RUN_CALLS_TAIL,	  /* its indirect jump leads to no older frame */
};

/* A region of code, or where an exception or a gap is. */
struct event_place {
	const struct site *site;
	uint64_t address;	 /* as the `value` of its mark */
	struct named_file *file; /* the site's */
};

/*
 * An exception, a gap, or a run: blocks of one region, of which only the last may call, return or
 * jump indirectly. Each event begins where the one before ends.
 */
struct stack_event {
	uint64_t end; /* how many instructions of the flow lie before that */
	uint32_t place;
	uint32_t first, after; /* offsets: of the first instruction, and after the last */
	/*
	 * Of a call: the run that it returns to, or 0. All that lies between is plain calls and
	 * their returns, so it leaves the stack as it was, but for a landing. The second is a later
	 * such run, or 0: the calls up to there add no new landing.
	 */
	uint32_t resumes, repeats;
	/*
	 * Of a run: that of its last instruction if that branches, else plain. An indirect jump
	 * that stays in its function counts as a direct one.
	 */
	uint8_t kind;
	uint8_t detail, passage; /* as in a mark, if it is one */
};

/* What the formats of calls need of an event too. */
struct event_extent {
	uint32_t end_edge;
	/* Offsets: of its lowest byte, and after its highest. They take in the runs that repeat. */
	uint32_t lowest, highest;
	uint32_t timestamp; /* none before this one comes after its end */
	uint64_t time;	    /* of its end, or 0 */
};

/* All zeros is an empty one. */
struct stack_events {
	const struct flow *flow;
	struct names *names;
	VEC(struct stack_event) list;	  /* the first stands for the start of the flow */
	VEC(struct event_extent) extents; /* one for each, if they are wanted */
	VEC(struct event_place) places;
	VEC(uint64_t) switches;	      /* the `end` of each run that may resume a parked stack */
	struct timestamps timestamps; /* in perf's time. Without them, times are coarser */
	size_t height;		      /* the most calls that were open at once */
	uint64_t earliest, latest;    /* no site moves a time that lies between these */

	/* How far the listing has got. */
	size_t edges, changes;
	size_t examined;     /* the events before it have their clues */
	size_t marked_edges; /* the marks before that edge are listed */
	uint32_t region;
	struct table regions;
};

/*
 * Lists all but the flow's last edge, which the decoder may still change. It lists extents if the
 * names have labels, and timestamps if there is a `clock`.
 */
void stack_events_begin(struct stack_events *events, const struct flow *flow, struct names *names,
			const struct time_conv *clock);

/* Lists the rest, once the flow is whole, and in the order of the recording. */
void stack_events_end(struct stack_events *events);
void stack_events_free(struct stack_events *events);

/* Of an instruction that lies after the first timestamp, and not after the second. */
static inline uint64_t time_between(const struct timestamp *from, const struct timestamp *to,
				    uint64_t instruction)
{
	return from->time + muldiv(to->time - from->time, instruction - from->instructions,
				   to->instructions - from->instructions);
}

/* Whether going from one site to the other leaves the thread, its program and its level alone. */
static inline bool sites_share_stack(const struct site *a, const struct site *b)
{
	return a == b || (a->tid == b->tid && a->pid == b->pid && a->mode == b->mode &&
			  a->thread_born == b->thread_born && a->space_born == b->space_born);
}

#endif
