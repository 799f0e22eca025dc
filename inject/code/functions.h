/* Finds the names of a file's functions, wherever they are. */
#ifndef INJECT_CODE_FUNCTIONS_H
#define INJECT_CODE_FUNCTIONS_H

#include "inject/code/code_store.h"
#include "inject/code/function_list.h"

enum symbol_sources {
	SYMBOLS_ANYWHERE,
	SYMBOLS_IN_FILE,     /* no debug file or JIT's map is looked for */
	SYMBOLS_NOT_IN_FILE, /* as the trace has shown that another file ran */
};

/* A complete list, which others may share. Release it with functions_free(). */
struct functions *functions_read_from(struct code_store *store, const struct code_file *file,
				      enum symbol_sources sources) NEVER_NULL;

#endif
