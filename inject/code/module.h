/* A kernel module is an object file: its code exists only once it is laid out and linked. */
#ifndef INJECT_CODE_MODULE_H
#define INJECT_CODE_MODULE_H

#include "inject/code/symbols.h"

struct module_load {
	uint64_t start, end;
	const struct symbols *kernel;
	const char *release;
	bool is_in_kcore; /* then its calls of the kernel need not be resolved */
	/* Code after a section that the kernel sizes itself, with no symbol to say where it is. */
	bool may_estimate, has_estimated;
};

/*
 * The code of `object` as it was loaded. What cannot be placed, and branches whose targets are
 * unknown, are left as zeros, which the decoder does not pass. The result owns `object`.
 */
struct image *module_link(struct image *object, struct module_load *load) NEVER_NULL;

#endif
