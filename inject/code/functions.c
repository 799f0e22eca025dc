#include "inject/code/functions.h"

#include "base/dependencies.h"
#include "inject/code/debug_file.h"
#include "inject/code/elf_functions.h"
#include "inject/code/kernel.h"
#include "inject/code/perf_map.h"

static bool is_stripped(struct image *image)
{
	size_t names;
	bool result;

	pthread_mutex_lock(&image->lock);
	result = !image_symbol_table(image, &names);
	pthread_mutex_unlock(&image->lock);
	return result;
}

/* Each recording looks for the debug file, as its output depends on that; only one reads it. */
static struct functions *read_elf(struct code_store *store, const struct code_file *file,
				  bool finds_debug_file)
{
	struct image *image = file->image;
	struct image *debug = finds_debug_file && is_stripped(image)
				      ? debug_file_find(&store->search, file)
				      : NULL;
	/* The formats spell each function once, and some are named after their file. */
	const char *name = base_name(file_listed_name(file));
	uint64_t key = table_hash(debug ? file_state(debug->path) : 0, name, strlen(name));
	struct functions *functions;

	pthread_mutex_lock(&image->lock);
	functions = table_get(&image->functions, key);
	if (!functions)
		table_put(&image->functions, key,
			  functions = elf_functions_read(image, debug, file->path));
	functions_hold(functions);
	pthread_mutex_unlock(&image->lock);
	image_free(debug);
	return functions;
}

static struct functions *new_at_run_addresses(void)
{
	struct functions *functions = functions_new();

	functions->has_run_addresses = true;
	return functions;
}

struct kallsyms_reader {
	struct functions *functions;
	const struct code_file *file;
};

static void add_kernel_symbol(void *context, const char *name, uint64_t address)
{
	const struct kallsyms_reader *reader = context;
	const struct code_file *file = reader->file;

	if (file->kind != FILE_MODULE || (address >= file->start && address < file->end))
		functions_add_symbol(reader->functions, name, address, 0);
}

/* kallsyms has no functions for KPTI's trampoline. These are the names that a vmlinux has. */
static void add_trampoline(struct functions *functions, uint64_t start, uint64_t size)
{
	uint64_t way_out = start + size - TRAMPOLINE_EXIT_SIZE;

	functions_add(functions, "tramp_vectors", start, way_out);
	functions_add(functions, "tramp_exit", way_out, start + size);
}

static struct functions *read_kallsyms(const struct symbols *kallsyms, const struct code_file *file,
				       struct trampoline trampoline)
{
	struct functions *functions = new_at_run_addresses();

	functions->lacks_bindings = true;
	symbols_each(kallsyms, add_kernel_symbol, &(struct kallsyms_reader){ functions, file });
	if (trampoline.size) {
		add_trampoline(functions, trampoline.address, trampoline.size);
		add_trampoline(functions, trampoline.alias, trampoline.size);
	}
	functions_complete(functions);
	return functions;
}

/* All recordings share the symbols of --kallsyms. */
static struct functions *read_kernel(struct code_store *store, const struct code_file *file)
{
	struct symbols *kallsyms = (struct symbols *)code_store_kallsyms(store, file);
	struct trampoline trampoline;
	struct functions *functions;
	uint64_t key;

	if (file->kind != FILE_KERNEL)
		return read_kallsyms(kallsyms, file, (struct trampoline){ 0 });
	trampoline = *kernel_trampoline(store, file);
	key = table_hash(0, &trampoline, sizeof(trampoline));
	pthread_mutex_lock(&kallsyms->lock);
	functions = table_get(&kallsyms->functions, key);
	if (!functions)
		table_put(&kallsyms->functions, key,
			  functions = read_kallsyms(kallsyms, file, trampoline));
	functions_hold(functions);
	pthread_mutex_unlock(&kallsyms->lock);
	return functions;
}

static void add_jitdump(struct functions *functions, const struct image *image)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const struct segment *code = &image->segments.items[i];

		if (code->name && code->name[0])
			functions_add(functions, code->name, code->address,
				      code->address + code->size);
	}
}

/* For code that was made or placed as it ran. */
static struct functions *read_placed(struct code_store *store, const struct code_file *file,
				     enum symbol_sources sources)
{
	const struct image *image = sources == SYMBOLS_NOT_IN_FILE ? NULL : file->image;
	struct functions *functions = new_at_run_addresses();

	if (image && image->object)
		elf_functions_add_module(functions, image);
	else if (image && file->kind == FILE_JITDUMP)
		add_jitdump(functions, image);
	else if (file->kind == FILE_BPF)
		functions_add(functions, file->path, file->start, 0);
	else if (sources == SYMBOLS_ANYWHERE)
		perf_map_add_functions(functions, &store->search, file);
	functions_complete(functions);
	return functions;
}

static bool has_names(const struct functions *functions)
{
	for (size_t i = 0; i < functions->list.count; i++) {
		if (functions->list.items[i].name && functions->list.items[i].name[0])
			return true;
	}
	return false;
}

struct functions *functions_read_from(struct code_store *store, const struct code_file *file,
				      enum symbol_sources sources)
{
	const struct image *image = sources == SYMBOLS_NOT_IN_FILE ? NULL : file->image;
	struct functions *functions = image && image->elf && !image->relocatable
					      ? read_elf(store, file, sources == SYMBOLS_ANYWHERE)
					      : read_placed(store, file, sources);

	if (file->mode != MODE_KERNEL || has_names(functions))
		return functions;
	functions_free(functions);
	return read_kernel(store, file);
}
