#include "inject/output/record_counts.h"

#include "base/muldiv.h"
#include "base/search.h"

enum {
	FIRST_CAPACITY = 256,
	COMMON_LATENCIES = 1024,
};

struct wide_counts {
	uint64_t facts[FACT_COUNT], buckets[LATENCY_BUCKETS];
};

/* Each bucket is as wide as it can be, if 11/10 of its start is to be within a tenth of all in it.
 */
static const uint16_t bucket_starts[LATENCY_BUCKETS] = {
	0,     1,     2,     3,	    4,	   5,	  6,	 7,	8,     9,     11,
	14,    17,    21,    26,    32,	   39,	  47,	 57,	69,    84,    103,
	126,   154,   188,   229,   279,   341,	  417,	 509,	622,   761,   931,
	1138,  1391,  1701,  2079,  2541,  3106,  3796,	 4639,	5669,  6928,  8467,
	10348, 12647, 15457, 18892, 23091, 28223, 34495, 42161, 51531, 62983,
};

static uint8_t common_buckets[COMMON_LATENCIES];
static pthread_once_t common_buckets_once = PTHREAD_ONCE_INIT;

static size_t search_bucket(unsigned latency)
{
	size_t next;

	PARTITION(next, LATENCY_BUCKETS, bucket_starts[next] <= latency);
	return next - 1;
}

static void list_common_buckets(void)
{
	for (unsigned latency = 0; latency < COMMON_LATENCIES; latency++)
		common_buckets[latency] = (uint8_t)search_bucket(latency);
}

static struct wide_counts *carried_of(struct tally *tally)
{
	return tally->carried ? tally->carried
			      : (tally->carried = xzalloc(sizeof(*tally->carried)));
}

static inline void add_to_fact(struct tally *tally, size_t fact, uint16_t count)
{
	if (__builtin_add_overflow(tally->facts[fact], count, &tally->facts[fact]))
		carried_of(tally)->facts[fact] += UINT16_MAX + 1;
}

static inline void add_to_bucket(struct tally *tally, size_t bucket, uint8_t count)
{
	if (__builtin_add_overflow(tally->buckets[bucket], count, &tally->buckets[bucket]))
		carried_of(tally)->buckets[bucket] += UINT8_MAX + 1;
}

static inline void add_record(struct tally *tally, const struct counted_record *record)
{
	uint16_t latency = record->latency;

	tally->records++;
	tally->latency_sum += latency;
	tally->below_lowest = (uint16_t)max64(tally->below_lowest, UINT16_MAX - latency);
	tally->highest = (uint16_t)max64(tally->highest, latency);
	add_to_bucket(tally,
		      latency < COMMON_LATENCIES ? common_buckets[latency] : search_bucket(latency),
		      1);
	for (unsigned facts = record->facts; facts; facts &= facts - 1)
		add_to_fact(tally, (size_t)__builtin_ctz(facts), 1);
}

uint64_t tally_count(const struct tally *tally, enum spe_fact fact)
{
	return tally->facts[fact] + (tally->carried ? tally->carried->facts[fact] : 0);
}

unsigned tally_percentile(const struct tally *tally, unsigned percent)
{
	uint64_t rank = muldiv_up(tally->records, percent, 100), seen = 0;
	size_t bucket = 0;

	if (rank == tally->records)
		return tally->highest;
	while ((seen += tally->buckets[bucket] +
			(tally->carried ? tally->carried->buckets[bucket] : 0)) < rank)
		bucket++;
	return (unsigned)max64(min64(bucket_starts[bucket] * 11 / 10, tally->highest),
			       UINT16_MAX - tally->below_lowest);
}

static void add_tally(struct tally *tally, const struct tally *more)
{
	tally->records += more->records;
	tally->latency_sum += more->latency_sum;
	tally->below_lowest = (uint16_t)max64(tally->below_lowest, more->below_lowest);
	tally->highest = (uint16_t)max64(tally->highest, more->highest);
	for (size_t i = 0; i < FACT_COUNT; i++)
		add_to_fact(tally, i, more->facts[i]);
	for (size_t i = 0; i < LATENCY_BUCKETS && bucket_starts[i] <= more->highest; i++)
		add_to_bucket(tally, i, more->buckets[i]);
	for (size_t i = 0; more->carried && i < FACT_COUNT; i++)
		carried_of(tally)->facts[i] += more->carried->facts[i];
	for (size_t i = 0; more->carried && i < LATENCY_BUCKETS; i++)
		carried_of(tally)->buckets[i] += more->carried->buckets[i];
}

/* `tallies` may be NULL. */
static void free_tallies(struct tally *tallies)
{
	for (size_t i = 0; tallies && i < PAGE_TALLIES; i++)
		free(tallies[i].carried);
	free(tallies);
}

static inline size_t index_of(uint64_t address)
{
	return address / 4 % PAGE_TALLIES;
}

static inline struct tally_page *home_of(const struct record_counts *counts, const void *owner,
					 uint64_t address)
{
	uint64_t hash =
		(address / 4 / PAGE_TALLIES + (uintptr_t)owner) * UINT64_C(0x9e3779b97f4a7c15) >>
		32;

	return &counts->slots[hash & (counts->capacity - 1)];
}

/* There is room for it. A new one has no tallies yet. */
static inline struct tally_page *page_for(struct record_counts *counts, const void *owner,
					  uint64_t address)
{
	struct tally_page *page = home_of(counts, owner, address);

	address -= 4 * index_of(address);
	while (page->owner != owner || page->address != address) {
		if (!page->owner) {
			*page = (struct tally_page){ owner, address, NULL };
			counts->count++;
		} else if (++page == counts->slots + counts->capacity) {
			page = counts->slots;
		}
	}
	return page;
}

static void make_room(struct record_counts *counts, size_t more)
{
	struct tally_page *old = counts->slots;
	size_t old_capacity = counts->capacity, capacity = max64(old_capacity, FIRST_CAPACITY);

	while (3 * (counts->count + more) > capacity)
		capacity *= 2;
	if (capacity == old_capacity)
		return;
	counts->slots = xcalloc_table(capacity, sizeof(*old));
	counts->capacity = capacity;
	counts->count = 0;
	for (size_t i = 0; i < old_capacity; i++) {
		if (old[i].owner)
			page_for(counts, old[i].owner, old[i].address)->tallies = old[i].tallies;
	}
	free(old);
}

/* Slots and then tallies are fetched together, as few are in the nearest cache. */
void record_counts_flush(struct record_counts *counts)
{
	const struct counted_record *records = counts->waiting;
	struct tally *tallies[WAITING_RECORDS];
	size_t count = counts->waiting_count;

	if (!count)
		return;
	pthread_once(&common_buckets_once, list_common_buckets);
	make_room(counts, count);
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(home_of(counts, records[i].file, records[i].address));
	for (size_t i = 0; i < count; i++) {
		struct tally_page *page = page_for(counts, records[i].file, records[i].address);

		if (!page->tallies)
			page->tallies = xcalloc(PAGE_TALLIES, sizeof(*page->tallies));
		tallies[i] = &page->tallies[index_of(records[i].address)];
		__builtin_prefetch(tallies[i], 1);
		__builtin_prefetch(&tallies[i]->buckets[LATENCY_BUCKETS / 4], 1);
	}
	for (size_t i = 0; i < count; i++)
		add_record(tallies[i], &records[i]);
	counts->waiting_count = 0;
}

void record_counts_take(struct record_counts *counts, const void *owner, struct tally_page *page)
{
	struct tally_page *own;

	make_room(counts, 1);
	own = page_for(counts, owner, page->address);
	for (size_t i = 0; own->tallies && i < PAGE_TALLIES; i++) {
		if (page->tallies[i].records)
			add_tally(&own->tallies[i], &page->tallies[i]);
	}
	if (own->tallies)
		free_tallies(page->tallies);
	else
		own->tallies = page->tallies;
	page->tallies = NULL;
}

void record_counts_merge(struct record_counts *counts, struct record_counts *more)
{
	record_counts_flush(more);
	make_room(counts, more->count - min64(counts->count, more->count));
	for (size_t i = 0; i < more->capacity; i++) {
		if (more->slots[i].owner)
			record_counts_take(counts, more->slots[i].owner, &more->slots[i]);
	}
	free(more->slots);
	*more = (struct record_counts){ 0 };
}

void record_counts_free(struct record_counts *counts)
{
	for (size_t i = 0; i < counts->capacity; i++)
		free_tallies(counts->slots[i].tallies);
	free(counts->slots);
}
