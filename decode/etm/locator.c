#include "decode/etm/locator.h"

struct located *locator_find(struct locator *locator, uint64_t address)
{
	struct located *slot;

	for (unsigned i = 0; i < locator->slot_count; i++) {
		slot = &locator->slots[i];
		if (address - slot->region.start < slot->region.size)
			return slot;
	}
	if (locator->slot_count < LOCATOR_SLOTS)
		slot = &locator->slots[locator->slot_count++];
	else
		slot = &locator->slots[locator->victim++ % LOCATOR_SLOTS];
	if (slot == locator->marked)
		locator->marked = NULL;
	*slot = (struct located){ 0 };
	locator->find(locator->owner, locator, address, &slot->region);
	locator->has_transient |= slot->region.transient;
	return slot;
}

void locator_mark(struct locator *locator, const struct located *located)
{
	if (locator->marked == located)
		return;
	locator->marked = located;
	flow_add_mark(locator->flow, (struct mark){ .type = MARK_REGION,
						    .value = located->region.start,
						    .site = located->region.site });
}

static bool forget(struct locator *locator)
{
	locator->slot_count = 0;
	locator->has_transient = false;
	locator->marked = NULL;
	return true;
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
static bool is_guest(const struct locator *locator, uint8_t level, uint64_t address)
{
	const struct etm_context *old = &locator->position->context;

	if (level > 1)
		return false;
	if (level == 0 || old->in_guest)
		return old->in_guest;
	return locator->config->thread_in_vmid || (old->level == 2 && address >> 63);
}

bool locator_set_context(struct locator *locator, const struct packet_context *context,
			 uint64_t address)
{
	struct etm_context *current = &locator->position->context, updated = *current;

	updated.known = true;
	updated.level = context->level;
	updated.in_guest = is_guest(locator, context->level, address);
	if (locator->config->thread_in_vmid && context->has_vmid) {
		updated.has_thread = true;
		updated.thread = context->vmid;
	} else if (locator->config->thread_in_context_id && context->has_context_id) {
		updated.has_thread = true;
		updated.thread = context->context_id;
	}
	if (etm_context_equal(current, &updated))
		return false;
	*current = updated;
	return forget(locator);
}

bool locator_time_passes(struct locator *locator)
{
	return locator->has_transient && forget(locator);
}

static void scan_ahead(struct locator *locator)
{
	struct packet_history history = *locator->history;
	const uint8_t *at = locator->ahead;
	struct packet packet;
	size_t size;

	locator->last_gap = NULL;
	locator->next_timestamp = 0;
	locator->scanned_to = locator->end + 1;
	while ((size = packet_parse(locator->config, &history, at, (size_t)(locator->end - at),
				    &packet))) {
		at += size;
		if (packet.kind == PACKET_TRACE_ON || packet.kind == PACKET_OVERFLOW)
			locator->last_gap = at;
		if (packet.kind == PACKET_TIMESTAMP)
			locator->next_timestamp = packet.value;
		if (locator->next_timestamp || packet.kind == PACKET_BAD) {
			locator->scanned_to = at;
			return;
		}
	}
}

uint64_t locator_timestamp(struct locator *locator)
{
	uint64_t previous = locator->position->timestamp;

	if (!locator->ahead)
		return previous;
	if (!locator->scanned_to || locator->ahead >= locator->scanned_to)
		scan_ahead(locator);
	/* A timestamp beyond a pause says nothing about the instructions before the pause. */
	if (!locator->next_timestamp ||
	    (previous && locator->last_gap && locator->last_gap > locator->ahead))
		return previous;
	return locator->next_timestamp;
}

void locator_add_exception(struct locator *locator, enum exception_type type, uint64_t address)
{
	const void *site =
		locator_find(locator, address - (type == EXCEPTION_CALL ? 2 : 0))->region.site;

	flow_add_mark(locator->flow, (struct mark){ .type = MARK_EXCEPTION,
						    .detail = (uint8_t)type,
						    .value = address,
						    .site = site });
}

void locator_add_code_gap(struct locator *locator, enum gap_reason reason, uint64_t address)
{
	struct flow *flow = locator->flow;
	const struct mark *last = flow->mark_count ? &flow->marks[flow->mark_count - 1] : NULL;
	const void *site = locator_find(locator, address)->region.site;

	/* Every address in missing code brings us here again. */
	if (last && last->type == MARK_GAP && last->detail == reason && last->site == site &&
	    last->edge == flow->edge_count)
		return;
	flow_add_mark(flow, (struct mark){ .type = MARK_GAP,
					   .detail = (uint8_t)reason,
					   .value = address,
					   .site = site });
}
