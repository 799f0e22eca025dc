/*
 * How often each instruction of one build ran or was sampled. A range is kept as its two ends, so
 * adding it costs the same whatever its length.
 */
#ifndef INJECT_OUTPUT_TABLES_CODE_COUNTS_H
#define INJECT_OUTPUT_TABLES_CODE_COUNTS_H

#include "inject/output/builds.h"
#include "inject/output/range_counts.h"
#include "inject/output/record_counts.h"

/* All zeros is an empty one. */
struct code_counts {
	VEC(struct count_point) points;
	size_t joined; /* how many there were when they were last sorted */
	bool has_predictions;
};

void code_counts_add_range(struct code_counts *counts, const struct range_count *counted);

/* Once for an address. The tally must outlive the counts. */
void code_counts_add_tally(struct code_counts *counts, uint64_t address, const struct tally *tally);

/* After a recording. It keeps the memory in step with the distinct instructions. */
void code_counts_compact(struct code_counts *counts);
void code_counts_free(struct code_counts *counts);

struct counted_instruction {
	uint64_t address, count;
	bool is_branch, has_predictions;
	uint64_t taken, mispredicts;
	const struct tally *tally; /* NULL if SPE has not sampled it */
};

/* Visits each with a count, in the order of their addresses. */
void code_counts_each(struct code_counts *counts, const struct build *build,
		      void (*visit)(void *context, const struct counted_instruction *instruction),
		      void *context);

#endif
