#include "inject/code/symbols.h"

#include <stdio.h>
#include <unistd.h>

#include "base/io.h"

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

/* A line is an address, a type letter, a name and perhaps a module. */
static void add_line(struct symbols *symbols, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	rest += strspn(rest, " \t");
	if (!address || !rest[0] || !strchr("tTwW", rest[0]))
		return;
	rest += 1 + strspn(rest + 1, " \t");
	if (rest[0] != '$')
		add(symbols, rest, strcspn(rest, " \t"), address);
}

/* `text` is several lines where they end in a bare carriage return. */
static void add_lines(struct symbols *symbols, char *text)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	text += strncmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
	while (text)
		add_line(symbols, strsep(&text, "\r\n"));
}

bool symbols_add_kallsyms(struct symbols *symbols, const char *path)
{
	int fd = open_regular(path);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char *line = NULL;
	size_t capacity = 0, known = symbols->by_name.count;

	if (!file)
		return false;
	while (getline(&line, &capacity, file) > 0)
		add_lines(symbols, line);
	free(line);
	fclose(file);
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
