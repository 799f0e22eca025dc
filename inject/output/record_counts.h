/* What SPE's records say of each instruction, in memory that does not grow with their number. */
#ifndef INJECT_OUTPUT_RECORD_COUNTS_H
#define INJECT_OUTPUT_RECORD_COUNTS_H

#include "inject/code/file.h"
#include "inject/output/spe_facts.h"

enum {
	LATENCY_BUCKETS = 54,
	PAGE_TALLIES = 8, /* for instructions 4 bytes apart */
	WAITING_RECORDS = 64
};

/* The records of one instruction. All zeros is that of none. */
struct tally {
	uint64_t records, latency_sum;
	uint16_t below_lowest,
		highest; /* of the latencies; the first counts down from UINT16_MAX */
	uint8_t buckets[LATENCY_BUCKETS];
	uint16_t facts[FACT_COUNT];
	struct wide_counts *carried; /* what has not fitted into the narrow counts, or NULL */
};

uint64_t tally_count(const struct tally *tally, enum spe_fact fact);

/* The latency that so many percent of the records do not exceed, to within a tenth. */
unsigned tally_percentile(const struct tally *tally, unsigned percent);

/* Neighbours mostly run together, so their tallies are kept together. */
struct tally_page {
	const void *owner; /* a struct code_file, unless it has been moved; NULL in a free slot */
	uint64_t address;  /* of the first, as objdump shows it */
	struct tally *tallies;
};

struct counted_record {
	const struct code_file *file;
	uint64_t address;
	uint16_t latency;
	uint8_t facts;
};

/* A hash table, for one thread at a time. All zeros is an empty one. */
struct record_counts {
	struct tally_page *slots;
	size_t count, capacity;
	struct counted_record waiting[WAITING_RECORDS];
	size_t waiting_count;
};

/* Counts the records that wait. The slots are complete only after this. */
void record_counts_flush(struct record_counts *counts);

static inline void record_counts_add(struct record_counts *counts, struct counted_record record)
{
	counts->waiting[counts->waiting_count++] = record;
	if (counts->waiting_count == WAITING_RECORDS)
		record_counts_flush(counts);
}

/* Takes over the tallies of another table's page, for that owner. */
void record_counts_take(struct record_counts *counts, const void *owner, struct tally_page *page);

/* Leaves `more` empty. */
void record_counts_merge(struct record_counts *counts, struct record_counts *more);
void record_counts_free(struct record_counts *counts);

#endif
