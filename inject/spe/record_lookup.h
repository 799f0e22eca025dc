/* Finds the thread, level and code of SPE records, and remembers the answers within a fragment. */
#ifndef INJECT_SPE_RECORD_LOOKUP_H
#define INJECT_SPE_RECORD_LOOKUP_H

#include "decode/spe/record.h"
#include "inject/input/fragment_lookup.h"
#include "inject/stats.h"

enum {
	RECORD_LOOKUP_SLOTS = 256
};

struct record_lookup_slot {
	uint64_t generation;
	uint32_t tid, mode;
	struct code_region region;
};

/* Zeros and `sideband` make a new one. */
struct record_lookup {
	struct sideband *sideband;
	struct fragment fragment;
	uint64_t generation;
	bool kernel_is_at_el2;
	struct running_thread running_thread;
	uint32_t context; /* the last one seen */
	enum context_kind context_kind;
	/* In this fragment. */
	bool has_seen[CONTEXT_UNKNOWN + 1];
	bool asked_records, asked_without_time; /* for a thread */
	struct record_lookup_slot slots[RECORD_LOOKUP_SLOTS];
	struct code_region exact;
};

void record_lookup_start(struct record_lookup *record_lookup, const struct fragment *fragment);

/* Counts what was unsure in the fragment. */
void record_lookup_end(const struct record_lookup *record_lookup, struct stats *stats);

/* `time` is 0 if the record has none. The result is valid until the next call. */
const struct code_region *record_lookup_find(struct record_lookup *record_lookup,
					     const struct spe_record *record, uint64_t time);

#endif
