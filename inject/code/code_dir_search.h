/* Chooses among the files below --code-dir, by name, folders and build ID. */
#ifndef INJECT_CODE_CODE_DIR_SEARCH_H
#define INJECT_CODE_CODE_DIR_SEARCH_H

#include "inject/code/search.h"

/* Does nothing once the file has its image. Of several that fit equally well, it takes none. */
void search_code_dirs(struct search *search, struct code_file *file, const char *path);

#endif
