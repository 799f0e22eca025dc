/* Where the running kernel had its symbols. */
#ifndef INJECT_CODE_SYMBOLS_H
#define INJECT_CODE_SYMBOLS_H

#include "base/table.h"
#include "inject/code/image.h"

/* All zeros is an empty one. */
struct symbols {
	struct table by_name;	     /* of its functions */
	struct kernel_layout layout; /* if they are from kallsyms */
};

void symbols_free(struct symbols *symbols);

/* Closes `fd`. If that is negative or cannot be read, false and errno. */
bool symbols_add_kallsyms(struct symbols *symbols, int fd, const char *path);

/* The global symbols of a vmlinux that ran `slide` bytes from where it was linked. */
void symbols_add_image(struct symbols *symbols, const struct image *image, uint64_t slide);

/* The first of that name from `start` up to `end`, or 0. */
uint64_t symbols_find(const struct symbols *symbols, const char *name, uint64_t start,
		      uint64_t end);

void symbols_each(const struct symbols *symbols,
		  void (*visit)(void *context, const char *name, uint64_t address), void *context);

#endif
