/* Where the running kernel had its symbols. */
#ifndef INJECT_CODE_SYMBOLS_H
#define INJECT_CODE_SYMBOLS_H

#include "base/table.h"
#include "inject/code/image.h"
#include "inject/code/once.h"

struct symbol {
	uint64_t address;
	size_t name; /* its offset in `names` */
};

/* All zeros is an empty one. Once it has been filled, any thread may search it. */
struct symbols {
	VEC(struct symbol) list; /* of functions */
	struct buffer names;
	struct kernel_layout layout; /* if they are from kallsyms */

	/* Most runs look for few names or none, so this is made at the first search. */
	struct once indexing;
	struct table by_name;

	pthread_mutex_t lock;	/* for the next */
	struct table functions; /* the lists that have been made of them */
};

void symbols_free(struct symbols *symbols);

/* Closes `fd`. If that is negative or cannot be read, false and errno. */
bool symbols_add_kallsyms(struct symbols *symbols, int fd, const char *path);

/* The global symbols of a vmlinux that ran `slide` bytes from where it was linked. */
void symbols_add_image(struct symbols *symbols, const struct image *image, uint64_t slide);

/* Those from `start` up to `end`, to be freed. */
struct symbols symbols_within(const struct symbols *symbols, uint64_t start, uint64_t end);

/* The first of that name, or 0. */
uint64_t symbols_find(const struct symbols *symbols, const char *name);

void symbols_each(const struct symbols *symbols,
		  void (*visit)(void *context, const char *name, uint64_t address), void *context);

#endif
