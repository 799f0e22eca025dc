/* Samples, added up by call chain and thread. The chains form a tree, so each shares its callers.
 */
#ifndef INJECT_OUTPUT_PPROF_SAMPLES_H
#define INJECT_OUTPUT_PPROF_SAMPLES_H

#include "inject/output/builds.h"

enum {
	MAX_VALUES = 6
};

#define NO_CALLER UINT32_MAX

/* Items that differ, numbered from 0 in the order in which they came. */
struct set {
	char *items;
	size_t count, capacity;
	uint32_t *slots; /* 1 + an item's number, or 0 */
	size_t slot_count;
};

struct code_address {
	const void *owner; /* a struct code_file in a recording's samples, and a struct build in a
			      sum */
	uint64_t address;
};

struct chain {
	struct code_address last;
	uint32_t caller;  /* a chain, or NO_CALLER */
	uint32_t address; /* the number of `last`; only in a sum */
};

enum sample_source {
	SOURCE_ETM,
	SOURCE_DATED_ETM,
	SOURCE_SPE,
	SOURCE_EVENT, /* one of the recording's own */
	SOURCE_CLOCK, /* likewise, with its period in nanoseconds */
};

/* What took a sample, and of whom. */
struct sample_group {
	const char *thread, *event; /* from samples_text(); `event` is "" for trace */
	uint32_t pid, tid;
	uint64_t source; /* an enum sample_source, which says what the values are */
};

struct sample_sum {
	uint32_t chain, group;
	uint64_t values[MAX_VALUES];
};

/* All zeros is an empty one. */
struct samples {
	struct set chains, groups, sums;
	struct set addresses; /* only in a sum */
	struct table texts;
};

#define SET_ITEMS(type, set) ((type *)(set).items)

/* Equal texts give the same string, which lasts as long as the samples. */
const char *samples_text(struct samples *samples, const char *text) NEVER_NULL;

/* These return the item's number. */
uint32_t samples_chain(struct samples *samples, uint32_t caller, struct code_address address);
uint32_t samples_group(struct samples *samples, const struct sample_group *group);

void samples_add(struct samples *samples, const struct sample_sum *more);

/* Adds a recording's samples to a sum, and its files to the builds. */
void samples_add_all(struct samples *sum, const struct samples *more, struct builds *builds,
		     struct code_store *store);

void samples_free(struct samples *samples);

#endif
