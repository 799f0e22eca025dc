/* A file's functions, by address. */
#ifndef INJECT_CODE_FUNCTIONS_H
#define INJECT_CODE_FUNCTIONS_H

#include "inject/code/code_store.h"

enum function_role {
	FUNCTION_PLAIN,
	FUNCTION_PART, /* that a compiler has moved out of the function of that name */
	FUNCTION_STUB, /* in a PLT; the name is that of its target */
	FUNCTION_GLUE, /* a linker's: a veneer for a far branch, or a patch for an erratum */
};

struct function {
	uint64_t start, end;
	char *name;	/* as the linker has it; NULL for code between the symbols */
	uint32_t rank;	/* of several at one address, the lowest is kept */
	uint32_t label; /* for the user of the table; 0 at first */
	uint8_t role;
};

/* Every address lies in one. */
struct functions {
	VEC(struct function) list;
	bool has_run_addresses; /* else they are those that objdump shows */
};

enum symbol_sources {
	SYMBOLS_ANYWHERE,
	SYMBOLS_IN_FILE,     /* no debug file is looked for */
	SYMBOLS_NOT_IN_FILE, /* as the trace has shown that another file ran */
};

/* The second takes the losses so far into account, so it is for a step that is done in order. */
struct functions *functions_read_from(struct code_store *store, const struct code_file *file,
				      enum symbol_sources sources) NEVER_NULL;
struct functions *functions_read(struct code_store *store, const struct code_file *file) NEVER_NULL;
void functions_free(struct functions *functions);

struct function *functions_find(const struct functions *functions, uint64_t address) NEVER_NULL;

/* As the formats show it, for a function of the file that is listed as `path`. To be freed. */
char *function_name(const struct function *function, const char *path) NEVER_NULL;

#endif
