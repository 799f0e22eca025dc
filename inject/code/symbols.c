#include "inject/code/symbols.h"

#include <ctype.h>
#include <errno.h>

#include "inject/code/text_file.h"

struct symbol {
	uint64_t address;
	char name[];
};

void symbols_free(struct symbols *symbols)
{
	table_free(&symbols->by_name, free);
}

/* Symbols whose names hash alike take the keys that follow. */
static void add(struct symbols *symbols, const char *name, size_t length, uint64_t address)
{
	struct symbol *symbol = xzalloc(sizeof(*symbol) + length + 1);
	uint64_t key = table_hash(0, name, length);

	symbol->address = address;
	memcpy(symbol->name, name, length);
	while (table_get(&symbols->by_name, key))
		key++;
	table_put(&symbols->by_name, key, symbol);
}

uint64_t symbols_find(const struct symbols *symbols, const char *name, uint64_t start, uint64_t end)
{
	const struct symbol *symbol;

	for (uint64_t key = table_hash(0, name, strlen(name));
	     (symbol = table_get(&symbols->by_name, key)); key++) {
		if (symbol->address >= start && symbol->address < end &&
		    strcmp(symbol->name, name) == 0)
			return symbol->address;
	}
	return 0;
}

void symbols_each(const struct symbols *symbols,
		  void (*visit)(void *context, const char *name, uint64_t address), void *context)
{
	table_for_each(slot, &symbols->by_name) {
		const struct symbol *symbol = slot->value;

		visit(context, symbol->name, symbol->address);
	}
}

struct kallsyms {
	struct symbols *symbols;
	const char *path;
	bool has_bad_line;
};

/* A line is an address, a type letter, a name and perhaps a module. */
static void add_line(void *context, char *line)
{
	struct kallsyms *file = context;
	char *rest = line;
	char *number = strtok_r(line, " \t", &rest), *type = strtok_r(NULL, " \t", &rest);
	char *name = strtok_r(NULL, " \t", &rest), *end;
	uint64_t address;

	if (!number)
		return;
	address = strtoull(number, &end, 16);
	if (!isxdigit((unsigned char)*number) || *end || !name || type[1]) {
		if (!file->has_bad_line)
			note("%s: lines that are not ADDRESS TYPE NAME are passed over; the first starts with '%.40s'",
			     file->path, number);
		file->has_bad_line = true;
	} else if (address && strchr("tTwW", *type) && *name != '$') {
		add(file->symbols, name, strlen(name), address);
	}
}

bool symbols_add_kallsyms(struct symbols *symbols, int fd, const char *path)
{
	size_t known = symbols->by_name.count;

	if (!text_file_read(fd, path, add_line, &(struct kallsyms){ symbols, path, false }))
		return errno == EILSEQ;
	if (symbols->by_name.count == known)
		note("%s gives the address of no function; copy /proc/kallsyms as root, as others "
		     "may see only zeros",
		     path);
	return true;
}

struct slid {
	struct symbols *symbols;
	uint64_t slide;
};

static void add_global(void *context, const char *name, const GElf_Sym *symbol)
{
	const struct slid *slid = context;

	if (GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
		add(slid->symbols, name, strlen(name), symbol->st_value + slid->slide);
}

void symbols_add_image(struct symbols *symbols, const struct image *image, uint64_t slide)
{
	image_each_symbol(image, add_global, &(struct slid){ symbols, slide });
}
