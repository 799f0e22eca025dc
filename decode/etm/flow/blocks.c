#include "decode/etm/flow/blocks.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
	FIRST_INDEX_BITS = 6,
	SLOTS_PER_BLOCK = 2, /* at least */
};

void block_cache_free(struct block_cache *cache)
{
	for (size_t bucket = 0; bucket < SPAN_BUCKETS; bucket++) {
		for (struct span *span = cache->spans[bucket], *next; span; span = next) {
			next = span->next_in_bucket;
			free(span->index.slots);
			free(span);
		}
	}
	free(cache->literals.slots);
	free(cache->blocks);
	*cache = (struct block_cache){ 0 };
}

size_t block_cache_size(const struct block_cache *cache)
{
	return cache->count * sizeof(struct block) + cache->index_bytes;
}

static size_t slot_count(const struct block_index *index)
{
	return (size_t)1 << (32 - index->shift);
}

static struct block_index new_index(struct block_cache *cache, uint32_t shift)
{
	struct block_index index = { .shift = shift };

	index.slots = xcalloc(slot_count(&index), sizeof(block_id));
	cache->index_bytes += slot_count(&index) * sizeof(block_id);
	return index;
}

struct span *block_cache_span(struct block_cache *cache, const uint8_t *code, uint32_t size,
			      unsigned flavour)
{
	size_t bucket = ((uintptr_t)code * UINT64_C(0x9e3779b97f4a7c15) >> 32) % SPAN_BUCKETS;
	struct span *span = cache->spans[bucket];

	while (span && (span->code != code || span->size != size || span->flavour != flavour))
		span = span->next_in_bucket;
	if (span)
		return span;
	span = xzalloc(sizeof(*span));
	*span = (struct span){ code, size, flavour, new_index(cache, 32 - FIRST_INDEX_BITS),
			       cache->spans[bucket] };
	cache->spans[bucket] = span;
	cache->index_bytes += sizeof(*span);
	return span;
}

/* A span has one block at an offset, but literals may have many. */
static inline bool is_like(const struct block *block, const struct block *like, bool is_literal)
{
	return block->offset == like->offset &&
	       (!is_literal || (block->count == like->count && block->kind == like->kind &&
				block->flags == like->flags));
}

/* Where the index has such a block, or else the free slot where it belongs. */
static inline block_id *find_slot(const struct block_cache *cache, const struct block_index *index,
				  const struct block *like)
{
	bool is_literal = index == &cache->literals;
	size_t slot = block_home(index, like->offset ^ (is_literal ? (uint32_t)like->count << 16 : 0));

	while (index->slots[slot] && !is_like(block_at(cache, index->slots[slot]), like, is_literal))
		slot = (slot + 1) & (slot_count(index) - 1);
	return &index->slots[slot];
}

static void grow_index(struct block_cache *cache, struct block_index *index)
{
	struct block_index old = *index;

	*index = new_index(cache, old.shift - 1);
	index->count = old.count;
	for (size_t slot = 0; slot < slot_count(&old); slot++) {
		if (old.slots[slot])
			*find_slot(cache, index, block_at(cache, old.slots[slot])) = old.slots[slot];
	}
	cache->index_bytes -= slot_count(&old) * sizeof(block_id);
	free(old.slots);
}

static block_id add_block(struct block_cache *cache, struct block_index *index, struct block block)
{
	if (SLOTS_PER_BLOCK * (size_t)++index->count > slot_count(index))
		grow_index(cache, index);
	cache->count += !cache->count; /* none is NO_BLOCK */
	cache->blocks = vec_grow(cache->blocks, &cache->capacity, cache->count + 1, sizeof(block));
	block.next[0] = block.next[1] = LINK_UNKNOWN;
	cache->blocks[cache->count] = block;
	return *find_slot(cache, index, &block) = (block_id)(cache->count++ * sizeof(block));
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

static block_id find_or_scan(struct block_cache *cache, struct span *span, uint32_t offset)
{
	block_id block = *find_slot(cache, &span->index, &(struct block){ .offset = offset });

	return block ? block : add_block(cache, &span->index, scan(span, offset));
}

block_id block_find(struct block_cache *cache, struct span *span, uint32_t offset)
{
	block_id block = find_or_scan(cache, span, offset);
	block_id *slot = find_slot(cache, &span->index, &(struct block){ .offset = offset });
	block_id *home = &span->index.slots[block_home(&span->index, offset)];

	/* No slot between the two is free, so a search still finds the block that moves away. */
	*slot = *home;
	return *home = block;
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

	if (next != LINK_UNKNOWN || block.kind == KIND_PLAIN || edge_contradicts(cache, span, edge))
		return next;
	if (taken && kind_is_indirect(block.kind)) {
		next = LINK_AWAITS_ADDRESS;
	} else {
		int64_t target = edge_target(cache, span, edge);

		if (target >= 0 && target + 4 <= span->size)
			next = find_or_scan(cache, span, (uint32_t)target);
	}
	block_at(cache, edge)->next[edge_executed(edge)] = next;
	return next;
}

block_id block_literal(struct block_cache *cache, struct block like)
{
	block_id block;

	if (!cache->literals.slots)
		cache->literals = new_index(cache, 32 - FIRST_INDEX_BITS);
	block = *find_slot(cache, &cache->literals, &like);
	return block ? block : add_block(cache, &cache->literals, like);
}
