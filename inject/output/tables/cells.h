/* The cells of a large CSV file. A text is escaped once, and copied for each row that has it. */
#ifndef INJECT_OUTPUT_TABLES_CELLS_H
#define INJECT_OUTPUT_TABLES_CELLS_H

#include "base/digits.h"
#include "inject/output/builds.h"

struct cell {
	size_t size;
	char text[];
};

/* For one thread at a time. All zeros is an empty one. */
struct cells {
	struct table by_subject;
};

/* `text` stays as it is while the cells last. NULL gives an empty cell. */
const struct cell *cell_of_text(struct cells *cells, const char *text) NEVER_NULL;
const struct cell *cell_of_function(struct cells *cells, const struct build *build,
				    const struct function *function) NEVER_NULL;
void cells_free(struct cells *cells);

enum {
	MAX_NUMBER_CELL_SIZE = MAX_DIGITS + 1
};

/* These write a comma and a cell, and return its end. */

static inline char *put_cell(char *at, const struct cell *cell)
{
	*at++ = ',';
	return mempcpy(at, cell->text, cell->size);
}

static inline char *put_number_cell(char *at, uint64_t number, bool is_known)
{
	*at++ = ',';
	return is_known ? put_decimal(at, number) : at;
}

static inline char *put_hex_cell(char *at, uint64_t number, bool is_known)
{
	*at++ = ',';
	return is_known ? put_hex(mempcpy(at, "0x", 2), number) : at;
}

#endif
