/* A kernel module is an object file: its code exists only once it is laid out and linked. */
#ifndef INJECT_CODE_MODULE_H
#define INJECT_CODE_MODULE_H

#include "inject/code/symbols.h"

/*
 * The code of `object` as loaded from `start` up to `end`. What cannot be placed, and branches
 * whose targets are unknown, are left as zeros, which the decoder does not pass.
 */
struct image *module_link(const struct image *object, uint64_t start, uint64_t end,
			  const struct symbols *kernel) NEVER_NULL;

#endif
