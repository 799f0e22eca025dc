/* Builds tests/programs/linked in the current folder, as "app" and "libeach.so". */
#ifndef TESTS_RIG_EMULATE_LINKED_H
#define TESTS_RIG_EMULATE_LINKED_H

#include "tests/rig/emulate/run.h"

#define CROSS_GCC "aarch64-linux-gnu-gcc"
#define CROSS_CLANG "clang --target=aarch64-linux-gnu"

/* GNU ld and lld, each with and without PIE. */
enum {
	LINKAGE_COUNT = 4
};

/* Compiles the program alone, with more flags. */
void linked_rebuild(const char *compiler, int linkage, const char *flags);
struct run *linked_run(const char *compiler, int linkage);

/* Of programs in a list that ends with NULL, the first that is not installed, or NULL. */
const char *first_absent(const char *const *programs);

/* A file in the checkout. */
const char *source_path(const char *name);

#endif
