#include "inject/output/block_counts.h"

/*
 * A key has the range's first block, the block at its target, its number of instructions and its
 * region. The top bit of a slot's key is no part of it, and says that the range ends in a return.
 */
enum {
	BLOCK_BITS = ID_OFFSET_BITS - 3,
	TARGET_SHIFT = BLOCK_BITS,
	LENGTH_SHIFT = 2 * BLOCK_BITS,
	TOO_LONG = 0xff,
	REGION_SHIFT = LENGTH_SHIFT + 8,
	RETURN_SHIFT = 63,
	MAX_REGIONS = 1 << (RETURN_SHIFT - REGION_SHIFT),

	BURST = 256, /* edges */
	MAX_CAUTION = 5,
	FIRST_CAPACITY = 4 * BURST,
	RESOLVED_AT_ONCE = 128, /* slots */
	MAX_CAPACITY = 1 << 19,
};

_Static_assert(sizeof(struct links) == 1 << 3, "BLOCK_BITS must hold a block's number");

struct block_count {
	uint64_t key;	    /* 0 in a free slot */
	uint32_t counts[2]; /* the second after a return */
};

struct counted_region {
	const struct code_file *file;
	uint64_t base;
};

static inline uint64_t key_in(const struct block_count *slot)
{
	return slot->key & ~BIT64(RETURN_SHIFT);
}

static inline size_t home_of(uint64_t key, size_t capacity)
{
	return (key * UINT64_C(0x9e3779b97f4a7c15) >> 44) & (capacity - 1);
}

/* The key's slot, or the free one where it belongs. */
static inline struct block_count *slot_for(struct block_count *slots, size_t capacity, size_t home,
					   uint64_t key)
{
	while (key_in(&slots[home]) != key && slots[home].key)
		home = (home + 1) & (capacity - 1);
	return &slots[home];
}

static uint64_t offset_of_block(const struct block_counts *counts, uint64_t number)
{
	return counts->store->blocks[number % BIT64(BLOCK_BITS)].offset;
}

/* Returns how many it has put into `ranges`: up to two. */
static size_t resolve(const struct block_counts *counts, const struct block_count *slot,
		      struct range_count *ranges)
{
	const struct counted_region *region = &counts->regions.items[key_in(slot) >> REGION_SHIFT];
	struct range range = {
		.file = region->file,
		.first = region->base + offset_of_block(counts, slot->key),
		.target = region->base + offset_of_block(counts, slot->key >> TARGET_SHIFT),
		.flags = RANGE_RAN | RANGE_BRANCHES,
		.instructions = slot->key >> LENGTH_SHIFT & TOO_LONG,
	};

	range.last = range.first + 4 * (range.instructions - 1);
	ranges[0] = (struct range_count){ range, slot->counts[0] };
	range.flags |= RANGE_AFTER_RETURN;
	ranges[slot->counts[0] != 0] = (struct range_count){ range, slot->counts[1] };
	return (size_t)(slot->counts[0] != 0) + (slot->counts[1] != 0);
}

static void resolve_all(const struct block_counts *counts, struct range_counts *into)
{
	if (counts->count > into->count)
		range_counts_reserve(into, counts->count - into->count);
	for (size_t first = 0; first < counts->capacity; first += RESOLVED_AT_ONCE) {
		struct range_count ranges[2 * RESOLVED_AT_ONCE];
		size_t count = 0;

		for (size_t i = first; i < first + RESOLVED_AT_ONCE; i++)
			count += counts->slots[i].key
					 ? resolve(counts, &counts->slots[i], ranges + count)
					 : 0;
		range_counts_add(into, ranges, count);
	}
}

void block_counts_empty(struct block_counts *counts, struct range_counts *into)
{
	if (into)
		resolve_all(counts, into);
	block_store_release(counts->store);
	free(counts->slots);
	vec_free(&counts->regions);
	table_free(&counts->region_numbers, NULL);
	*counts = (struct block_counts){ 0 };
}

static void grow(struct block_counts *counts)
{
	size_t capacity = max64(2 * counts->capacity, FIRST_CAPACITY);
	struct block_count *slots = xcalloc_table(capacity, sizeof(*slots));

	for (size_t i = 0; i < counts->capacity; i++) {
		uint64_t key = key_in(&counts->slots[i]);

		if (key)
			*slot_for(slots, capacity, home_of(key, capacity), key) = counts->slots[i];
	}
	free(counts->slots);
	counts->slots = slots;
	counts->capacity = capacity;
}

/* The region's part of a key. There is room for one more. */
static uint64_t key_of_region(struct block_counts *counts, const struct edge_run *run)
{
	const struct counted_region region = { run->file, run->base };
	uint64_t hash = (uintptr_t)run->file * 31 + run->base;
	size_t number = (uintptr_t)table_get(&counts->region_numbers, hash);

	/* Of two regions with one hash, the later takes the number's place. */
	if (!number || memcmp(&counts->regions.items[number - 1], &region, sizeof(region)) != 0) {
		*vec_add(&counts->regions) = region;
		number = counts->regions.count;
		table_put(&counts->region_numbers, hash, (void *)number);
	}
	return (uint64_t)(number - 1) << REGION_SHIFT;
}

static void make_room(struct block_counts *counts, struct block_store *store,
		      struct range_counts *overflow)
{
	bool is_crowded = 2 * (counts->count + BURST) > counts->capacity;

	if (counts->store != store || counts->added > UINT32_MAX - BURST ||
	    counts->regions.count == MAX_REGIONS ||
	    (is_crowded && counts->capacity == MAX_CAPACITY)) {
		block_counts_empty(counts, overflow);
		counts->store = block_store_hold(store);
		is_crowded = true;
	}
	if (is_crowded)
		grow(counts);
}

/*
 * Fills a free slot for the range of these edges. False if the key would not tell all of it: an E
 * atom may be of no branch, an exception return is not counted as one, and Thumb code is narrower.
 */
static bool add_key(struct block_counts *counts, struct block_count *slot, uint64_t key,
		    edge_id first, edge_id last)
{
	const struct block *block = block_at(counts->store, last);
	uint32_t length = key >> LENGTH_SHIFT & TOO_LONG;

	if (length == TOO_LONG || !kind_is_branch(block->kind) ||
	    block->kind == KIND_EXCEPTION_RETURN ||
	    block_last(block) != block_at(counts->store, first)->offset + 4 * (length - 1))
		return false;
	slot->key = key | (uint64_t)(block->kind == KIND_RETURN) << RETURN_SHIFT;
	counts->count++;
	return true;
}

struct burst {
	size_t count;
	/* How much lies before each range: edges in the low half, and instructions in the high. */
	uint64_t before[BURST + 1];
	uint64_t keys[BURST];
	uint32_t homes[BURST];
};

static inline uint32_t start_of(const struct burst *burst, size_t range)
{
	return (uint32_t)burst->before[range];
}

/* Whether an atom is an E is hard to predict, so nothing here branches on that. */
static void list_ranges(struct burst *burst, const struct edge_run *run, size_t limit)
{
	const struct block_store *store = run->store;
	const edge_id *edge = run->edges, *end = edge + min64(run->count - 1, limit);
	uint64_t *next = burst->before, total = 0;

	for (*next++ = 0; edge < end; edge++) {
		*next = total += (uint64_t)edge_instructions(store, *edge) << 32 | 1;
		next += edge_executed(*edge);
	}
	burst->count = (size_t)(next - burst->before) - 1;
}

/* The slots are fetched together, as many are not in the nearest cache. */
static void make_keys(struct burst *burst, const struct block_counts *counts, const edge_id *edges,
		      uint64_t region)
{
	const struct block_count *slots = counts->slots;
	size_t capacity = counts->capacity;
	uint64_t first = block_number(edges[0]);

	for (size_t i = 0, count = burst->count; i < count; i++) {
		uint64_t target = block_number(edges[start_of(burst, i + 1)]);
		uint64_t length = min64((burst->before[i + 1] - burst->before[i]) >> 32, TOO_LONG);
		uint64_t key = first | target << TARGET_SHIFT | length << LENGTH_SHIFT | region;
		size_t home = home_of(key, capacity);

		__builtin_prefetch(&slots[home], 1);
		burst->keys[i] = key;
		burst->homes[i] = (uint32_t)home;
		first = target;
	}
}

/* Brings the range's key to its home, where it is likely to be wanted again. False if it has none.
 */
static __attribute__((noinline)) bool fetch_key(struct block_counts *counts,
						const struct burst *burst, size_t range,
						const edge_id *edges)
{
	uint64_t key = burst->keys[range];
	struct block_count *home = &counts->slots[burst->homes[range]], found;
	struct block_count *slot =
		slot_for(counts->slots, counts->capacity, burst->homes[range], key);

	if (!slot->key && !add_key(counts, slot, key, edges[start_of(burst, range)],
				   edges[start_of(burst, range + 1) - 1]))
		return false;
	found = *slot;
	*slot = *home;
	*home = found;
	return true;
}

/* Returns how many of the ranges it has counted. */
static size_t count_keys(const struct burst *burst, struct block_counts *counts,
			 struct edge_run *run)
{
	struct block_count *slots = counts->slots;
	size_t follows_return = run->follows_return, i = 0;

	for (size_t count = burst->count; i < count; i++) {
		struct block_count *slot = &slots[burst->homes[i]];

		if (__builtin_expect(key_in(slot) != burst->keys[i], 0) &&
		    !fetch_key(counts, burst, i, run->edges))
			break;
		slot->counts[follows_return]++;
		follows_return = slot->key >> RETURN_SHIFT;
	}
	run->follows_return = follows_return;
	return i;
}

void block_counts_add(struct block_counts *counts, struct edge_run *run,
		      struct range_counts *overflow)
{
	struct burst burst;
	size_t counted;

	do {
		list_ranges(&burst, run, BURST >> counts->caution);
		counts->caution -= counts->caution != 0;
		if (!burst.count)
			return;
		make_room(counts, run->store, overflow);
		make_keys(&burst, counts, run->edges, key_of_region(counts, run));
		counted = count_keys(&burst, counts, run);
		counts->added += counted;
		run->edges += start_of(&burst, counted);
		run->count -= start_of(&burst, counted);
	} while (counted == burst.count);
	/* The rest of that burst was listed in vain, and in Thumb code it always is. */
	counts->caution = MAX_CAUTION;
}
