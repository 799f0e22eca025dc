#include "decode/etm/native/edge_loop.h"

static inline void change_region(struct targets *targets, struct cached_region *cached,
				 uint32_t atom)
{
	struct walker *walker = targets->walker;
	struct flow *flow = walker->regions.flow;

	*vec_add(&flow->lazy.regions) = (struct region_change){
		.base = cached->region.start,
		.site = cached->region.site,
		.edge = (uint32_t)flow->edge_count + atom,
		.slot = (uint32_t)(cached - walker->regions.slots),
	};
	targets->other = walker->cached;
	walker->cached = cached;
}

block_id targets_search(struct targets *targets, uint64_t address, uint32_t atom)
{
	struct walker *walker = targets->walker;
	struct cached_region *cached = targets->other;
	block_id block = target_at_hand(cached, address);

	if (!block) {
		cached = region_cache_peek(&walker->regions, address);
		if (!cached || !cached->span ||
		    !region_has_instruction_at(&cached->region, address))
			return NO_BLOCK;
		block = block_find(walker->regions.flow->store, cached->span,
				   (uint32_t)(address - cached->region.start));
	}
	if (cached != walker->cached)
		change_region(targets, cached, atom);
	return block;
}
