/* Finds the thread, level and code of SPE records, and remembers the answers within a fragment. */
#ifndef INJECT_SPE_PLACER_H
#define INJECT_SPE_PLACER_H

#include "decode/spe/record.h"
#include "inject/feed/locate.h"
#include "inject/tally.h"

enum {
	PLACER_SLOTS = 256
};

struct placer_slot {
	uint64_t generation;
	uint32_t tid, mode;
	struct code_region region;
};

/* Zeros and `timeline` make a new one. */
struct placer {
	struct timeline *timeline;
	struct fragment fragment;
	uint64_t generation;
	bool kernel_is_at_el2;
	struct tenancy tenancy;
	uint32_t context; /* the last one seen */
	enum context_kind context_kind;
	/* In this fragment. */
	bool has_seen[CONTEXT_UNKNOWN + 1];
	bool asked_records, asked_without_time; /* for a thread */
	struct placer_slot slots[PLACER_SLOTS];
	struct code_region exact;
};

void placer_start(struct placer *placer, const struct fragment *fragment);

/* Counts what was unsure in the fragment. */
void placer_end(const struct placer *placer, struct tally *tally);

/* `time` is 0 if the record has none. The result is valid until the next call. */
const struct code_region *placer_find(struct placer *placer, const struct spe_record *record,
				      uint64_t time);

#endif
