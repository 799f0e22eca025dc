#include "inject/code/loader.h"

#include "inject/code/module.h"
#include "inject/code/search.h"

struct listing {
	struct build_id id;
	char path[];
};

/* A module goes by "[some_name]" in one place and by ".../some-name.ko.xz" in another. */
static uint64_t module_key(const char *path)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path + (path[0] == '[');
	uint64_t key = MODE_KERNEL;

	for (; *name && *name != '.' && *name != ']'; name++)
		key = table_hash(key, *name == '-' ? "_" : name, 1);
	return key;
}

static uint64_t listing_key(enum cpu_mode mode, const char *path)
{
	if (mode != MODE_KERNEL && mode != MODE_GUEST_KERNEL)
		return table_hash(0, path, strlen(path));
	/* The kernel itself may be listed under the path of its vmlinux. */
	if (strstr(path, "kernel.kallsyms") || (path[0] != '[' && !strstr(path, ".ko")))
		return mode;
	return module_key(path) + mode;
}

void loader_list(struct library *library, const struct build_id_entry *entry)
{
	uint64_t key = listing_key(entry->mode, entry->path);
	size_t size = strlen(entry->path) + 1;
	struct listing *listing;

	if (!entry->id.size || table_get(&library->listed_ids, key))
		return;
	listing = table_get_or_add(&library->listed_ids, key, sizeof(*listing) + size);
	listing->id = entry->id;
	memcpy(listing->path, entry->path, size);
}

struct wanted_symbol {
	const char *name;
	uint64_t value;
	bool found;
};

static void match_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct wanted_symbol *wanted = context;

	if (!wanted->found && strcmp(name, wanted->name) == 0)
		*wanted = (struct wanted_symbol){ wanted->name, symbol->st_value, true };
}

/* With KASLR the kernel runs at an offset, which one symbol known on both sides gives away. */
static uint64_t find_slide(const struct library *library, const struct code_file *file)
{
	const char *suffix = strchr(file->path, ']');
	struct wanted_symbol wanted = { .name = suffix && suffix[1] ? suffix + 1 : "_text" };
	uint64_t ran_at = file->reference;

	if (!ran_at && file->kind == FILE_KERNEL &&
	    !symbols_find(&library->symbols, wanted.name, 0, UINT64_MAX))
		wanted.name = "_stext";
	if (!ran_at && file->kind == FILE_KERNEL)
		ran_at = symbols_find(&library->symbols, wanted.name, 0, UINT64_MAX);
	image_each_symbol(file->image, match_symbol, &wanted);
	if (ran_at && !wanted.found)
		note("the vmlinux has no symbol %s, so it is taken to have run where it was linked",
		     wanted.name);
	return ran_at && wanted.found ? ran_at - wanted.value : 0;
}

static void link_module(struct library *library, struct code_file *file)
{
	struct code_file *kernel = library->kernel;
	struct image *object = file->image;

	if (!library->has_kallsyms && !library->has_vmlinux_symbols && kernel) {
		library->has_vmlinux_symbols = true;
		loader_load(library, kernel);
		if (kernel->image)
			symbols_add_image(&library->symbols, kernel->image, kernel->slide);
	}
	file->image = module_link(object, file->start, file->end, &library->symbols);
	image_free(object);
}

void loader_load(struct library *library, struct code_file *file)
{
	struct search search = { library->options, library->release ? library->release : "",
				 library->any_machine, file->path };
	const struct listing *listing;

	if (file->searched || file->kind >= FILE_ANONYMOUS)
		return;
	file->searched = true;
	listing = table_get(&library->listed_ids, listing_key(file->mode, file_listed_name(file)));
	file->id = file->mapped_id.size || !listing ? file->mapped_id : listing->id;
	file->id_is_listed = listing && build_id_equal(&listing->id, &file->id);
	if (listing && file->kind == FILE_MODULE && file->path[0] == '[')
		search.path = listing->path;
	search_for(&search, file);
	if (!file->image)
		return;
	if (file->image->build_id.size)
		file->id = file->image->build_id;
	if (file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL)
		file->slide = find_slide(library, file);
	else if (file->kind == FILE_MODULE && file->image->relocatable)
		link_module(library, file);
}
