#include "decode/etm/native/edge_loop.h"

#include "decode/etm/native/inference.h"

enum {
	MAX_LOOKAHEAD = 63 /* atoms in a pattern */
};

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

bool decide_fork(struct walker *walker, const struct cached_region *cached, const struct scan *scan,
		 uint32_t atom, size_t address)
{
	edge_id *edges = walker->regions.flow->edges + walker->regions.flow->edge_count;
	struct lookahead ahead = { .atoms = 1, .ending = ENDS_LATER };
	uint32_t end = scan->atoms_before_address[address];
	block_id version;

	if (end - atom > MAX_LOOKAHEAD) {
		end = atom + MAX_LOOKAHEAD;
	} else if (address < scan->address_count) {
		ahead.ending = ENDS_AT_ADDRESS;
		ahead.address = scan_address(scan, address);
	}
	while (end-- > atom)
		ahead.atoms = ahead.atoms << 1 | edge_executed(edges[end]);
	version = infer_version(walker, cached, edge_block(edges[atom]), ahead);
	if (version)
		edges[atom] = edge_from(version, edge_executed(edges[atom]));
	return version;
}
