/* Finds the separate file with a program's symbols and debug information. */
#ifndef INJECT_CODE_DEBUG_FILE_H
#define INJECT_CODE_DEBUG_FILE_H

#include "inject/code/search.h"

/* For a file that has its image. The result is to be freed, or NULL. */
struct image *debug_file_find(struct search *search, const struct code_file *file);

#endif
