/* The ways in which a recording reaches the product and its output reaches perf. */
#ifndef TESTS_RIG_ROUTE_H
#define TESTS_RIG_ROUTE_H

#include "tests/rig/command.h"

/* Bits. 0 is from a named file to a named file. */
enum route {
	FROM_PIPE = 1,
	TO_PIPE = 2,
	ROUTE_COUNT = 4
};

/* Converts `input` to out.data. The status is the product's, also in a pipeline. */
struct outcome convert_by(unsigned route, const char *input, const char *options);

/* The squeezed output of `perf script`. A file in pipe mode reaches it through a pipe. */
const char *script_of(const char *path, const char *options);

/* Converts perf.data, which must fail with status 1 and leave no out.data. Returns the message. */
const char *refusal_of(const char *options);

/* For the `lacks` of a test about memory, which sanitizers distort. */
const char *lacks_unsanitized_product(void);

/* Overwrites a little-endian number in a file. */
void patch_u64(const char *path, uint64_t offset, uint64_t value);

/* Where the fields of a file-mode header are. */
enum {
	HEADER_AT_ATTR_SIZE = 16,
	HEADER_AT_ATTRS_SIZE = 32,
	HEADER_AT_DATA_OFFSET = 40,
	HEADER_AT_DATA_SIZE = 48,
	HEADER_AT_FEATURES = 72,
};

#endif
