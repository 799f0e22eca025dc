#include "inject/code/symbols.h"

#include <ctype.h>
#include <errno.h>

#include "inject/code/function_list.h"
#include "inject/code/text_file.h"

void symbols_free(struct symbols *symbols)
{
	vec_free(&symbols->list);
	buffer_free(&symbols->names);
	table_free(&symbols->by_name, NULL);
	table_free(&symbols->functions, functions_free);
	*symbols = (struct symbols){ 0 };
}

static void add(struct symbols *symbols, const char *name, size_t length, uint64_t address)
{
	*vec_add(&symbols->list) = (struct symbol){ address, symbols->names.size };
	put_bytes(&symbols->names, name, length + 1);
}

static const char *name_of(const struct symbols *symbols, const struct symbol *symbol)
{
	return (const char *)symbols->names.bytes + symbol->name;
}

struct symbols symbols_within(const struct symbols *symbols, uint64_t start, uint64_t end)
{
	struct symbols some = { 0 };

	for (size_t i = 0; i < symbols->list.count; i++) {
		const struct symbol *symbol = &symbols->list.items[i];

		if (symbol->address >= start && symbol->address < end)
			add(&some, name_of(symbols, symbol), strlen(name_of(symbols, symbol)),
			    symbol->address);
	}
	return some;
}

struct symbol_query {
	const struct symbols *symbols;
	const char *name;
};

static bool answers(const void *symbol, const void *wanted)
{
	const struct symbol_query *query = wanted;

	return strcmp(name_of(query->symbols, symbol), query->name) == 0;
}

/* Only the first of a name is kept, so that many of one name cost no more. */
static void make_index(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->list.count; i++) {
		const char *name = name_of(symbols, &symbols->list.items[i]);
		uint64_t hash = table_hash(0, name, strlen(name));

		if (!table_find(&symbols->by_name, hash, answers,
				&(struct symbol_query){ symbols, name }))
			table_add(&symbols->by_name, hash, &symbols->list.items[i]);
	}
}

uint64_t symbols_find(const struct symbols *symbols, const char *name)
{
	struct symbols *indexed = (struct symbols *)symbols;
	const struct symbol *symbol;

	if (once_begin(&indexed->indexing)) {
		make_index(indexed);
		once_end(&indexed->indexing);
	}
	symbol = table_find(&symbols->by_name, table_hash(0, name, strlen(name)), answers,
			    &(struct symbol_query){ symbols, name });
	return symbol ? symbol->address : 0;
}

void symbols_each(const struct symbols *symbols,
		  void (*visit)(void *context, const char *name, uint64_t address), void *context)
{
	for (size_t i = 0; i < symbols->list.count; i++)
		visit(context, name_of(symbols, &symbols->list.items[i]),
		      symbols->list.items[i].address);
}

struct kallsyms {
	struct symbols *symbols;
	const char *path;
	bool has_bad_line;
};

static bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t';
}

static char *skip_blanks(char *at)
{
	while (is_blank(*at))
		at++;
	return at;
}

/* Returns what follows it. strtoull() would take a third of the time that the whole file takes. */
static char *take_address(char *at, uint64_t *address)
{
	uint64_t value = 0;

	at += at[0] == '0' && at[1] == 'x' ? 2 : 0;
	for (unsigned digit; isxdigit(digit = (unsigned char)*at); at++)
		value = value << 4 | ((digit & 15) + 9 * (digit >> 6));
	*address = value;
	return at;
}

/* A line is an address, a type letter, a name and perhaps a module. */
static void add_line(void *context, char *line)
{
	struct kallsyms *file = context;
	uint64_t address;
	char *number = skip_blanks(line), *after = take_address(number, &address);
	char *type = skip_blanks(after), *name = *type ? skip_blanks(type + 1) : type;
	size_t length = strcspn(name, " \t");

	if (!*number)
		return;
	if (type == after || name <= type + 1 || !length) {
		number[strcspn(number, " \t")] = '\0';
		if (!file->has_bad_line)
			note("%s: lines that are not ADDRESS TYPE NAME are passed over; the first starts with '%.40s'",
			     file->path, number);
		file->has_bad_line = true;
		return;
	}
	name[length] = '\0';
	kernel_layout_add(&file->symbols->layout, name, address);
	if (address &&
	    (tolower((unsigned char)*type) == 't' || tolower((unsigned char)*type) == 'w') &&
	    *name != '$')
		add(file->symbols, name, length, address);
}

bool symbols_add_kallsyms(struct symbols *symbols, int fd, const char *path)
{
	size_t known = symbols->list.count;

	if (!text_file_read(fd, path, add_line, &(struct kallsyms){ symbols, path, false }))
		return errno == EILSEQ;
	if (symbols->list.count == known)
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
