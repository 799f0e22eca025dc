/* The function table, folded stacks and the timeline of one recording must say the same. */
#ifndef TESTS_RIG_CHECK_AGREEMENT_H
#define TESTS_RIG_CHECK_AGREEMENT_H

#include "tests/rig/util.h"

/* In nanoseconds after the timeline's start. */
struct slice {
	int64_t begin, end;
	unsigned tid, depth;
	const char *name;
	size_t place; /* in the file */
};

struct slices {
	struct slice *list;
	size_t count;
	uint64_t start;
};

/*
 * Reads a timeline as Perfetto does: by thread, by rounded start, the longest first, and then as in
 * the file. Fails if that nests a slice otherwise than the unrounded times do, or too deep.
 */
struct slices slices_read(const char *path);

/* Cuts the next field off a line of CSV, in which no field has a quote of its own. */
char *csv_take_field(char **line);

/*
 * Converts to all three with these options, which name the input, and fails unless each function
 * has the same instructions and times in all. That takes trace time, and stacks that no format
 * shortens. It leaves the files `functions`, `timeline`, `instructions`, `time` and `wall`.
 */
void expect_formats_agree(const char *options);

#endif
