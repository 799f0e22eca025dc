/*
 * Works out from the trace ahead how a patch site was patched. It follows every path that the
 * patches allow, an atom at a time, and drops those that the trace refutes. Only the CPU's
 * capabilities are remembered, so nothing can go stale when a static key flips.
 */
#ifndef DECODE_ETM_NATIVE_INFERENCE_H
#define DECODE_ETM_NATIVE_INFERENCE_H

#include "decode/etm/native/lookahead.h"
#include "decode/etm/native/walker.h"

enum verdict_kind {
	VERDICT_DECIDED,   /* `version` ran */
	VERDICT_UNDECIDED, /* several paths fit the trace */
	VERDICT_REFUTED,   /* none does */
	VERDICT_DEFERRED,  /* it needs packets or regions that only the walker may ask for */
};

struct verdict {
	uint8_t kind; /* an enum verdict_kind */

	/* If it is undecided: all paths are in this state after so many atoms. */
	uint8_t source;	 /* an enum pc_source */
	uint8_t passage; /* an enum gap_passage */
	uint8_t pops;	 /* from the walker's return stack, or ALL_RETURNS_LOST */
	uint32_t atoms;
	uint64_t pc;

	block_id version;
};

enum {
	ALL_RETURNS_LOST = UINT8_MAX
};

/*
 * For the `fork` in that region, which the first atom ahead leaves. If `ahead` has packets, it may
 * find regions, which invalidates `cached`.
 */
struct verdict infer_patch(struct walker *walker, const struct cached_region *cached, block_id fork,
			   struct lookahead *ahead);

/* The same for a lookahead without packets, if that decides it; else NO_BLOCK. */
block_id infer_version(struct walker *walker, const struct cached_region *cached, block_id fork,
		       struct lookahead ahead);

#endif
