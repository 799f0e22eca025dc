/*
 * Basic blocks, each decoded once and linked to its successors. They hold offsets, not addresses,
 * so processes that map the same code share them, and a remap invalidates nothing.
 */
#ifndef DECODE_ETM_FLOW_BLOCKS_H
#define DECODE_ETM_FLOW_BLOCKS_H

#include <stddef.h>

#include "decode/isa/instruction.h"

/*
 * A block is named by its byte offset in the cache's array, and an edge by that of the link it
 * leaves through. That makes following an atom one addition and one load.
 */
typedef uint32_t block_id;
typedef uint32_t edge_id;

struct block {
	block_id next[2]; /* after an N atom, and after an E atom */
	uint32_t offset;  /* in the code region */
	uint16_t count;	  /* of instructions */
	uint8_t kind;	  /* of the last one; an enum instruction_kind */
	uint8_t flags;
};

enum {
	BLOCK_NARROW = 1 << 0,	    /* 16-bit Thumb instructions */
	BLOCK_CONTINUES = 1 << 1,   /* the next block is more of the same straight run */
	BLOCK_CONDITIONAL = 1 << 2, /* an AArch32 call, return or indirect jump with a condition */
	BLOCK_BLOCKED = 1 << 3,	    /* it ends before an instruction that cannot be passed */
	BLOCK_MAX_COUNT = UINT16_MAX,
};

/* Values of `next` that are not blocks. */
enum {
	BLOCK_UNLINKED = 0,
	BLOCK_AWAITS_ADDRESS = sizeof(struct block),
	FIRST_BLOCK = 2 * sizeof(struct block),
};

/* An open-addressed set of blocks. */
struct block_index {
	block_id *slots;
	uint32_t mask, count;
};

/* Settings of a trace source that change where blocks end or how they link. */
enum {
	FLAVOUR_WAITS = 1 << 0,
	FLAVOUR_RETURN_STACK = 1 << 1,
	FLAVOUR_CHECKED = 1 << 2
};

enum {
	PAGE_SLOTS = 256 /* a page of the index has one for each instruction */
};

/* The blocks of one piece of code. Links never leave a span. */
struct span {
	const uint8_t *code;
	uint32_t size;
	unsigned flavour;
	uint32_t *pages; /* where each starts in the cache's slots; page 0 stays empty */
	struct span *next_in_bucket;
	uint32_t origin, generation; /* for the table of paths */
};

static inline uint32_t span_hash(const uint8_t *code)
{
	return (uint32_t)((uintptr_t)code * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

enum {
	SPAN_BUCKETS = 256
};

/* For one thread. All zeros is an empty one. The code must outlive it. */
struct block_cache {
	struct block *blocks;
	size_t count, capacity;
	struct block_index literals;
	struct span *spans[SPAN_BUCKETS];
	size_t span_bytes;
	block_id *slots;
	size_t slot_count, slot_capacity;
	size_t edges_per_byte; /* of trace, lately: a hint for the size of the next flow */
};

/* Empties it, which invalidates every flow that uses it. */
void block_cache_free(struct block_cache *cache);

/* Roughly, in bytes. */
size_t block_cache_size(const struct block_cache *cache);

struct span *block_cache_span(struct block_cache *cache, const uint8_t *code, uint32_t size,
			      unsigned flavour);

/* The A64 block at `offset`, where the span has at least four bytes. */
block_id block_decode(struct block_cache *cache, struct span *span, uint32_t offset);

/* Whether the edge cannot have been taken in this code. */
bool edge_contradicts(const struct block_cache *cache, const struct span *span, edge_id edge);

/* Where the edge leads from the span's start, unless it is a taken indirect branch. */
int64_t edge_target(const struct block_cache *cache, const struct span *span, edge_id edge);

/* Links the edge and returns the link, which stays BLOCK_UNLINKED if following it takes more. */
block_id block_link(struct block_cache *cache, struct span *span, edge_id edge);

/* A block of no span, with these properties and no links. */
block_id block_literal(struct block_cache *cache, struct block like);

/* Also takes an edge, and gives the block that it leaves. */
static inline struct block *block_at(const struct block_cache *cache, uint32_t id)
{
	return (struct block *)((char *)cache->blocks +
				(id & ~(uint32_t)(sizeof(struct block) - 1)));
}

static inline edge_id edge_from(block_id block, bool executed)
{
	return block + (executed ? sizeof(block_id) : 0);
}

/* As block_link(), but quicker for an edge that is linked. Either may move the blocks. */
static inline block_id block_follow(struct block_cache *cache, struct span *span, edge_id edge)
{
	block_id next = *(const block_id *)((const char *)cache->blocks + edge);

	return __builtin_expect(next != BLOCK_UNLINKED, 1) ? next : block_link(cache, span, edge);
}

/* Whether the block's last instruction had an E atom. */
static inline bool edge_executed(edge_id edge)
{
	return edge & sizeof(block_id);
}

static inline bool edge_is_taken(const struct block_cache *cache, edge_id edge)
{
	return (unsigned)edge_executed(edge) &
	       (unsigned)kind_is_branch(block_at(cache, edge)->kind);
}

/* Whether a traced address agrees with the link that came before it. */
static inline bool block_leads_to(const struct block_cache *cache, block_id link, uint32_t offset)
{
	return __builtin_expect(link == BLOCK_AWAITS_ADDRESS, 1) ||
	       (link >= FIRST_BLOCK && block_at(cache, link)->offset == offset);
}

static inline unsigned block_instruction_size(const struct block *block)
{
	return block->flags & BLOCK_NARROW ? 2 : 4;
}

static inline uint32_t block_end(const struct block *block)
{
	return block->offset + block->count * block_instruction_size(block);
}

static inline uint32_t block_last(const struct block *block)
{
	return block_end(block) - block_instruction_size(block);
}

/* Where the index has the block at `offset`, a multiple of 4, or else BLOCK_UNLINKED. */
static inline const block_id *block_slot(const struct block_cache *cache, const struct span *span,
					 uint32_t offset)
{
	return &cache->slots[span->pages[offset / 4 / PAGE_SLOTS] + offset / 4 % PAGE_SLOTS];
}

/* As block_decode() for a multiple of 4, but quicker for a block that is there. */
static inline block_id block_find(struct block_cache *cache, struct span *span, uint32_t offset)
{
	block_id block = *block_slot(cache, span, offset);

	return __builtin_expect(block != BLOCK_UNLINKED, 1) ? block
							    : block_decode(cache, span, offset);
}

#endif
