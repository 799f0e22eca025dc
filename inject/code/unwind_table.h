/* A file's .eh_frame, and the numbers in it, which are encoded as the LSB says. */
#ifndef INJECT_CODE_UNWIND_TABLE_H
#define INJECT_CODE_UNWIND_TABLE_H

#include "inject/code/image.h"

struct section {
	const uint8_t *bytes;
	GElf_Shdr header;
};

bool section_find(const struct image *image, const char *name, struct section *section);

/* A function, or a part of one. */
struct unwind_entry {
	uint64_t start, size;
	uint64_t exception_table; /* its address, or 0 */
};

typedef void unwind_visitor(void *context, const struct unwind_entry *entry);

/* The caller has the image's lock. */
void unwind_table_each(const struct image *image, unwind_visitor *visit, void *context);

uint8_t take8(struct cursor *cursor);
uint64_t take_leb128(struct cursor *cursor, bool is_signed);
uint64_t take_encoded(const struct image *image, struct cursor *cursor, uint8_t encoding);

/* The same for an address, which may be relative to its place in the section. */
uint64_t take_pointer(const struct image *image, const struct section *section,
		      struct cursor *cursor, uint8_t encoding);

#endif
