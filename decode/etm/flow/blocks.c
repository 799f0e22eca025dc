#include "decode/etm/flow/blocks.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/bytes.h"

enum {
	FIRST_INDEX_BITS = 6,
	MAPPED_INDEX_SIZE = 256 << 10,
	FIRST_CAPACITY = 8192,
	MAX_BLOCKS = (1 << ID_OFFSET_BITS) / sizeof(struct links),
	SLOTS_PER_BLOCK = 2, /* at least */
};

static size_t slot_count(const struct block_index *index)
{
	return (size_t)1 << (32 - index->shift);
}

static size_t index_size(const struct block_index *index)
{
	return slot_count(index) * sizeof(*index->slots);
}

/* A large one has pages of its own, as the heap would keep those of each size that it outgrew. */
static struct block_index new_index(struct block_cache *cache, uint32_t shift)
{
	struct block_index index = { .shift = shift };
	size_t size = index_size(&index);

	index.slots = size < MAPPED_INDEX_SIZE
			      ? xzalloc(size)
			      : mmap(NULL, size, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (index.slots == MAP_FAILED)
		give_up("out of memory");
	index.slots[0].key = 1; /* as 0 has its home there */
	cache->index_bytes += size;
	return index;
}

static void free_index(struct block_cache *cache, const struct block_index *index)
{
	if (!index->slots)
		return;
	cache->index_bytes -= index_size(index);
	if (index_size(index) < MAPPED_INDEX_SIZE)
		free(index->slots);
	else
		munmap(index->slots, index_size(index));
}

void block_cache_free(struct block_cache *cache)
{
	for (size_t bucket = 0; bucket < SPAN_BUCKETS; bucket++) {
		for (struct span *span = cache->spans[bucket], *next; span; span = next) {
			next = span->next_in_bucket;
			free_index(cache, &span->index);
			free(span);
		}
	}
	free_index(cache, &cache->literals);
	free(cache->links);
	free(cache->blocks);
	*cache = (struct block_cache){ 0 };
}

size_t block_cache_size(const struct block_cache *cache)
{
	return cache->count * (sizeof(struct links) + sizeof(struct block)) + cache->index_bytes;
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

static struct index_slot *next_slot(const struct block_index *index, const struct index_slot *slot)
{
	return &index->slots[(size_t)(slot - index->slots + 1) & (slot_count(index) - 1)];
}

/* From `slot` on, the first that has the key or is free. */
static struct index_slot *search(const struct block_index *index, struct index_slot *slot,
				 uint32_t key)
{
	while (slot->block && slot->key != key)
		slot = next_slot(index, slot);
	return slot;
}

static struct index_slot *home_of(const struct block_index *index, uint32_t key)
{
	return &index->slots[block_home(index, key)];
}

static void put_slot(const struct block_index *index, struct index_slot entry)
{
	struct index_slot *slot = home_of(index, entry.key);

	while (slot->block)
		slot = next_slot(index, slot);
	*slot = entry;
}

static void grow_index(struct block_cache *cache, struct block_index *index)
{
	struct block_index old = *index;

	*index = new_index(cache, old.shift - 1);
	index->count = old.count;
	for (size_t slot = 0; slot < slot_count(&old); slot++) {
		if (old.slots[slot].block)
			put_slot(index, old.slots[slot]);
	}
	free_index(cache, &old);
}

static void grow_blocks(struct block_cache *cache)
{
	if (cache->count == MAX_BLOCKS)
		give_up("the trace runs through more than 4 million blocks of code at once");
	cache->count += !cache->count; /* for NO_BLOCK */
	/* Room that is never touched costs nothing, but each move leaves used pages behind. */
	cache->capacity = cache->capacity ? MAX_BLOCKS : FIRST_CAPACITY;
	cache->blocks = xrealloc(cache->blocks, cache->capacity * sizeof(*cache->blocks));
	cache->links = xrealloc(cache->links, cache->capacity * sizeof(*cache->links));
}

static block_id add_block(struct block_cache *cache, struct block_index *index, uint32_t key,
			  struct block block)
{
	block_id id;

	if (SLOTS_PER_BLOCK * (size_t)++index->count > slot_count(index))
		grow_index(cache, index);
	if (cache->count >= cache->capacity)
		grow_blocks(cache);
	id = (block_id)(cache->count * sizeof(struct links)) |
	     (kind_is_call(block.kind) ? ID_CALL : 0) |
	     (block_id)min64(block.count, ID_MAX_COUNT) << ID_COUNT_SHIFT;
	cache->links[cache->count] = (struct links){ { LINK_UNKNOWN, LINK_UNKNOWN } };
	cache->blocks[cache->count++] = block;
	put_slot(index, (struct index_slot){ key, id });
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

static int32_t displacement(const struct span *span, const struct block *block)
{
	return a64_classify(a64_opcode_at(span->code + block_last(block)), false).displacement;
}

/* One of them will soon be needed, and little of it is in the CPU's cache. */
static void prefetch_successors(const struct span *span, const struct block *block)
{
	uint32_t target;

	if (!block->count)
		return;
	target = block_last(block) + (uint32_t)displacement(span, block);
	__builtin_prefetch(home_of(&span->index, block_end(block)));
	__builtin_prefetch(home_of(&span->index, target));
	if (target < span->size)
		__builtin_prefetch(span->code + target);
}

static block_id find_or_scan(struct block_cache *cache, struct span *span, uint32_t offset)
{
	block_id known;
	struct block block;

	__builtin_prefetch(span->code + offset);
	known = search(&span->index, home_of(&span->index, offset), offset)->block;
	if (known)
		return known;
	block = scan(span, offset);
	prefetch_successors(span, &block);
	return add_block(cache, &span->index, offset, block);
}

block_id block_find(struct block_cache *cache, struct span *span, uint32_t offset)
{
	block_id block = find_or_scan(cache, span, offset);
	struct index_slot *home = home_of(&span->index, offset);

	/* No slot between the two is free, so a search still finds the block that moves away. */
	*search(&span->index, home, offset) = *home;
	*home = (struct index_slot){ offset, block };
	return block;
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
	block_id next = *edge_link(cache->links, edge);
	bool taken = edge_is_taken(cache, edge);

	if (!(next & LINK_UNKNOWN) || block.kind == KIND_PLAIN ||
	    edge_contradicts(cache, span, edge))
		return next;
	if (taken && kind_is_indirect(block.kind)) {
		next = LINK_AWAITS_ADDRESS;
	} else {
		int64_t target = edge_target(cache, span, edge);

		if (target >= 0 && target + 4 <= span->size)
			next = find_or_scan(cache, span, (uint32_t)target);
	}
	return *edge_link(cache->links, edge) = next;
}

uint64_t edges_instructions(const struct block_cache *cache, const edge_id *edges, size_t count)
{
	uint64_t sum = 0;

	while (count--)
		sum += edge_instructions(cache, *edges++);
	return sum;
}

block_id block_literal(struct block_cache *cache, struct block like)
{
	struct block_index *index = &cache->literals;
	uint32_t key = like.offset ^ (uint32_t)like.count << 16;

	if (!index->slots)
		*index = new_index(cache, 32 - FIRST_INDEX_BITS);
	for (struct index_slot *slot = search(index, home_of(index, key), key); slot->block;
	     slot = search(index, next_slot(index, slot), key)) {
		const struct block *block = block_at(cache, slot->block);

		if (block->offset == like.offset && block->kind == like.kind &&
		    block->flags == like.flags)
			return slot->block;
	}
	return add_block(cache, index, key, like);
}
