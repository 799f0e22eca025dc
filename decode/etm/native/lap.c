#include "decode/etm/native/lap.h"

#include "decode/etm/native/address.h"

enum {
	/* An atom packet has at most 24 atoms; this many more still fit a 64-bit pattern. */
	GATHER_LIMIT = 39
};

static inline void gather_atoms(struct lap *lap)
{
	uint64_t atoms = 0;
	unsigned count = 0;

	do {
		struct atom_packet packet = atom_packets[*lap->at++];

		atoms |= (uint64_t)packet.bits << count;
		count += packet.count;
	} while (*lap->at >= FIRST_ATOM_HEADER && count <= GATHER_LIMIT && lap->at < lap->limit);
	lap->pattern = atoms | UINT64_C(1) << count;
}

static inline void follow_links(struct lap *lap, const char *blocks, edge_id *edges)
{
	do {
		edge_id edge = edge_from(lap->block, lap->pattern & 1);

		lap->instructions += ((const struct block *)(blocks + lap->block))->count;
		edges[lap->edge++] = edge;
		lap->block = *(const block_id *)(blocks + edge);
		lap->pattern >>= 1;
	} while (lap->pattern > 1 && lap->block >= FIRST_BLOCK);
}

static inline void follow_atoms(struct lap *lap, struct block_cache *cache, edge_id *edges)
{
	do {
		follow_links(lap, (const char *)cache->blocks, edges);
		if (__builtin_expect(lap->block == BLOCK_UNLINKED, 0))
			lap->block = block_link(cache, lap->span, edges[lap->edge - 1]);
	} while (lap->pattern > 1 && lap->block >= FIRST_BLOCK);
	lap->ends_with_address = false;
}

/* With branch broadcast, the targets of direct branches are traced too. */
static inline bool take_address(struct lap *lap, struct block_cache *cache, uint64_t *history)
{
	size_t size = address_size(load_word(lap->at));
	uint64_t address = address_parse(lap->at, size, &history[2]), offset = address - lap->base;
	bool is_inside = is_instruction_offset(offset, lap->span->size);

	if (!size || !(is_inside ? block_leads_to(cache, lap->block, (uint32_t)offset)
				 : lap->block == BLOCK_AWAITS_ADDRESS))
		return false;
	history[0] = history[1];
	history[1] = history[2];
	history[2] = address;
	lap->at += size;
	lap->block = is_inside ? block_find(cache, lap->span, (uint32_t)offset) : BLOCK_UNLINKED;
	lap->ends_with_address = true;
	return true;
}

void lap_run(struct lap *lap, struct block_cache *cache, edge_id *edges)
{
	/* Copies, so that the compiler knows that writing an edge does not change them. */
	uint64_t history[3] = { lap->addresses[0], lap->addresses[1], lap->addresses[2] };
	struct lap own = *lap;

	if (own.ends_with_address)
		own.block = block_find(cache, own.span, lap_offset(lap, cache));
	while (own.at < own.limit && *own.at >= FIRST_ATOM_HEADER && own.block >= FIRST_BLOCK) {
		gather_atoms(&own);
		follow_atoms(&own, cache, edges);
		if (own.pattern > 1 ||
		    (*own.at < FIRST_ATOM_HEADER && !take_address(&own, cache, history)))
			break;
	}
	*lap = own;
	memcpy(lap->addresses, history, sizeof(history));
}
