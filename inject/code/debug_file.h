/* Finds the separate file with a program's symbols and debug information. */
#ifndef INJECT_CODE_DEBUG_FILE_H
#define INJECT_CODE_DEBUG_FILE_H

#include "inject/code/search.h"

/* For a file that has its image. The result is to be freed, or NULL. */
struct image *debug_file_find(struct search *search, const struct code_file *file);

/* The same for one with DWARF, which may be the file's own image. */
struct image *debug_file_find_dwarf(struct search *search, const struct code_file *file);

/* The file to which dwz has moved a part of that one's DWARF. Likewise. */
struct image *debug_file_find_shared(struct search *search, struct image *debug);

#endif
