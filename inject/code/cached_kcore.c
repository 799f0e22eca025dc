#include "inject/code/cached_kcore.h"

#include <dirent.h>

#include "base/dependencies.h"
#include "base/io.h"
#include "inject/code/text_file.h"

static bool has_symbol_at(struct cached_kcore *kcore, const char *folder, const char *symbol,
			  uint64_t address)
{
	char *path = xprintf("%s/kallsyms", folder);
	bool found;

	depend_on_file(path);
	found = symbols_add_kallsyms(&kcore->kallsyms, open_regular(path), path) &&
		symbols_find(&kcore->kallsyms, symbol) == address;
	free(path);
	return found;
}

/* A line of /proc/modules starts with the name, and has the address as its only "0x" word. */
static void add_module(void *context, char *line)
{
	struct cached_kcore *kcore = context;
	const char *number = strstr(line, " 0x");
	uint64_t *address;

	if (!number)
		return;
	address = table_get_or_add(&kcore->modules, module_name_key(strsep(&line, " ")),
				   sizeof(*address));
	*address = strtoull(number + 1, NULL, 16);
}

static void open_copy(struct cached_kcore *kcore, const char *folder)
{
	char *code = xprintf("%s/kcore", folder), *modules = xprintf("%s/modules", folder);

	depend_on_file(code);
	depend_on_file(modules);
	kcore->image = image_open(code, IMAGE_PLAIN);
	if (kcore->image)
		text_file_read(open_regular(modules), modules, add_module, kcore);
	free(code);
	free(modules);
}

/* The copies are named by their dates. */
static void try_copies(struct cached_kcore *kcore, const char *copies, const char *symbol,
		       uint64_t address)
{
	struct dirent **entries = NULL;

	depend_on_file(copies);
	for (int i = scandir(copies, &entries, NULL, versionsort); i-- > 0;) {
		char *folder = xprintf("%s/%s", copies, entries[i]->d_name);

		if (!kcore->image && entries[i]->d_name[0] != '.' &&
		    has_symbol_at(kcore, folder, symbol, address))
			open_copy(kcore, folder);
		if (!kcore->image)
			symbols_free(&kcore->kallsyms);
		free(folder);
		free(entries[i]);
	}
	free(entries);
}

void cached_kcore_find(struct cached_kcore *kcore, const struct search *search,
		       const struct build_id *id, const char *symbol, uint64_t address)
{
	char text[BUILD_ID_TEXT_SIZE];

	for (size_t i = 0; id->size && address && i < search->caches.count; i++) {
		char *copies = xprintf("%s/[kernel.kcore]/%s", search->caches.items[i],
				       build_id_text(id, text));

		try_copies(kcore, copies, symbol, address);
		free(copies);
	}
}

void cached_kcore_free(struct cached_kcore *kcore)
{
	image_free(kcore->image);
	symbols_free(&kcore->kallsyms);
	table_free(&kcore->modules, free);
}

bool cached_kcore_has_module(const struct cached_kcore *kcore, const struct code_file *module)
{
	const uint64_t *address = table_get(&kcore->modules, module_name_key(module->path));

	return address && *address == module->start;
}
