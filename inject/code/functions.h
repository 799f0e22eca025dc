/* A file's functions, by address. */
#ifndef INJECT_CODE_FUNCTIONS_H
#define INJECT_CODE_FUNCTIONS_H

#include "inject/code/code_store.h"

struct function {
	uint64_t start, end;
	char *name;	/* as the linker has it; NULL for code between the symbols */
	uint32_t rank;	/* of several at one address, the lowest is kept */
	uint32_t label; /* for the user of the table; 0 at first */
	bool is_stub;	/* in a PLT; the name is that of its target */
	bool is_cold;	/* a part that the compiler has moved out of the function of that name */
};

/* Every address lies in one. */
struct functions {
	VEC(struct function) list;
	bool has_run_addresses; /* else they are those that objdump shows */
};

struct functions *functions_read(struct code_store *store, const struct code_file *file) NEVER_NULL;
void functions_free(struct functions *functions);

struct function *functions_find(const struct functions *functions, uint64_t address) NEVER_NULL;

/* As the formats show it, for a function of the file that is listed as `path`. To be freed. */
char *function_name(const struct function *function, const char *path) NEVER_NULL;

#endif
