/* What SPE's records say of each instruction, in memory that does not grow with their number. */
#ifndef INJECT_OUTPUT_RECORD_COUNTS_H
#define INJECT_OUTPUT_RECORD_COUNTS_H

#include "inject/code/file.h"
#include "inject/output/spe_facts.h"

enum {
	LATENCY_BUCKETS = 54,
	WAITING_RECORDS = 64
};

/* The records of one instruction. */
struct tally {
	uint64_t records, latency_sum;
	struct wide_counts *carried; /* what has not fitted into the narrow counts, or NULL */
	uint16_t lowest, highest;    /* of the latencies */
	uint16_t facts[FACT_COUNT];
	uint8_t buckets[LATENCY_BUCKETS];
};

uint64_t tally_count(const struct tally *tally, enum spe_fact fact);

/* The latency that so many percent of the records do not exceed, to within a tenth. */
unsigned tally_percentile(const struct tally *tally, unsigned percent);

/* Returns the sum of the two, either of which may be NULL, and frees the other. */
struct tally *tally_join(struct tally *tally, struct tally *more);
void tally_free(struct tally *tally);

struct record_count {
	const struct code_file *file; /* NULL in a free slot */
	uint64_t address;	      /* as objdump shows it */
	struct tally *tally;	      /* which a user may take, and leave NULL */
};

struct counted_record {
	const struct code_file *file;
	uint64_t address;
	uint16_t latency;
	uint8_t facts;
};

/* A hash table, for one thread at a time. All zeros is an empty one. */
struct record_counts {
	struct record_count *slots;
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

/* Leaves `more` empty. */
void record_counts_merge(struct record_counts *counts, struct record_counts *more);
void record_counts_free(struct record_counts *counts);

#endif
