/* The paths that may have run from a patch site on, all followed in step through the trace. */
#ifndef DECODE_ETM_NATIVE_PATHS_H
#define DECODE_ETM_NATIVE_PATHS_H

#include "decode/etm/native/lookahead.h"
#include "decode/etm/native/walker.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

enum {
	/* Beyond these a site stays undecided. */
	MAX_ATOMS = 1024,
	MAX_PATHS = 64,
	MAX_CALLS = 255,
};

enum verdict_kind {
	VERDICT_DECIDED,   /* `version` ran */
	VERDICT_UNDECIDED, /* several paths fit the trace */
	VERDICT_REFUTED,   /* none does */
	VERDICT_DEFERRED,  /* it needs packets or regions that only the walker may ask for */
};

struct verdict {
	uint8_t kind; /* an enum verdict_kind */

	/* If it is undecided: all paths are in this state after so many atoms. */
	uint8_t source;	       /* an enum pc_source */
	uint8_t passage;       /* an enum gap_passage */
	uint8_t pops;	       /* from the walker's return stack, or ALL_RETURNS_LOST */
	uint16_t instructions; /* that have run before the gap, on any path */
	uint32_t atoms;
	uint64_t pc;
	uint64_t pushed; /* on the return stack after that, or 0 */

	block_id version;
};

enum {
	ALL_RETURNS_LOST = UINT8_MAX
};

struct path {
	struct verdict verdict; /* if this path, with those that it has absorbed, were the truth */
	struct span *span;
	uint64_t base;	/* of the span */
	uint64_t pc;	/* where its block starts */
	uint64_t jumps; /* a hash of the branches that it has taken */
	block_id block; /* NO_BLOCK if it has yet to be looked up */
	uint8_t call;	/* the innermost of those that it has made, or 0 */
	uint8_t pops;	/* from the walker's return stack */
	uint8_t cost;
};

struct call {
	uint64_t return_address;
	uint8_t outer;
};

/* The cheapest of the paths that can be followed no further, and are not refuted. */
struct survivor {
	struct verdict verdict;
	uint8_t cost;
	struct verdict ending; /* a gap up to where they all end */
};

struct search {
	struct walker *walker;
	struct block_store *store;
	struct lookahead *ahead;
	uint64_t site;	 /* where the fork starts */
	uint32_t atoms;	 /* that have been taken */
	uint16_t shared; /* instructions that all versions of the site have */
	bool executed;	 /* the next */
	bool is_deferred;
	bool has_weighed; /* a path was dropped that the trace had not refuted */
	unsigned budget;
	struct survivor survivor;
	size_t path_count, arrival_count, call_count;
	struct path paths[MAX_PATHS];	 /* between two atoms */
	struct path arrivals[MAX_PATHS]; /* each in a block that the next atom can end */
	struct call calls[MAX_CALLS + 1];
};

/* Starts a path in each version of the fork that the first atom can end. */
void paths_begin(struct search *search, struct walker *walker, const struct cached_region *cached,
		 block_id fork, struct lookahead *ahead);

/* From `arrivals` over the next atom to `paths`. Returns whether the ending follows that atom. */
bool paths_leave_blocks(struct search *search);

/* From `paths` to `arrivals`. */
void paths_enter_blocks(struct search *search);

/* Takes the cheapest paths past the ending, if that is an address and more atoms follow it. */
bool paths_pass_address(struct search *search);

/* The verdict that these paths and the survivor agree on, or NULL. */
const struct verdict *paths_agree(const struct search *search, const struct path *paths,
				  size_t count);

/* Notes that the version has run, and so that its conditions hold. */
void learn_conditions(const struct walker *walker, const struct version *version);

#endif
