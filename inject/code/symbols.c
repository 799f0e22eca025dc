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
	symbols->layout = (struct kernel_layout){ 0 };
}

static void add(struct symbols *symbols, const char *name, uint64_t address)
{
	size_t length = strlen(name);
	struct symbol *symbol = xzalloc(sizeof(*symbol) + length + 1);

	symbol->address = address;
	memcpy(symbol->name, name, length);
	table_add(&symbols->by_name, table_hash(0, name, length), symbol);
}

struct symbol_query {
	const char *name;
	uint64_t start, end;
};

static bool answers(const void *value, const void *wanted)
{
	const struct symbol *symbol = value;
	const struct symbol_query *query = wanted;

	return symbol->address >= query->start && symbol->address < query->end &&
	       strcmp(symbol->name, query->name) == 0;
}

uint64_t symbols_find(const struct symbols *symbols, const char *name, uint64_t start, uint64_t end)
{
	const struct symbol *symbol =
		table_find(&symbols->by_name, table_hash(0, name, strlen(name)), answers,
			   &(struct symbol_query){ name, start, end });

	return symbol ? symbol->address : 0;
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
		return;
	}
	kernel_layout_add(&file->symbols->layout, name, address);
	if (address && strchr("tTwW", *type) && *name != '$')
		add(file->symbols, name, address);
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
		add(slid->symbols, name, symbol->st_value + slid->slide);
}

void symbols_add_image(struct symbols *symbols, const struct image *image, uint64_t slide)
{
	image_each_symbol(image, add_global, &(struct slid){ symbols, slide });
}
