#include "decode/etm/flow/region_cache.h"

struct cached_region *region_cache_peek(struct region_cache *regions, uint64_t address)
{
	for (unsigned i = 0; i < regions->current_count; i++) {
		uint8_t index = regions->current[i];
		struct cached_region *slot = &regions->slots[index];

		if (address - slot->region.start >= slot->region.size)
			continue;
		regions->current[i] = regions->current[i / 2];
		regions->current[i / 2] = index;
		return slot;
	}
	return NULL;
}

/* Returns true, as its callers tell theirs. */
static bool forget(struct region_cache *regions)
{
	regions->slot_count = regions->current_count = 0;
	regions->has_transient = false;
	regions->marked = NULL;
	return true;
}

struct cached_region *region_cache_find(struct region_cache *regions, uint64_t address)
{
	struct cached_region *slot = region_cache_peek(regions, address);

	if (slot)
		return slot;
	if (regions->slot_count == REGION_SLOTS)
		forget(regions);
	regions->current[regions->current_count++] = (uint8_t)regions->slot_count;
	slot = &regions->slots[regions->slot_count++];
	*slot = (struct cached_region){ .context = regions->position->context };
	regions->find(regions->owner, regions, address, &slot->region);
	regions->has_transient |= slot->region.transient;
	return slot;
}

void region_cache_mark(struct region_cache *regions, const struct cached_region *cached)
{
	regions->position->loss = (struct loss_state){ 0 };
	regions->flow->first_lost_timestamp = 0;
	if (regions->marked == cached)
		return;
	regions->marked = cached;
	flow_add_mark(regions->flow, (struct mark){ .type = MARK_REGION,
						    .value = cached->region.start,
						    .site = cached->region.site });
}

bool etm_context_equal(const struct etm_context *a, const struct etm_context *b)
{
	return a->known == b->known && a->has_thread == b->has_thread &&
	       a->in_guest == b->in_guest && a->level == b->level && a->thread == b->thread;
}

/*
 * EL1 is a guest if the host kernel runs at EL2. The configuration tells, or else the trace does:
 * only such a kernel has EL2 addresses in the upper half.
 */
static bool is_guest(const struct region_cache *regions, uint8_t level, uint64_t address)
{
	const struct etm_context *old = &regions->position->context;

	if (level > 1)
		return false;
	if (level == 0 || old->in_guest)
		return old->in_guest;
	return regions->config->thread_in_vmid || (old->level == 2 && address >> 63);
}

bool region_cache_set_context(struct region_cache *regions, const struct packet_context *context,
			      uint64_t address)
{
	struct etm_context *current = &regions->position->context, updated = *current;

	updated.known = true;
	updated.level = context->level;
	updated.in_guest = is_guest(regions, context->level, address);
	if (regions->config->thread_in_vmid && context->has_vmid) {
		updated.has_thread = true;
		updated.thread = context->vmid;
	} else if (regions->config->thread_in_context_id && context->has_context_id) {
		updated.has_thread = true;
		updated.thread = context->context_id;
	}
	if (etm_context_equal(current, &updated))
		return false;
	*current = updated;
	if (regions->has_transient)
		return forget(regions);
	/* The others stay, so that a system call costs no questions. */
	regions->current_count = 0;
	regions->marked = NULL;
	for (unsigned i = 0; i < regions->slot_count; i++) {
		if (etm_context_equal(&regions->slots[i].context, current))
			regions->current[regions->current_count++] = (uint8_t)i;
	}
	return true;
}

bool region_cache_time_passes(struct region_cache *regions)
{
	return regions->has_transient && forget(regions);
}

static void scan_ahead(struct region_cache *regions)
{
	struct packet_history history = *regions->history;
	const uint8_t *at = regions->ahead;
	struct packet packet;
	size_t size;

	regions->last_gap = NULL;
	regions->next_timestamp = 0;
	regions->scanned_to = regions->end + 1;
	while ((size = packet_parse(regions->config, &history, at, (size_t)(regions->end - at),
				    &packet))) {
		at += size;
		if (packet.kind == PACKET_TRACE_ON || packet.kind == PACKET_OVERFLOW)
			regions->last_gap = at;
		if (packet.kind == PACKET_TIMESTAMP)
			regions->next_timestamp = packet.value;
		if (regions->next_timestamp || packet.kind == PACKET_BAD) {
			regions->scanned_to = at;
			return;
		}
	}
}

uint64_t region_cache_timestamp(struct region_cache *regions)
{
	uint64_t previous = regions->position->timestamp;

	if (!regions->ahead)
		return previous;
	if (!regions->scanned_to || regions->ahead >= regions->scanned_to)
		scan_ahead(regions);
	/* A timestamp beyond a pause says nothing about the instructions before the pause. */
	if (!regions->next_timestamp ||
	    (previous && regions->last_gap && regions->last_gap > regions->ahead))
		return previous;
	return regions->next_timestamp;
}

void region_cache_add_exception(struct region_cache *regions, enum exception_type type,
				uint64_t address)
{
	const void *site =
		region_cache_find(regions, address - (type == EXCEPTION_CALL ? 2 : 0))->region.site;

	flow_add_mark(regions->flow, (struct mark){ .type = MARK_EXCEPTION,
						    .detail = (uint8_t)type,
						    .value = address,
						    .site = site });
}

static struct loss_state loss_for(enum gap_reason reason, const void *site)
{
	if (reason == GAP_UNTRACED_PATH)
		return (struct loss_state){ .cause = LOSS_UNTRACED_PATH };
	return (struct loss_state){
		.cause = reason == GAP_MISSING_CODE ? LOSS_MISSING_CODE : LOSS_CODE_MISMATCH,
		.site = site,
	};
}

static bool is_gap_in(const struct mark *mark, enum gap_reason reason, const void *site)
{
	return mark->type == MARK_GAP && mark->detail == reason && mark->site == site;
}

void region_cache_add_code_gap(struct region_cache *regions, enum gap_reason reason,
			       uint64_t address)
{
	struct flow *flow = regions->flow;
	const struct mark *last = flow->mark_count ? &flow->marks[flow->mark_count - 1] : NULL;
	const struct code_region *region = &region_cache_find(regions, address)->region;
	struct loss_state *loss = &regions->position->loss;
	bool is_repeat = reason == GAP_MISSING_CODE && loss->cause == LOSS_MISSING_CODE &&
			 loss->site == region->site;

	regions->has_met_live_patching |= reason == GAP_CODE_MISMATCH && region->patches;
	*loss = loss_for(reason, region->site);
	/* Every address in missing code brings us here again. */
	if (last && is_gap_in(last, reason, region->site) && last->edge == flow->edge_count)
		return;
	flow_add_mark(flow, (struct mark){ .type = MARK_GAP,
					   .detail = (uint8_t)reason,
					   .value = address,
					   .site = region->site,
					   .is_repeat = is_repeat });
}

bool region_cache_is_in_missing_code(const struct region_cache *regions)
{
	const struct flow *flow = regions->flow;
	size_t count = flow->mark_count;

	while (count && flow->marks[count - 1].type == MARK_CYCLES)
		count--;
	return count &&
	       is_gap_in(&flow->marks[count - 1], GAP_MISSING_CODE, regions->position->loss.site);
}

void region_cache_add_timestamp(struct region_cache *regions, uint64_t timestamp, uint32_t cycles)
{
	const struct loss_state *loss = &regions->position->loss;
	struct flow *flow = regions->flow;
	size_t first = flow->first_lost_timestamp;

	if (!regions->skips_lost_time || loss->cause != LOSS_MISSING_CODE) {
		first = 0;
	} else if (first && timestamp >= flow->lazy.timestamp) {
		flow->mark_count = first;
		flow->marker = 0;
		flow_add_mark(flow, (struct mark){ .type = MARK_GAP,
						   .detail = GAP_MISSING_CODE,
						   .site = loss->site });
	} else {
		flow_void_marker(flow);
		first = region_cache_is_in_missing_code(regions) ? flow->mark_count + 1 : 0;
	}
	flow_add_timestamp(flow, timestamp, cycles);
	flow->first_lost_timestamp = first;
}

void region_cache_add_undecided_gap(struct region_cache *regions, enum gap_passage passage)
{
	regions->position->loss = (struct loss_state){ .cause = LOSS_UNDECIDED };
	flow_add_mark(regions->flow, (struct mark){ .type = MARK_GAP,
						    .detail = GAP_UNDECIDED,
						    .passage = (uint8_t)passage });
}
