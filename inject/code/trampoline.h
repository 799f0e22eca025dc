/*
 * With KPTI, user code enters and leaves the kernel through a trampoline. That runs at a second
 * address, which no record names and a kcore does not copy.
 */
#ifndef INJECT_CODE_TRAMPOLINE_H
#define INJECT_CODE_TRAMPOLINE_H

#include "inject/code/image.h"

enum {
	TRAMPOLINE_EXIT_SIZE = 0x800 /* at most. The way out follows the vectors. */
};

struct trampoline {
	uint64_t address, alias;
	uint64_t size; /* 0 if it was not found */
};

/* In a vmlinux or kcore, whose addresses the layout has. */
struct trampoline trampoline_find(const struct image *image, const struct kernel_layout *layout);

#endif
