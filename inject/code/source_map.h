/* From an address to its line of source and the functions inlined there. For one thread at a time.
 */
#ifndef INJECT_CODE_SOURCE_MAP_H
#define INJECT_CODE_SOURCE_MAP_H

#include "inject/code/search.h"

/* A function at an address. The strings last as long as the map, and equal ones are often one. */
struct source_frame {
	const char *function; /* demangled; NULL if the debug information has none there */
	const char *path;     /* NULL if it has no line */
	uint32_t line;	      /* for an outer frame, that of the call that was inlined */
	uint32_t first_line;  /* of the function, or 0 */
};

struct source_map;

/* NULL if no debug information is found for the file. It outlives the search. */
struct source_map *source_map_new(struct search *search, const struct code_file *file);

/* From the debug information in a linked ELF file itself. */
struct source_map *source_map_of(struct image *image) NEVER_NULL;

/* `map` may be NULL. */
void source_map_free(struct source_map *map);

/*
 * Returns the number of frames at an address as objdump shows it. The innermost comes first, and
 * all but the last are inlined. They are valid until the next call.
 */
size_t source_map_find(struct source_map *map, uint64_t address,
		       const struct source_frame **frames);

#endif
