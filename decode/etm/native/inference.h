/*
 * Works out from the trace ahead how a patch site was patched. It follows every path that the
 * patches allow, an atom at a time, and drops those that the trace refutes. Only the CPU's
 * capabilities are remembered, so nothing can go stale when a static key flips.
 */
#ifndef DECODE_ETM_NATIVE_INFERENCE_H
#define DECODE_ETM_NATIVE_INFERENCE_H

#include "decode/etm/native/paths.h"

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
