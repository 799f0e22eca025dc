#include "inject/output/range_counts.h"

enum {
	LOOKAHEAD = 16,
	FIRST_CAPACITY = 256,
	LARGE_CAPACITY = 64 << 10,
	/* The flags that say nothing of where a branch leads. */
	OF_SOURCE = RANGE_RAN | RANGE_AFTER_RETURN | RANGE_SAMPLED
};

static inline size_t home_of(const struct range_counts *counts, const struct range *range)
{
	uint64_t key =
		range->first + (range->last << 20) + (range->target << 12) + (uintptr_t)range->file;

	return (key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (counts->capacity - 1);
}

/* There is room for it. */
static inline void add(struct range_counts *counts, const struct range *range, size_t home,
		       uint64_t count)
{
	for (size_t at = home;; at = (at + 1) & (counts->capacity - 1)) {
		struct range_count *slot = &counts->slots[at];

		if (memcmp(&slot->range, range, sizeof(*range)) != 0) {
			if (slot->range.file)
				continue;
			slot->range = *range;
			counts->count++;
		}
		slot->count += count;
		return;
	}
}

static void move_all(struct range_counts *counts, struct range_counts *more)
{
	for (struct range_count *slot = more->slots; more->count; slot++) {
		if (slot + LOOKAHEAD < more->slots + more->capacity)
			__builtin_prefetch(&counts->slots[home_of(counts, &slot[LOOKAHEAD].range)]);
		if (!slot->count)
			continue;
		add(counts, &slot->range, home_of(counts, &slot->range), slot->count);
		*slot = (struct range_count){ 0 };
		more->count--;
	}
}

void range_counts_reserve(struct range_counts *counts, size_t more)
{
	struct range_counts old = *counts;
	size_t capacity = max64(old.capacity, FIRST_CAPACITY);

	/* A small table is searched all the time, and a large one seldom. */
	while (4 * (old.count + more) > (capacity < LARGE_CAPACITY ? 2 : 3) * capacity)
		capacity *= 2;
	if (capacity == old.capacity)
		return;
	*counts = (struct range_counts){ xcalloc_table(capacity, sizeof(*old.slots)), 0, capacity };
	move_all(counts, &old);
	free(old.slots);
}

void range_counts_merge(struct range_counts *counts, struct range_counts *more)
{
	range_counts_reserve(counts, more->count);
	move_all(counts, more);
}

/* The slots are fetched together first, as most are not in the nearest cache. */
void range_counts_add(struct range_counts *counts, const struct range_count *more, size_t count)
{
	range_counts_reserve(counts, count);
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&counts->slots[home_of(counts, &more[i].range)]);
	for (size_t i = 0; i < count; i++)
		add(counts, &more[i].range, home_of(counts, &more[i].range), more[i].count);
}

static inline void add_one(struct range_counts *counts, const struct range *range)
{
	if (2 * (counts->count + 1) > counts->capacity)
		range_counts_reserve(counts, 1);
	add(counts, range, home_of(counts, range), 1);
}

static bool is_same_binary(const struct code_file *a, const struct code_file *b)
{
	return file_original(a) == file_original(b) ||
	       (a->id.size && build_id_equal(&a->id, &b->id));
}

void range_counts_add_between(struct range_counts *counts, struct range range,
			      const struct site *site, const struct site *target_site)
{
	bool branches = range.flags & RANGE_BRANCHES;
	uint64_t target = target_site ? range.target - target_site->bias : OUTSIDE;

	if (branches && target_site && (!site || !is_same_binary(site->file, target_site->file))) {
		const struct range entry = { .file = target_site->file,
					     .last = OUTSIDE,
					     .target = target,
					     .flags = range.flags & ~OF_SOURCE };

		add_one(counts, &entry);
		target = OUTSIDE;
	}
	if (!site)
		return;
	range.file = site->file;
	range.first = range.flags & RANGE_RAN ? range.first - site->bias : 0;
	range.last -= site->bias;
	range.target = branches ? target : 0;
	add_one(counts, &range);
}

void range_counts_free(struct range_counts *counts)
{
	free(counts->slots);
	*counts = (struct range_counts){ 0 };
}

void note_if_mixed(int kinds_of_trace)
{
	if (kinds_of_trace > 1)
		note("counts from more than one of ETM, SPE and BRBE were added up as if they were "
		     "one unit, though ETM counts all that ran and the others only samples");
}
