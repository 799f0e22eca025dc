/* One binary's counts, from any number of recordings. */
#ifndef INJECT_OUTPUT_PROFILE_BINARY_H
#define INJECT_OUTPUT_PROFILE_BINARY_H

#include "inject/output/range_counts.h"
#include "inject/settings.h"

struct line {
	uint64_t from, to;
	uint64_t count;
	uint64_t subtotal; /* of a branch: mispredicted */
};

struct lines {
	VEC(struct line) list;
	size_t sorted; /* so many of them are in order, and differ */
};

static inline void lines_add(struct lines *lines, struct line line)
{
	*vec_add(&lines->list) = line;
}

/* Joins the repeated lines too. */
void lines_sort(struct lines *lines);

/* Why a binary that ran gets no profile, the more telling reasons last. */
enum omission {
	NOT_OMITTED,
	OMITTED_UNFOUND,
	OMITTED_REFUTED,
};

enum {
	FROM_ETM = 1 << 0,
	FROM_SPE = 1 << 1,
	FROM_BRBE = 1 << 2
};

struct binary {
	char *path; /* as recorded */
	struct build_id id;
	bool is_named; /* by --binary */
	bool is_kernel;
	enum omission omission; /* of some recording's trace in it */

	/* Of the file that was found for it. */
	char *found_path;	  /* NULL if it has none of its own */
	uint64_t base;		  /* the address of the first segment */
	VEC(struct segment) code; /* the executable ones */

	unsigned sources; /* of its lines */
	bool has_runs;	  /* else its ranges are only the instructions that SPE sampled */
	uint64_t instructions, records;
	struct lines ranges, addresses, branches;
};

void binary_free(struct binary *binary);

/* Takes the addresses from its file. Of several copies, the one with the lowest path is kept. */
void binary_set_file(struct binary *binary, struct image *image);

/* Of segments in the order of their addresses, the one that holds `address`, or NULL. */
const struct segment *segment_at(const struct segment *segments, size_t count, uint64_t address);

bool binary_has_code_at(const struct binary *binary, uint64_t address);

/* Whether autofdo 0.19 and the later ones read the same numbers as different addresses. */
bool binary_depends_on_autofdo(const struct binary *binary);

/* Sorting only then bounds the repeated lines, at a cost that follows what was added. */
bool binary_has_doubled(const struct binary *binary);

/* Needed before printing. */
void binary_sort(struct binary *binary, unsigned threads);

void binary_print(const struct binary *binary, const struct settings *settings, FILE *out);

#endif
