/* What the formats say of an SPE record. `source` is its data source, as perf's word. */
#ifndef INJECT_OUTPUT_SPE_FACTS_H
#define INJECT_OUTPUT_SPE_FACTS_H

#include "decode/spe/parser.h"
#include "format/abi.h"

/* What is counted. From the second on, they are in the order of the tables' columns. */
enum spe_fact {
	FACT_BRANCH,
	FACT_TAKEN,
	FACT_MISPREDICTED,
	FACT_L1D_MISS,
	FACT_LLC_MISS,
	FACT_TLB_MISS,
	FACT_REMOTE_ACCESS,
	FACT_PEER_SNOOP,
	FACT_COUNT
};

#define MISS_COLUMNS "l1d_misses,llc_misses,tlb_misses,remote_accesses,peer_snoops"

/* A bit for each that holds. A branch on a mispredicted path does not retire, and leads nowhere. */
static inline unsigned spe_facts_of(const struct spe_record *record, uint64_t source)
{
	uint64_t events = record->events;
	unsigned is_branch = record->operation == SPE_BRANCH;

	return is_branch << FACT_BRANCH |
	       (is_branch & ((events & (SPE_RETIRED | SPE_NOT_TAKEN)) == SPE_RETIRED))
		       << FACT_TAKEN |
	       !!(events & SPE_MISPREDICTED) << FACT_MISPREDICTED |
	       !!(events & SPE_L1D_REFILL) << FACT_L1D_MISS |
	       !!(events & SPE_LLC_MISS) << FACT_LLC_MISS |
	       !!(events & SPE_TLB_WALK) << FACT_TLB_MISS |
	       !!((events & SPE_REMOTE_ACCESS) | (source & MEM_REMOTE)) << FACT_REMOTE_ACCESS |
	       !!((events & SPE_DATA_SNOOPED) | (source & MEM_PEER)) << FACT_PEER_SNOOP;
}

/* Where the data came from, such as "L2" or "remote RAM"; NULL if the record does not say. */
const char *spe_source_name(uint64_t source);

enum {
	SPE_OPERATION_TEXT_SIZE = 64
};

/* Writes words such as "load exclusive", without a NUL, and returns their end. */
char *spe_put_operation(char *at, const struct spe_record *record);

#endif
