/* Finds the thread, level and code of SPE records, and remembers the answers. */
#ifndef INJECT_SPE_RECORD_LOOKUP_H
#define INJECT_SPE_RECORD_LOOKUP_H

#include "decode/spe/parser.h"
#include "inject/input/fragment_lookup.h"
#include "inject/stats.h"

enum {
	RECORD_LOOKUP_SLOTS = 256
};

/* What is unsure about a fragment's threads. */
enum {
	SAW_FOREIGN_CONTEXT = 1 << 0,
	SAW_UNKNOWN_CONTEXT = 1 << 1,
	ASKED_RECORDS = 1 << 2, /* for a thread */
	ASKED_WITHOUT_TIME = 1 << 3,
};

struct record_lookup_slot {
	uint32_t tid, mode;
	struct code_region region;
};

/* Zeros and the first three make a new one. */
struct record_lookup {
	struct sideband *sideband;
	struct fragment fragment;
	bool kernel_is_at_el2;
	struct running_thread running_thread;
	uint32_t context; /* the last one seen */
	bool context_is_foreign;
	unsigned warnings;
	struct record_lookup_slot slots[RECORD_LOOKUP_SLOTS];
	struct code_region exact;
};

/* Once for each fragment, with the warnings of all its lookups. */
void record_warnings_count(unsigned warnings, struct sideband *sideband,
			   const struct fragment *fragment, struct stats *stats);

/* `time` is 0 if the record has none. The result is valid until the next call. */
const struct code_region *record_lookup_find(struct record_lookup *record_lookup,
					     const struct spe_record *record, uint64_t time);

#endif
