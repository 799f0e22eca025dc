/* The code symbols in a copy of /proc/kallsyms. */
#ifndef TESTS_RIG_KALLSYMS_H
#define TESTS_RIG_KALLSYMS_H

#include "tests/rig/util.h"

struct rig_symbol {
	uint64_t address;
	const char *name;
};

struct rig_kallsyms {
	struct rig_symbol *symbols; /* by address */
	size_t count;
};

/* Those in a recording's kcore_dir. They are never freed. */
struct rig_kallsyms rig_kallsyms_read(const char *recording);

/* The index of the last symbol at or below the address, or 0. */
size_t rig_kallsyms_find(const struct rig_kallsyms *kallsyms, uint64_t address);
uint64_t rig_kallsyms_address(const struct rig_kallsyms *kallsyms, const char *name);
/* As `name+0x10`, or as a number if no symbol is near. */
const char *rig_kallsyms_describe(const struct rig_kallsyms *kallsyms, uint64_t address);

#endif
