/* One binary's counts, from any number of recordings. */
#ifndef INJECT_OUTPUT_PROFILE_BINARY_H
#define INJECT_OUTPUT_PROFILE_BINARY_H

#include "inject/output/range_counts.h"
#include "inject/traceinject.h"

struct line {
	uint64_t from, to;
	uint64_t count;
	uint64_t subtotal; /* of a range: after a return; of a branch: mispredicted */
};

struct lines {
	VEC(struct line) list;
	size_t sorted; /* so many of them are in order, and differ */
};

/* Why a binary that ran gets no profile, the more telling reasons last. */
enum omission {
	NOT_OMITTED,
	OMITTED_UNFOUND,
	OMITTED_REFUTED,
};

struct binary {
	char *path;
	struct build_id id;
	bool is_named;		/* by --binary */
	uint64_t base, end;	/* of its addresses; `end` is 0 until a file has shown them */
	enum omission omission; /* of some recording's trace in it */
	uint64_t instructions, records;
	struct lines ranges, addresses, branches;
};

void binary_free(struct binary *binary);

/* Takes the addresses from its file. */
void binary_set_layout(struct binary *binary, struct image *image);

void binary_add(struct binary *binary, const struct range_count *counted);

/* Sorting only then bounds the repeated lines, at a cost that follows what was added. */
bool binary_has_doubled(const struct binary *binary);

/* Joins the repeated lines too. Needed before printing. */
void binary_sort(struct binary *binary, unsigned threads);

void binary_print(const struct binary *binary, enum ti_format format, FILE *out);

#endif
