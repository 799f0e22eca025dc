/*
 * Basic blocks, each decoded once and linked to its successors. They hold offsets, not addresses,
 * so processes that map the same code share them, and a remap invalidates nothing.
 *
 * All threads share a store, and read it without a lock. They rely on this:
 * - It only grows, and nothing in it moves or is freed before the store is.
 * - A block is written whole before its name is stored, with release order, in a link or an index.
 * - Two threads may learn one block at once. Both copies are right, so names are never compared.
 * - An index may therefore lose an entry in a race, and then the block is learnt again.
 */
#ifndef DECODE_ETM_FLOW_BLOCKS_H
#define DECODE_ETM_FLOW_BLOCKS_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/table.h"
#include "decode/isa/instruction.h"
#include "decode/region.h"

/*
 * A block is named by the byte offset of its links in the store's array, and an edge by that of
 * the link it leaves through. That makes following an atom one load. The top bits of both repeat
 * what the fast path needs of the block, so that it reads nothing but links.
 */
typedef uint32_t block_id;
typedef uint32_t edge_id;

enum {
	ID_OFFSET_BITS = 25,
	ID_OFFSET_MASK = (1 << ID_OFFSET_BITS) - 1,
	ID_CALL = 1 << ID_OFFSET_BITS,
	ID_COUNT_SHIFT = ID_OFFSET_BITS + 1,
	ID_MAX_COUNT = 63, /* stands for any more too */
};

struct links {
	_Atomic block_id next[2]; /* after an N atom, and after an E atom */
};

struct block {
	uint32_t offset; /* in the code region */
	uint16_t count;	 /* of instructions */
	uint8_t kind;	 /* of the last one; an enum instruction_kind */
	uint8_t flags;
};

enum {
	BLOCK_NARROW = 1 << 0,	    /* 16-bit Thumb instructions */
	BLOCK_CONTINUES = 1 << 1,   /* the next block is more of the same straight run */
	BLOCK_CONDITIONAL = 1 << 2, /* an AArch32 call, return or indirect jump with a condition */
	BLOCK_BLOCKED = 1 << 3,	    /* it ends before an instruction that cannot be passed */
	BLOCK_FORKS = 1 << 4,	/* it ends at a patch site: one of its versions runs in its place */
	BLOCK_PATCHED = 1 << 5, /* a version that ends in a patch */
	BLOCK_MAX_COUNT = UINT16_MAX,
	MAX_SITES_PER_FORK = 6,
};

/*
 * A fork has a version for each patch that ends a block, and one for where the code itself does.
 * They start where it starts, and only it leads to them. It is never linked, so that it stops the
 * fast path, and never stays in a flow.
 */
struct version {
	block_id next;				/* of the fork's versions, or NO_BLOCK */
	uint32_t opcode;			/* of the patch */
	uint8_t form;				/* likewise */
	bool is_unlikely;			/* if any patch in it is */
	uint8_t conditions[MAX_SITES_PER_FORK]; /* of the patches in it, up to a 0 */
};

enum {
	NO_BLOCK = 0,
	EDGE_EXECUTED = sizeof(block_id),
	/*
	 * Flags of a link that cannot just be followed. Beside the second, a call's N link may have
	 * the block that the call returns to.
	 */
	LINK_AWAITS_ADDRESS = 1,
	LINK_UNKNOWN = 2,
	LINK_FLAGS = LINK_AWAITS_ADDRESS | LINK_UNKNOWN,
};

/*
 * A reader reaches a block only through the name that it has loaded, and every CPU that Linux runs
 * on keeps such loads in order. Acquiring would keep those of the lanes from overlapping on Arm.
 */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define __SANITIZE_THREAD__ 1 /* NOLINT: gcc's name for it */
#endif
#endif
#ifdef __SANITIZE_THREAD__
#define DEPENDENT_ORDER memory_order_acquire
#else
#define DEPENDENT_ORDER memory_order_relaxed
#endif

struct index_slot {
	uint32_t key;
	block_id block; /* NO_BLOCK in a free one, whose key has its home elsewhere */
};

/* An open-addressed set of blocks. A full one is replaced by a larger one. */
struct block_index {
	uint32_t shift;
	struct block_index *outgrown;
	char own_cache_line[64];
	atomic_uint count;
	_Atomic uint64_t slots[];
};

/* Settings of a trace source that change where blocks end or how they link. */
enum {
	FLAVOUR_WAITS = 1 << 0,
	FLAVOUR_CHECKED = 1 << 1,
};

/* The blocks of one piece of code. Links never leave a span. */
struct span {
	const uint8_t *code;
	uint32_t size;
	unsigned flavour;
	uint32_t owner;			     /* see struct code_region */
	_Atomic(struct block_index *) index; /* by offset */
	struct paged_file *source;     /* of `code`, which has been read where there are blocks */
	const struct patches *patches; /* or NULL */
};

struct block_store {
	struct links *links;
	struct block *blocks;
	struct version *versions; /* set only for forks and their versions */
	_Atomic(struct block_index *) literals;
	atomic_size_t edges_per_byte; /* of trace, lately: a hint for the size of the next flow */
	char own_cache_line[64];

	atomic_size_t count, index_bytes, users;
	pthread_mutex_t lock; /* for adding a span and replacing an index */
	struct table spans;
};

/* It has one user. Code without an owner must outlive it. */
struct block_store *block_store_new(void) NEVER_NULL;
struct block_store *block_store_hold(struct block_store *store) NEVER_NULL;

/* The last user frees it. `store` may be NULL. */
void block_store_release(struct block_store *store);

/* Whether new trace should get a new store. It still has room for the trace under way. */
bool block_store_is_full(const struct block_store *store);

/* Whether that room has run out too. The flows that use it are then wrong. */
bool block_store_has_overflowed(const struct block_store *store);

struct span *block_store_span(struct block_store *store, const struct code_region *region,
			      unsigned flavour);

/* The A64 block at `offset`, where the span has at least four bytes. */
block_id block_find(struct block_store *store, struct span *span, uint32_t offset);

/* Of the last instruction of a block that has one. */
uint32_t block_opcode(const struct block_store *store, const struct span *span, block_id id);

/* Whether its last instruction can have an N atom. */
bool block_may_fall_through(const struct block_store *store, const struct span *span, block_id id);

/* Whether that many bytes of instructions can run from its start without an atom. */
bool block_can_run(const struct block_store *store, block_id id, uint64_t size);

/* Whether it only stands for a veneer, whose address is unknown. */
bool block_stands_in(const struct block_store *store, block_id id);

/* Whether the edge cannot have been taken in this code. */
bool edge_contradicts(const struct block_store *store, const struct span *span, edge_id edge);

/* Where the edge leads from the span's start, unless it is a taken indirect branch. */
int64_t edge_target(const struct block_store *store, const struct span *span, edge_id edge);

/* Links the edge and returns the link, which keeps LINK_UNKNOWN if following it takes more. */
block_id block_link(struct block_store *store, struct span *span, edge_id edge);

uint64_t edges_instructions(const struct block_store *store, const edge_id *edges, size_t count);

/* A block of no span, with these properties and no links. */
block_id block_literal(struct block_store *store, struct block like);

static inline block_id edge_block(edge_id edge)
{
	return edge & ~(edge_id)(sizeof(struct links) - 1);
}

static inline size_t block_number(uint32_t id)
{
	return (id & ID_OFFSET_MASK) / sizeof(struct links);
}

/* Also takes an edge, and gives the block that it leaves. */
static inline struct block *block_at(const struct block_store *store, uint32_t id)
{
	return &store->blocks[block_number(id)];
}

static inline const struct version *block_version(const struct block_store *store, block_id id)
{
	return &store->versions[block_number(id)];
}

static inline _Atomic block_id *link_of(const struct links *links, edge_id edge)
{
	return (_Atomic block_id *)((char *)links + (edge & ID_OFFSET_MASK));
}

static inline block_id edge_link(const struct links *links, edge_id edge)
{
	return atomic_load_explicit(link_of(links, edge), DEPENDENT_ORDER);
}

static inline void edge_set_link(const struct links *links, edge_id edge, block_id link)
{
	atomic_store_explicit(link_of(links, edge), link, memory_order_release);
}

static inline uint32_t edge_instructions(const struct block_store *store, edge_id edge)
{
	uint32_t count = edge >> ID_COUNT_SHIFT;

	return __builtin_expect(count < ID_MAX_COUNT, 1) ? count : block_at(store, edge)->count;
}

enum {
	GROUP_EDGES = 16
};

/* Of that many edges, in a form that compilers turn into vectors. */
static inline uint64_t group_instructions(const struct block_store *store, const edge_id *edges)
{
	uint32_t sum = 0, any = 0;

	/* With one added, a count that does not fit shows in a bit of its own. */
	for (size_t i = 0; i < GROUP_EDGES; i++) {
		sum += (edges[i] >> ID_COUNT_SHIFT) + 1;
		any |= (edges[i] >> ID_COUNT_SHIFT) + 1;
	}
	if (any <= ID_MAX_COUNT)
		return sum - GROUP_EDGES;
	sum = 0;
	for (size_t i = 0; i < GROUP_EDGES; i++)
		sum += edge_instructions(store, edges[i]);
	return sum;
}

/* 1 if it is a call that was taken, else 0. */
static inline uint32_t edge_calls(edge_id edge)
{
	return edge / ID_CALL & edge / EDGE_EXECUTED & 1;
}

static inline edge_id edge_from(block_id block, bool executed)
{
	return block + (executed ? EDGE_EXECUTED : 0);
}

static inline bool link_is_block(block_id link)
{
	return !(link & LINK_FLAGS);
}

/* Whether the block's last instruction had an E atom. */
static inline bool edge_executed(edge_id edge)
{
	return edge & EDGE_EXECUTED;
}

static inline bool edge_is_taken(const struct block_store *store, edge_id edge)
{
	return (unsigned)edge_executed(edge) &
	       (unsigned)kind_is_branch(block_at(store, edge)->kind);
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

/* The slot at which a search starts. block_find() moves blocks that are often looked for there. */
static inline uint32_t block_home(uint32_t shift, uint32_t key)
{
	return key * UINT32_C(0x9e3779b1) >> shift;
}

static inline struct index_slot index_slot(const struct block_index *index, size_t at)
{
	uint64_t slot = atomic_load_explicit(&index->slots[at], DEPENDENT_ORDER);

	return (struct index_slot){ (uint32_t)slot, (block_id)(slot >> 32) };
}

static inline struct block_index *span_index(const struct span *span)
{
	return atomic_load_explicit(&span->index, DEPENDENT_ORDER);
}

#endif
