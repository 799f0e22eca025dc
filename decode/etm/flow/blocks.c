#include "decode/etm/flow/blocks.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
	FIRST_INDEX_SIZE = 64,
	SLOTS_PER_BLOCK = 4,
	/* Of a huge span's list of pages, little is ever touched. */
	MAX_PAGES_COUNTED = 16384,
};

void block_cache_free(struct block_cache *cache)
{
	for (size_t bucket = 0; bucket < SPAN_BUCKETS; bucket++) {
		for (struct span *span = cache->spans[bucket], *next; span; span = next) {
			next = span->next_in_bucket;
			free(span->pages);
			free(span);
		}
	}
	free(cache->literals.slots);
	free(cache->slots);
	free(cache->blocks);
	*cache = (struct block_cache){ 0 };
}

size_t block_cache_size(const struct block_cache *cache)
{
	return cache->count * sizeof(struct block) + cache->span_bytes +
	       (cache->slot_count + cache->literals.mask) * sizeof(block_id);
}

static struct block_index new_index(size_t size)
{
	return (struct block_index){ xcalloc(size, sizeof(block_id)), (uint32_t)size - 1, 0 };
}

static uint32_t add_page(struct block_cache *cache)
{
	size_t start = cache->slot_count;

	cache->slot_count += PAGE_SLOTS;
	cache->slots = vec_grow(cache->slots, &cache->slot_capacity, cache->slot_count,
				sizeof(*cache->slots));
	memset(cache->slots + start, 0, PAGE_SLOTS * sizeof(*cache->slots));
	return (uint32_t)start;
}

struct span *block_cache_span(struct block_cache *cache, const uint8_t *code, uint32_t size,
			      unsigned flavour)
{
	size_t bucket = span_hash(code) % SPAN_BUCKETS;
	size_t pages = size / 4 / PAGE_SLOTS + 1;
	struct span *span = cache->spans[bucket];

	while (span && (span->code != code || span->size != size || span->flavour != flavour))
		span = span->next_in_bucket;
	if (span)
		return span;
	if (!cache->slot_count)
		add_page(cache);
	span = xcalloc(1, sizeof(*span));
	*span = (struct span){ .code = code,
			       .size = size,
			       .flavour = flavour,
			       .pages = xcalloc(pages, sizeof(*span->pages)),
			       .next_in_bucket = cache->spans[bucket] };
	cache->spans[bucket] = span;
	cache->span_bytes +=
		sizeof(*span) +
		sizeof(*span->pages) * (pages < MAX_PAGES_COUNTED ? pages : MAX_PAGES_COUNTED);
	return span;
}

static block_id append(struct block_cache *cache, struct block block)
{
	if (!cache->count)
		cache->count = FIRST_BLOCK / sizeof(block);
	cache->blocks = vec_grow(cache->blocks, &cache->capacity, cache->count + 1, sizeof(block));
	cache->blocks[cache->count] = block;
	return (block_id)(cache->count++ * sizeof(block));
}

static uint32_t literal_home_slot(const struct block_index *index, const struct block *block)
{
	uint64_t key = (uint64_t)block->count << 32 | block->offset;

	return (uint32_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & index->mask;
}

static void place_literal(struct block_cache *cache, block_id id)
{
	struct block_index *index = &cache->literals;
	uint32_t slot = literal_home_slot(index, block_at(cache, id));

	while (index->slots[slot])
		slot = (slot + 1) & index->mask;
	index->slots[slot] = id;
	index->count++;
}

static block_id add_literal(struct block_cache *cache, struct block block)
{
	struct block_index old = cache->literals;
	block_id id = append(cache, block);

	if (SLOTS_PER_BLOCK * (size_t)old.count > old.mask) {
		cache->literals = new_index(2 * ((size_t)old.mask + 1));
		for (size_t slot = 0; slot <= old.mask; slot++) {
			if (old.slots[slot])
				place_literal(cache, old.slots[slot]);
		}
		free(old.slots);
	}
	place_literal(cache, id);
	return id;
}

static struct block scan(const struct span *span, uint32_t offset)
{
	struct block block = { .offset = offset, .kind = KIND_PLAIN };

	while (block.kind == KIND_PLAIN) {
		uint32_t opcode;

		if (span->size - offset < 4 || block.count == BLOCK_MAX_COUNT) {
			block.flags = BLOCK_CONTINUES;
			break;
		}
		opcode = a64_opcode_at(span->code + offset);
		if (span->flavour & FLAVOUR_CHECKED && a64_is_undefined(opcode)) {
			block.flags = BLOCK_BLOCKED;
			break;
		}
		block.kind = (uint8_t)a64_classify(opcode, span->flavour & FLAVOUR_WAITS).kind;
		block.count++;
		offset += 4;
	}
	return block;
}

block_id block_decode(struct block_cache *cache, struct span *span, uint32_t offset)
{
	uint32_t *page = &span->pages[offset / 4 / PAGE_SLOTS];
	block_id *slot;

	/* Only damaged input leads there, so such a block is not worth finding again. */
	if (offset % 4)
		return append(cache, scan(span, offset));
	if (!*page)
		*page = add_page(cache);
	slot = &cache->slots[*page + offset / 4 % PAGE_SLOTS];
	if (!*slot)
		*slot = append(cache, scan(span, offset));
	return *slot;
}

static int32_t displacement(const struct span *span, const struct block *block)
{
	return a64_classify(a64_opcode_at(span->code + block_last(block)), false).displacement;
}

bool edge_contradicts(const struct block_cache *cache, const struct span *span, edge_id edge)
{
	const struct block *block = block_at(cache, edge);

	if (block->flags & BLOCK_BLOCKED)
		return true;
	if (edge_executed(edge) || !(span->flavour & FLAVOUR_CHECKED) ||
	    block->kind <= KIND_CONDITIONAL)
		return false;
	/* Some trace units give N for a branch to the very next instruction. */
	return displacement(span, block) != 4;
}

int64_t edge_target(const struct block_cache *cache, const struct span *span, edge_id edge)
{
	const struct block *block = block_at(cache, edge);

	return edge_is_taken(cache, edge) ? (int64_t)block_last(block) + displacement(span, block)
					  : block_end(block);
}

block_id block_link(struct block_cache *cache, struct span *span, edge_id edge)
{
	const struct block block = *block_at(cache, edge);
	block_id next = block.next[edge_executed(edge)];
	bool taken = edge_is_taken(cache, edge);

	if (next != BLOCK_UNLINKED || block.kind == KIND_PLAIN ||
	    edge_contradicts(cache, span, edge) ||
	    (taken && kind_is_call(block.kind) && span->flavour & FLAVOUR_RETURN_STACK))
		return next;
	if (taken && kind_is_indirect(block.kind)) {
		next = BLOCK_AWAITS_ADDRESS;
	} else {
		int64_t target = edge_target(cache, span, edge);

		if (target >= 0 && target + 4 <= span->size)
			next = block_decode(cache, span, (uint32_t)target);
	}
	block_at(cache, edge)->next[edge_executed(edge)] = next;
	return next;
}

block_id block_literal(struct block_cache *cache, struct block like)
{
	struct block_index *index = &cache->literals;

	if (!index->slots)
		*index = new_index(FIRST_INDEX_SIZE);
	for (uint32_t slot = literal_home_slot(index, &like); index->slots[slot];
	     slot = (slot + 1) & index->mask) {
		const struct block *block = block_at(cache, index->slots[slot]);

		if (block->offset == like.offset && block->count == like.count &&
		    block->kind == like.kind && block->flags == like.flags)
			return index->slots[slot];
	}
	like.next[0] = like.next[1] = BLOCK_UNLINKED;
	return add_literal(cache, like);
}
