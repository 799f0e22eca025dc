#include "decode/etm/flow/blocks.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/bytes.h"

enum {
	FIRST_INDEX_BITS = 6,
	MAPPED_INDEX_SIZE = 64 << 10,
	MAX_BLOCKS = (1 << ID_OFFSET_BITS) / sizeof(struct links),
	FULL_INDEX_BYTES = 64 << 20,
	SLOTS_PER_BLOCK = 2, /* at least */
	/* Stands for all that have no room. It ends the trace, as code that is not there does. */
	OVERFLOW_BLOCK = sizeof(struct links),
	/* A write to an index slows all its readers, so only one search in so many moves a block.
	 */
	SEARCHES_PER_MOVE = 4,
};

/* Pages that are never touched cost nothing. */
static void *map_zeros(size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
			    -1, 0);

	if (memory == MAP_FAILED)
		give_up("out of memory");
	return memory;
}

static size_t slot_count(uint32_t shift)
{
	return (size_t)1 << (32 - shift);
}

static size_t index_size(uint32_t shift)
{
	return sizeof(struct block_index) + slot_count(shift) * sizeof(uint64_t);
}

static void set_slot(struct block_index *index, size_t at, struct index_slot slot)
{
	atomic_store_explicit(&index->slots[at], (uint64_t)slot.block << 32 | slot.key,
			      memory_order_release);
}

static struct block_index *new_index(struct block_store *store, uint32_t shift)
{
	size_t size = index_size(shift);
	struct block_index *index =
		size < MAPPED_INDEX_SIZE ? xzalloc(size) : map_zeros(size, MAP_POPULATE);

	index->shift = shift;
	set_slot(index, 0, (struct index_slot){ 1, NO_BLOCK }); /* as 0 has its home there */
	store->index_bytes += size;
	return index;
}

/* Its last readers then find free slots. The first page has what must not be zero. */
static void give_back_pages(struct block_index *index)
{
	size_t size = index_size(index->shift), page = (size_t)sysconf(_SC_PAGESIZE);

	if (size >= MAPPED_INDEX_SIZE && size > page)
		madvise((char *)index + page, size - page, MADV_DONTNEED);
}

static void free_index(struct block_index *index)
{
	for (struct block_index *outgrown; index; index = outgrown) {
		outgrown = index->outgrown;
		if (index_size(index->shift) < MAPPED_INDEX_SIZE)
			free(index);
		else
			munmap(index, index_size(index->shift));
	}
}

static void free_span(void *span)
{
	free_index(span_index(span));
	free(span);
}

static block_id new_block(struct block_store *store, struct block block)
{
	size_t number = atomic_fetch_add_explicit(&store->count, 1, memory_order_relaxed);

	if (number >= MAX_BLOCKS)
		return OVERFLOW_BLOCK;
	atomic_init(&store->links[number].next[0], LINK_UNKNOWN);
	atomic_init(&store->links[number].next[1], LINK_UNKNOWN);
	store->blocks[number] = block;
	return (block_id)(number * sizeof(struct links)) |
	       (kind_is_call(block.kind) ? ID_CALL : 0) |
	       (block_id)min64(block.count, ID_MAX_COUNT) << ID_COUNT_SHIFT;
}

struct block_store *block_store_new(void)
{
	struct block_store *store = xzalloc(sizeof(*store));

	store->links = map_zeros(MAX_BLOCKS * sizeof(*store->links), MAP_NORESERVE);
	store->blocks = map_zeros(MAX_BLOCKS * sizeof(*store->blocks), MAP_NORESERVE);
	store->versions = map_zeros(MAX_BLOCKS * sizeof(*store->versions), MAP_NORESERVE);
	store->literals = new_index(store, 32 - FIRST_INDEX_BITS);
	store->users = 1;
	pthread_mutex_init(&store->lock, NULL);
	store->count = OVERFLOW_BLOCK / sizeof(struct links);
	new_block(store, (struct block){ .kind = KIND_PLAIN, .flags = BLOCK_BLOCKED });
	return store;
}

struct block_store *block_store_hold(struct block_store *store)
{
	store->users++;
	return store;
}

void block_store_release(struct block_store *store)
{
	if (!store || --store->users)
		return;
	table_free(&store->spans, free_span);
	free_index(store->literals);
	munmap(store->links, MAX_BLOCKS * sizeof(*store->links));
	munmap(store->blocks, MAX_BLOCKS * sizeof(*store->blocks));
	munmap(store->versions, MAX_BLOCKS * sizeof(*store->versions));
	pthread_mutex_destroy(&store->lock);
	free(store);
}

bool block_store_is_full(const struct block_store *store)
{
	return store->count > MAX_BLOCKS / 4 || store->index_bytes > FULL_INDEX_BYTES;
}

bool block_store_has_overflowed(const struct block_store *store)
{
	return store->count > MAX_BLOCKS;
}

static bool is_same_span(const void *value, const void *wanted)
{
	const struct span *a = value, *b = wanted;

	return a->code == b->code && a->size == b->size && a->flavour == b->flavour &&
	       a->owner == b->owner && a->patches == b->patches;
}

struct span *block_store_span(struct block_store *store, const struct code_region *region,
			      unsigned flavour)
{
	struct span like = { region->code, region->size,   flavour,	   region->owner,
			     NULL,	   region->source, region->patches };
	uint64_t hash =
		(uintptr_t)like.code + ((uint64_t)like.size << 32) + ((uint64_t)like.owner << 44);
	struct span *span;

	pthread_mutex_lock(&store->lock);
	span = table_find(&store->spans, hash, is_same_span, &like);
	if (!span) {
		span = xzalloc(sizeof(*span));
		*span = like;
		span->index = new_index(store, 32 - FIRST_INDEX_BITS);
		table_add(&store->spans, hash, span);
	}
	pthread_mutex_unlock(&store->lock);
	return span;
}

static size_t next_slot(const struct block_index *index, size_t at)
{
	return (at + 1) & (slot_count(index->shift) - 1);
}

/* Moves `at` on to the first slot that has the key or is free, and returns its block. */
static block_id search(const struct block_index *index, size_t *at, uint32_t key)
{
	struct index_slot slot;

	while ((slot = index_slot(index, *at)).block && slot.key != key)
		*at = next_slot(index, *at);
	return slot.block;
}

static void put_slot(struct block_index *index, struct index_slot entry)
{
	size_t at = block_home(index->shift, entry.key);

	while (index_slot(index, at).block)
		at = next_slot(index, at);
	set_slot(index, at, entry);
}

static struct block_index *larger_copy(struct block_store *store, struct block_index *old)
{
	struct block_index *index = new_index(store, old->shift - 1);
	unsigned count = 0;

	for (size_t at = 0; at < slot_count(old->shift); at++) {
		struct index_slot slot = index_slot(old, at);

		if (slot.block)
			put_slot(index, slot);
		count += slot.block != NO_BLOCK;
	}
	index->count = count;
	index->outgrown = old;
	return index;
}

/* Returns the index, in which the caller may take one more slot. */
static struct block_index *make_room(struct block_store *store,
				     _Atomic(struct block_index *) *current)
{
	for (;;) {
		struct block_index *index = *current;
		size_t count = atomic_fetch_add_explicit(&index->count, 1, memory_order_relaxed);

		if (SLOTS_PER_BLOCK * count < slot_count(index->shift))
			return index;
		pthread_mutex_lock(&store->lock);
		if (*current == index) {
			*current = larger_copy(store, index);
			give_back_pages(index);
		}
		pthread_mutex_unlock(&store->lock);
	}
}

static block_id add_to_index(struct block_store *store, _Atomic(struct block_index *) *index,
			     uint32_t key, block_id id)
{
	if (id != OVERFLOW_BLOCK)
		put_slot(make_room(store, index), (struct index_slot){ key, id });
	return id;
}

/* Extends a block of plain instructions to its end. */
static struct block scan(const struct span *span, struct block block)
{
	const uint32_t first = block_end(&block);
	uint32_t offset = first;

	while (block.kind == KIND_PLAIN) {
		uint32_t opcode;

		if (span->size - offset < 4 || block.count == BLOCK_MAX_COUNT) {
			block.flags = BLOCK_CONTINUES;
			break;
		}
		/* Only a block's first instruction, or one that ends near a page's start, may be
		 * unread. */
		if (offset == first || (uintptr_t)(span->code + offset + 3) % FILE_PAGE_SIZE < 4)
			paged_file_need(span->source, span->code + offset, 4);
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

/* The first patch in what the block has from `offset` on, or at the instruction that blocks it. */
static const struct patch *first_patch(const struct span *span, uint32_t offset,
				       const struct block *block)
{
	return patches_within(span->patches, span->code + offset,
			      span->code + block_end(block) +
				      (block->flags & BLOCK_BLOCKED ? 4 : 0));
}

/* The plain instructions from `offset` up to and with the patch's. */
static struct block up_to(const struct span *span, uint32_t offset, const struct patch *patch)
{
	return (struct block){ .offset = offset,
			       .count = (uint16_t)((patch->at - span->code - offset) / 4 + 1),
			       .kind = KIND_PLAIN };
}

/* False if the version has the opposite condition. */
static bool add_condition(struct version *version, uint8_t condition)
{
	for (size_t i = 0; condition && i < MAX_SITES_PER_FORK; i++) {
		if (version->conditions[i] == (condition ^ 1))
			return false;
		if (!version->conditions[i] || version->conditions[i] == condition) {
			version->conditions[i] = condition;
			break;
		}
	}
	return true;
}

/* The last version comes first in the list, so that the fork leads to the longest. */
static void add_version(struct block_store *store, block_id fork, struct block block,
			struct version version)
{
	block_id id = new_block(store, block);

	if (id == OVERFLOW_BLOCK)
		return;
	version.next = block_version(store, fork)->next;
	store->versions[block_number(id)] = version;
	store->versions[block_number(fork)].next = id;
}

/* Adds the versions that end at the site of `patch`. Returns whether `longer` goes on past it. */
static bool add_site(struct block_store *store, const struct span *span, block_id fork,
		     const struct patch *patch, struct version *longer)
{
	struct block block = up_to(span, block_at(store, fork)->offset, patch);
	const struct version before = *longer;
	unsigned passes = 0;

	for (; patch; patch = patch_sibling(span->patches, patch)) {
		bool is_undefined = patch->form == PATCH_KNOWN && a64_is_undefined(patch->opcode);
		struct version version = before;

		if (!add_condition(&version, patch->condition))
			continue;
		version.is_unlikely |= patch->is_unlikely;
		block.kind =
			(uint8_t)a64_classify(patch->opcode, span->flavour & FLAVOUR_WAITS).kind;
		if (block.kind == KIND_PLAIN && patch->form == PATCH_KNOWN && !is_undefined) {
			*longer = passes++ ? before : version;
			continue;
		}
		block.flags = BLOCK_PATCHED | (is_undefined ? BLOCK_BLOCKED : 0);
		version.opcode = patch->opcode;
		version.form = patch->form;
		add_version(store, fork, block, version);
	}
	return passes;
}

static block_id new_fork(struct block_store *store, const struct span *span, uint32_t offset,
			 const struct patch *patch)
{
	struct block block = up_to(span, offset, patch);
	struct version longer = { 0 };
	block_id fork;

	block.flags = BLOCK_FORKS;
	fork = new_block(store, block);
	for (unsigned sites = 1;
	     fork != OVERFLOW_BLOCK && add_site(store, span, fork, patch, &longer); sites++) {
		const struct block passed = up_to(span, offset, patch);

		block = scan(span, passed);
		patch = first_patch(span, block_end(&passed), &block);
		if (patch && sites < MAX_SITES_PER_FORK)
			continue;
		if (patch) {
			block = passed;
			block.flags = BLOCK_CONTINUES;
		}
		add_version(store, fork, block, longer);
		break;
	}
	return fork;
}

uint32_t block_opcode(const struct block_store *store, const struct span *span, block_id id)
{
	const struct block *block = block_at(store, id);

	return block->flags & BLOCK_PATCHED ? block_version(store, id)->opcode
					    : a64_opcode_at(span->code + block_last(block));
}

static int32_t displacement(const struct block_store *store, const struct span *span, block_id id)
{
	return a64_classify(block_opcode(store, span, id), false).displacement;
}

bool block_may_fall_through(const struct block_store *store, const struct span *span, block_id id)
{
	/* Some trace units give N for a branch to the very next instruction. */
	return block_at(store, id)->kind <= KIND_CONDITIONAL || displacement(store, span, id) == 4;
}

bool block_can_run(const struct block_store *store, block_id id, uint64_t size)
{
	const struct block *block = block_at(store, id);

	if (block->flags & BLOCK_FORKS)
		block = block_at(store, block_version(store, id)->next);
	return block->flags & BLOCK_CONTINUES ||
	       size <= 4 * (uint64_t)(block->count - (block->kind != KIND_PLAIN));
}

bool block_stands_in(const struct block_store *store, block_id id)
{
	return block_at(store, id)->flags & BLOCK_FORKS &&
	       block_version(store, block_version(store, id)->next)->form == PATCH_VENEER;
}

/* One of them will soon be needed, and little of it is in the CPU's cache. */
static void prefetch_successors(const struct span *span, const struct block *block)
{
	const struct block_index *index = span_index(span);
	uint32_t target;

	if (!block->count)
		return;
	target = block_last(block) +
		 (uint32_t)a64_classify(a64_opcode_at(span->code + block_last(block)), false)
			 .displacement;
	__builtin_prefetch(&index->slots[block_home(index->shift, block_end(block))]);
	__builtin_prefetch(&index->slots[block_home(index->shift, target)]);
	if (target < span->size)
		__builtin_prefetch(span->code + target);
}

static block_id find_or_scan(struct block_store *store, struct span *span, uint32_t offset)
{
	const struct block_index *index = span_index(span);
	size_t at = block_home(index->shift, offset);
	const struct patch *patch;
	block_id known;
	struct block block;

	__builtin_prefetch(span->code + offset);
	known = search(index, &at, offset);
	if (known)
		return known;
	block = scan(span, (struct block){ .offset = offset, .kind = KIND_PLAIN });
	prefetch_successors(span, &block);
	patch = first_patch(span, offset, &block);
	return add_to_index(store, &span->index, offset,
			    patch ? new_fork(store, span, offset, patch) : new_block(store, block));
}

block_id block_find(struct block_store *store, struct span *span, uint32_t offset)
{
	static _Thread_local unsigned searches;
	struct block_index *index = span_index(span);
	size_t home = block_home(index->shift, offset), at = home;
	block_id block = search(index, &at, offset);
	struct index_slot displaced;

	if (!block)
		return find_or_scan(store, span, offset);
	/* No slot between the two is free, so a search still finds the block that moves away. */
	if (at != home && ++searches % SEARCHES_PER_MOVE == 0 &&
	    (displaced = index_slot(index, home)).block) {
		set_slot(index, at, displaced);
		set_slot(index, home, (struct index_slot){ offset, block });
	}
	return block;
}

bool edge_contradicts(const struct block_store *store, const struct span *span, edge_id edge)
{
	const struct block *block = block_at(store, edge);

	if (block->flags & BLOCK_BLOCKED)
		return true;
	return !edge_executed(edge) && span->flavour & FLAVOUR_CHECKED &&
	       !block_may_fall_through(store, span, edge);
}

int64_t edge_target(const struct block_store *store, const struct span *span, edge_id edge)
{
	const struct block *block = block_at(store, edge);

	return edge_is_taken(store, edge)
		       ? (int64_t)block_last(block) + displacement(store, span, edge)
		       : block_end(block);
}

block_id block_link(struct block_store *store, struct span *span, edge_id edge)
{
	const struct block block = *block_at(store, edge);
	block_id next = edge_link(store->links, edge);

	if (!(next & LINK_UNKNOWN) || block.kind == KIND_PLAIN ||
	    edge_contradicts(store, span, edge))
		return next;
	if (edge_is_taken(store, edge) && kind_is_indirect(block.kind)) {
		next = LINK_AWAITS_ADDRESS;
	} else {
		int64_t target = edge_target(store, span, edge);

		if (target < 0 || target + 4 > span->size)
			return next;
		next = find_or_scan(store, span, (uint32_t)target);
	}
	edge_set_link(store->links, edge, next);
	return next;
}

uint64_t edges_instructions(const struct block_store *store, const edge_id *edges, size_t count)
{
	uint64_t sum = 0;

	for (; count >= GROUP_EDGES; count -= GROUP_EDGES, edges += GROUP_EDGES)
		sum += group_instructions(store, edges);
	while (count--)
		sum += edge_instructions(store, *edges++);
	return sum;
}

block_id block_literal(struct block_store *store, struct block like)
{
	const struct block_index *index = store->literals;
	uint32_t key = like.offset ^ (uint32_t)like.count << 16;
	block_id id;

	for (size_t at = block_home(index->shift, key); (id = search(index, &at, key));
	     at = next_slot(index, at)) {
		const struct block *block = block_at(store, id);

		if (block->offset == like.offset && block->kind == like.kind &&
		    block->flags == like.flags)
			return id;
	}
	return add_to_index(store, &store->literals, key, new_block(store, like));
}
