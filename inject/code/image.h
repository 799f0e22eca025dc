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
	bool relocatable, big_endian;
	bool lacks_code; /* a separate debug file */
	struct build_id build_id;
	VEC(struct segment) segments; /* all within `bytes` */
	VEC(uint64_t) patch_sites;    /* see patch_sites.h */
};

/* Modules `may_be_packed` with gzip, xz or zstd. On failure, NULL and errno. */
struct image *image_open(const char *path, bool may_be_packed);

/* Takes ownership of the bytes. */
struct image *image_from_buffer(struct buffer buffer) NEVER_NULL;
struct image *image_from_copy(const uint8_t *bytes, size_t size) NEVER_NULL;
void image_free(struct image *image);

/* Unmaps the pages of its segments, which come back from the file if they are read again. */
void image_drop_pages(const struct image *image);

/* The `size` bytes at that address in a segment, or NULL. */
const uint8_t *image_bytes_at(const struct image *image, uint64_t address, uint64_t size);

/* The contents of the first section of that name, and its index; or NULL. */
const uint8_t *image_section(const struct image *image, const char *name, GElf_Shdr *header,
			     size_t *index);

/* The value of the first symbol of that name. */
bool image_find_symbol(const struct image *image, const char *name, uint64_t *value);

/* Calls `visit` with each defined symbol. */
void image_each_symbol(const struct image *image,
		       void (*visit)(void *context, const char *name, const GElf_Sym *symbol),
		       void *context);

/* The symbol table, or NULL; `names` gets the section of its strings. */
Elf_Data *image_symbol_table(const struct image *image, size_t *names);

#endif
