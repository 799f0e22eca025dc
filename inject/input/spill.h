/* Bytes that must wait, in temporary files that are emptied as their contents get used. */
#ifndef INJECT_INPUT_SPILL_H
#define INJECT_INPUT_SPILL_H

#include <stdbool.h>

#include "base/error.h"

struct spill_file {
	bool is_open;
	int fd;
	uint64_t size, unused;
};

/* All zeros is an empty one. */
struct spill {
	struct spill_file files[2];
	unsigned current;
};

/* Bytes that lie in the input or in a spill file. */
struct stored {
	int fd;
	struct spill_file *spill; /* or NULL */
	uint64_t position, size;
};

void spill_free(struct spill *spill);

/* Starts an empty run of bytes. spill_append() may grow it until the next start. */
MUST_CHECK int spill_start(struct spill *spill, struct stored *stored);
MUST_CHECK int spill_append(struct stored *stored, const uint8_t *bytes, size_t size);

/* Reads the first bytes and leaves them in place. */
MUST_CHECK int stored_peek(const struct stored *stored, uint8_t *bytes, size_t size);

/* Every byte must be given up by one of these two, or its file never shrinks. */
void stored_drop_front(struct stored *stored, uint64_t size);
void stored_drop_back(struct stored *stored, uint64_t size);

/* Moves the first `size` bytes to the result. */
struct stored stored_split(struct stored *stored, uint64_t size);

#endif
