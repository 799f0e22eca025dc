#include "inject/code/loader.h"

#include "inject/code/jitdump.h"
#include "inject/code/module.h"
#include "inject/code/patch_sites.h"

struct listing {
	struct build_id id;
	uint64_t sequence; /* of its record */
	bool has_rival;	   /* another file had the same path, as in two containers */
	char path[];
};

struct kernel_data *kernel_data_new(void)
{
	struct kernel_data *data = xzalloc(sizeof(*data));

	data->kcore_search = data->symbol_reading = ONCE_INIT;
	return data;
}

void kernel_data_free(struct kernel_data *data)
{
	if (!data)
		return;
	cached_kcore_free(&data->kcore);
	symbols_free(&data->symbols);
	free(data);
}

static uint64_t listing_key(enum cpu_mode mode, const char *path)
{
	if (mode != MODE_KERNEL && mode != MODE_GUEST_KERNEL)
		return table_hash(0, path, strlen(path));
	/* The kernel itself may be listed under the path of its vmlinux. */
	if (strstr(path, "kernel.kallsyms") || (path[0] != '[' && !strstr(path, ".ko")))
		return mode;
	return module_name_key(path) + mode;
}

void loader_list(struct code_store *store, const struct build_id_entry *entry, uint64_t sequence)
{
	uint64_t key = listing_key(entry->mode, entry->path);
	size_t size = strlen(entry->path) + 1;
	struct table *table = store->is_prepared ? &store->late_ids : &store->listed_ids;
	struct listing *early = table_get(&store->listed_ids, key);
	struct listing *listing = early ? early : table_get(table, key);
	bool is_rival = listing && entry->id.size && !build_id_equal(&listing->id, &entry->id) &&
			entry->mode == MODE_USER;

	/* Earlier trace has been decoded with the first. */
	if (is_rival && store->is_prepared)
		note("the recording gives %s a second build ID; mappings without their own take the first",
		     entry->path);
	else if (is_rival)
		listing->has_rival = true;
	if (!entry->id.size || listing)
		return;
	listing = table_get_or_add(table, key, sizeof(*listing) + size);
	listing->id = entry->id;
	listing->sequence = sequence;
	memcpy(listing->path, entry->path, size);
}

static const struct listing *listing_in(const struct table *table, const struct code_file *file)
{
	return table->count ? table_get(table, listing_key(file->mode, file_listed_name(file)))
			    : NULL;
}

const struct listing *loader_late_listing(const struct code_store *store,
					  const struct code_file *file, uint64_t horizon)
{
	const struct listing *listing = listing_in(&store->late_ids, file);

	return listing && listing->sequence < horizon ? listing : NULL;
}

static const struct listing *listing_of(const struct code_store *store,
					const struct code_file *file)
{
	return file->late_listing ? file->late_listing : listing_in(&store->listed_ids, file);
}

static struct build_id recorded_id(const struct code_store *store, const struct code_file *file)
{
	const struct listing *listing = listing_of(store, file);

	return file->mapped_id.size || !listing || listing->has_rival ? file->mapped_id
								      : listing->id;
}

/* The symbol whose address is a kernel's `reference`. */
static const char *reference_symbol(const struct code_file *kernel)
{
	const char *suffix = strchr(kernel->path, ']');

	return suffix && suffix[1] ? suffix + 1 : "_text";
}

/* With KASLR the kernel runs at an offset, which one symbol known on both sides gives away. */
static uint64_t find_slide(const struct code_store *store, const struct code_file *file)
{
	const char *name = reference_symbol(file);
	uint64_t ran_at = file->reference, linked_at;

	if (!ran_at && file->kind == FILE_KERNEL &&
	    !symbols_find(store->kallsyms, name, 0, UINT64_MAX))
		name = "_stext";
	if (!ran_at && file->kind == FILE_KERNEL)
		ran_at = symbols_find(store->kallsyms, name, 0, UINT64_MAX);
	if (!ran_at)
		return 0;
	if (image_find_symbol(file->image, name, &linked_at))
		return ran_at - linked_at;
	note("the vmlinux has no symbol %s, so it is taken to have run where it was linked", name);
	return 0;
}

static const struct code_file *kernel_of(const struct code_file *file)
{
	return file->kind == FILE_KERNEL ? file : file->kernel;
}

static void look_in_cached_kcore(struct code_store *store, struct code_file *file)
{
	const struct code_file *kernel = kernel_of(file);
	struct kernel_data *data;

	if (!kernel || store->kcore || file->mode != MODE_KERNEL)
		return;
	data = kernel->kernel_data;
	if (once_begin(&data->kcore_search)) {
		struct build_id id = recorded_id(store, kernel);

		cached_kcore_find(&data->kcore, &store->search, &id, reference_symbol(kernel),
				  kernel->reference);
		once_end(&data->kcore_search);
	}
	file->is_in_cached_kcore = file->kind == FILE_MODULE
					   ? cached_kcore_has_module(&data->kcore, file)
					   : data->kcore.image != NULL;
}

const struct image *loader_cached_kcore(const struct code_file *file)
{
	return file->is_in_cached_kcore ? kernel_of(file)->kernel_data->kcore.image : NULL;
}

const struct symbols *loader_kallsyms(const struct code_store *store, const struct code_file *file)
{
	return file->is_in_cached_kcore && !store->has_kallsyms
		       ? &kernel_of(file)->kernel_data->kcore.kallsyms
		       : store->kallsyms;
}

/* `kernel` may be NULL. */
static const struct symbols *kernel_symbols(struct code_store *store, struct code_file *kernel)
{
	if (store->has_kallsyms || !kernel)
		return store->kallsyms;
	if (once_begin(&kernel->kernel_data->symbol_reading)) {
		loader_load(store, kernel);
		if (kernel->image) {
			pthread_mutex_lock(&kernel->image->lock);
			symbols_add_image(&kernel->kernel_data->symbols, kernel->image,
					  kernel->slide);
			pthread_mutex_unlock(&kernel->image->lock);
		}
		once_end(&kernel->kernel_data->symbol_reading);
	}
	return &kernel->kernel_data->symbols;
}

static void link_module(struct code_store *store, struct code_file *file)
{
	struct image *object = file->image;
	struct module_load load = { .start = file->start,
				    .end = file->end,
				    .kernel = kernel_symbols(store, file->kernel),
				    .release = store->search.release,
				    .may_estimate = code_store_may_assume(store) && !store->kcore &&
						    !file->is_in_cached_kcore };
	GElf_Shdr text;
	size_t index;

	file->image = module_link(object, &load);
	if (image_section(object, ".text", &text, &index))
		file->text_address = file->image->section_addresses[index];
	if (load.has_estimated)
		file->assumption =
			"its code follows its .plt, whose size is estimated; a copy of /proc/kallsyms would place it";
}

static void prepare_image(struct code_store *store, struct code_file *file)
{
	if (file->image->build_id.size)
		file->id = file->image->build_id;
	if (file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL) {
		pthread_mutex_lock(&file->image->lock);
		patch_sites_find_in_vmlinux(file->image);
		file->slide = find_slide(store, file);
		pthread_mutex_unlock(&file->image->lock);
	} else if (file->kind == FILE_MODULE && file->image->relocatable) {
		link_module(store, file);
	} else if (file->kind == FILE_JITDUMP) {
		jitdump_index(file->image);
	}
}

static void find_file(struct code_store *store, struct code_file *file)
{
	const struct listing *listing = listing_of(store, file);
	bool has_better_path = listing && file->kind == FILE_MODULE && file->path[0] == '[';

	file->id = recorded_id(store, file);
	file->id_is_listed = listing && build_id_equal(&listing->id, &file->id);
	look_in_cached_kcore(store, file);
	if (listing && !file->id.size)
		file->shortfall = SEVERAL_BUILD_IDS;
	else
		search_for(&store->search, file, has_better_path ? listing->path : file->path);
	/* ETM trace would show up a wrong file. */
	file->may_be_unrelated &= !code_store_may_assume(store);
	if (file->may_be_unrelated && !file->assumption)
		file->assumption = "it has no recorded build ID, and this machine has a file of "
				   "that path";
	if (file->image)
		prepare_image(store, file);
}

void loader_load(struct code_store *store, struct code_file *file)
{
	if (file->kind >= FILE_PATCH || !once_begin(&file->loading))
		return;
	if (file->kind == FILE_BPF)
		file->image = bpf_programs_find(&store->bpf_programs, file->path, file->start);
	else
		find_file(store, file);
	once_end(&file->loading);
}
