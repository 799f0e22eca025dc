/* All that was ever mapped in one address space, searchable by address and time at once. */
#ifndef INJECT_SIDEBAND_MAPPINGS_H
#define INJECT_SIDEBAND_MAPPINGS_H

#include "inject/sideband/dated_sets.h"

struct code_file;

struct mapping {
	struct moment moment;
	uint64_t start, end, file_offset;
	struct code_file *file;
};

static inline bool mapping_has_same_code(const struct mapping *a, const struct mapping *b)
{
	return a->file == b->file && a->start - a->file_offset == b->start - b->file_offset;
}

/* All zeros is an empty one. */
struct mappings {
	VEC(struct mapping) all;     /* by sequence number */
	struct mapping_index *index; /* NULL while they are few */
};

void mappings_free(struct mappings *mappings);

/* It moves the earlier ones. */
void mappings_add(struct mappings *mappings, const struct mapping *mapping);

/* The first and the last in the window that hold the address, or NULL. */
const struct mapping *mappings_first(const struct mappings *mappings, uint64_t address,
				     struct window window);
const struct mapping *mappings_last(const struct mappings *mappings, uint64_t address,
				    struct window window);

/* The last whose code is not that of `unlike`. */
const struct mapping *mappings_last_unlike(const struct mappings *mappings, uint64_t address,
					   struct window window, const struct mapping *unlike);

/* Narrows a range around the address until no mapping of the window starts or ends inside it. */
void mappings_narrow(const struct mappings *mappings, uint64_t address, struct window window,
		     uint64_t *start, uint64_t *end);

#endif
