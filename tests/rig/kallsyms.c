#include "tests/rig/kallsyms.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
	LONGEST_FUNCTION = 1 << 15
};

static int by_address(const void *a, const void *b)
{
	const struct rig_symbol *left = a, *right = b;

	return (left->address > right->address) - (left->address < right->address);
}

struct rig_kallsyms rig_kallsyms_read(const char *recording)
{
	char *text = (char *)rig_read_file(rig_format("%s/kcore_dir/kallsyms", recording)).data;
	struct rig_kallsyms kallsyms = { 0 };

	for (char *line; (line = strsep(&text, "\n")) && *line;) {
		uint64_t address = strtoull(line, &line, 16);
		char *name = line + strlen(" t ");

		/* $x and $d only tell code from data. */
		if (strchr("tTwW", line[1]) && *name != '$')
			*RIG_APPEND(kallsyms.symbols, kallsyms.count) =
				(struct rig_symbol){ address, strsep(&name, "\t") };
	}
	if (!kallsyms.count)
		rig_fail("%s has no kernel symbols", recording);
	qsort(rig_keep(kallsyms.symbols), kallsyms.count, sizeof(*kallsyms.symbols), by_address);
	return kallsyms;
}

size_t rig_kallsyms_find(const struct rig_kallsyms *kallsyms, uint64_t address)
{
	size_t low = 0, high = kallsyms->count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (kallsyms->symbols[middle].address <= address)
			low = middle;
		else
			high = middle;
	}
	return low;
}

uint64_t rig_kallsyms_address(const struct rig_kallsyms *kallsyms, const char *name)
{
	for (size_t i = 0; i < kallsyms->count; i++)
		if (!strcmp(kallsyms->symbols[i].name, name))
			return kallsyms->symbols[i].address;
	rig_fail("the kernel has no function %s", name);
}

const char *rig_kallsyms_describe(const struct rig_kallsyms *kallsyms, uint64_t address)
{
	const struct rig_symbol *symbol = &kallsyms->symbols[rig_kallsyms_find(kallsyms, address)];

	if (address - symbol->address > LONGEST_FUNCTION)
		return rig_format("%#" PRIx64, address);
	return rig_format("%s+%#" PRIx64, symbol->name, address - symbol->address);
}
