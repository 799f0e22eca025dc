/* A file's functions, by address. */
#ifndef INJECT_CODE_FUNCTION_LIST_H
#define INJECT_CODE_FUNCTION_LIST_H

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/table.h"

enum function_role {
	FUNCTION_PLAIN,
	FUNCTION_PART, /* that a compiler has moved out of the function of that name */
	FUNCTION_STUB, /* in a PLT; the name is that of its target */
	FUNCTION_GLUE, /* a linker's: a veneer for a far branch, or a patch for an erratum */
};

/* What counts against a name where several are at one address, the gravest last. */
enum {
	RANK_LOCAL = 1 << 0,
	RANK_WEAK = 1 << 1,
	RANK_WITHOUT_TYPE = 1 << 2,
	RANK_WITHOUT_SIZE = 1 << 3,
};

struct function {
	uint64_t start, end;
	/* As the linker has it. Empty if only its bounds are known; NULL between functions. */
	const char *name;
	uint8_t role, rank;
	bool is_resolver; /* it chooses the code of the indirect function of that name */
};

/* Once it is complete, every address lies in one, and several conversions may share it. */
struct functions {
	atomic_uint users;
	VEC(struct function) list;
	bool has_run_addresses; /* else they are those that objdump shows */
	bool lacks_bindings;	/* as kallsyms, where the longest of aliases marks a section */

	VEC(char *) texts; /* blocks that hold the names */
	char *free_text;
	size_t free_size;
};

struct functions *functions_new(void) NEVER_NULL;

static inline struct functions *functions_hold(struct functions *functions)
{
	functions->users++;
	return functions;
}

/* The last user frees it. It takes any pointer, so that a table can release its values with it. */
void functions_free(void *value);

/* A copy of the name's first `length` bytes, which lasts as long as the list. */
const char *functions_keep_name(struct functions *functions, const char *name,
				size_t length) NEVER_NULL;

/* In any order. An `end` of 0 leaves that to the next function. The result lasts until the next. */
struct function *functions_add(struct functions *functions, const char *name, uint64_t start,
			       uint64_t end) NEVER_NULL;

/* The same for a linker's name, which may have a version, or mark a part or glue. */
struct function *functions_add_symbol(struct functions *functions, const char *name, uint64_t start,
				      uint64_t end) NEVER_NULL;

/* Sorts them, drops aliases and fills the gaps. */
void functions_complete(struct functions *functions);

/* In a complete list. */
struct function *functions_find(const struct functions *functions, uint64_t address) NEVER_NULL;

/* As the formats show it, for a function of the file that is listed as `path`. To be freed. */
char *function_name(const struct function *function, const char *path) NEVER_NULL;

#endif
