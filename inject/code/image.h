/* A file of code in memory. */
#ifndef INJECT_CODE_IMAGE_H
#define INJECT_CODE_IMAGE_H

#include <gelf.h>

#include "base/alloc.h"
#include "format/build_id.h"

struct segment {
	uint64_t address, size, offset;
};

struct image {
	uint8_t *bytes;
	size_t size;
	bool mapped; /* else allocated */

	Elf *elf; /* NULL for any other kind of file; then the rest is zero */
	unsigned machine;
	bool relocatable;
	bool lacks_code; /* a separate debug file */
	struct build_id build_id;
	VEC(struct segment) segments; /* all within `bytes` */
};

/* Modules `may_be_packed` with gzip, xz or zstd. On failure, NULL and errno. */
struct image *image_open(const char *path, bool may_be_packed);

struct image *image_from_copy(const uint8_t *bytes, size_t size) NEVER_NULL;
void image_free(struct image *image);

/* Calls `visit` with each defined symbol. */
void image_each_symbol(const struct image *image,
		       void (*visit)(void *context, const char *name, const GElf_Sym *symbol),
		       void *context);

/* The symbol table, or NULL; `names` gets the section of its strings. */
Elf_Data *image_symbol_table(const struct image *image, size_t *names);

#endif
