#include "inject/code/loader.h"

#include "inject/code/jitdump.h"
#include "inject/code/module.h"
#include "inject/code/patch_sites.h"

struct listing {
	struct build_id id;
	bool has_rival; /* another file had the same path, as in two containers */
	char path[];
};

static uint64_t listing_key(enum cpu_mode mode, const char *path)
{
	if (mode != MODE_KERNEL && mode != MODE_GUEST_KERNEL)
		return table_hash(0, path, strlen(path));
	/* The kernel itself may be listed under the path of its vmlinux. */
	if (strstr(path, "kernel.kallsyms") || (path[0] != '[' && !strstr(path, ".ko")))
		return mode;
	return module_name_key(path) + mode;
}

void loader_list(struct code_store *store, const struct build_id_entry *entry)
{
	uint64_t key = listing_key(entry->mode, entry->path);
	size_t size = strlen(entry->path) + 1;
	struct listing *listing = table_get(&store->listed_ids, key);
	bool is_rival = listing && entry->id.size && !build_id_equal(&listing->id, &entry->id) &&
			entry->mode == MODE_USER;

	/* Once workers are running, the file may or may not have been loaded already. */
	if (is_rival && store->is_prepared)
		note("the recording gives %s a second build ID; mappings without their own take the first",
		     entry->path);
	else if (is_rival)
		listing->has_rival = true;
	if (!entry->id.size || listing)
		return;
	listing = table_get_or_add(&store->listed_ids, key, sizeof(*listing) + size);
	listing->id = entry->id;
	memcpy(listing->path, entry->path, size);
}

static const struct listing *listing_of(const struct code_store *store,
					const struct code_file *file)
{
	return table_get(&store->listed_ids, listing_key(file->mode, file_listed_name(file)));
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
	    !symbols_find(&store->symbols, name, 0, UINT64_MAX))
		name = "_stext";
	if (!ran_at && file->kind == FILE_KERNEL)
		ran_at = symbols_find(&store->symbols, name, 0, UINT64_MAX);
	if (!ran_at)
		return 0;
	if (image_find_symbol(file->image, name, &linked_at))
		return ran_at - linked_at;
	note("the vmlinux has no symbol %s, so it is taken to have run where it was linked", name);
	return 0;
}

static void look_in_cached_kcore(struct code_store *store, struct code_file *file)
{
	const struct code_file *kernel = store->kernel;
	struct cached_kcore *kcore = &store->cached_kcore;

	if (!kernel || store->kcore || file->mode != MODE_KERNEL)
		return;
	if (!kcore->searched) {
		struct build_id id = recorded_id(store, kernel);

		cached_kcore_find(kcore, &store->search, &id, reference_symbol(kernel),
				  kernel->reference);
	}
	file->is_in_cached_kcore = file->kind == FILE_MODULE
					   ? cached_kcore_has_module(kcore, file)
					   : file->kind == FILE_KERNEL && kcore->image;
}

static void link_module(struct code_store *store, struct code_file *file)
{
	struct code_file *kernel = store->kernel;
	struct image *object = file->image;
	struct module_load load = { .start = file->start,
				    .end = file->end,
				    .kernel = &store->symbols,
				    .release = store->search.release,
				    .may_estimate = code_store_may_assume(store) && !store->kcore &&
						    !file->is_in_cached_kcore };

	if (!store->has_kallsyms && !store->has_vmlinux_symbols && kernel) {
		store->has_vmlinux_symbols = true;
		loader_load(store, kernel);
		if (kernel->image)
			symbols_add_image(&store->symbols, kernel->image, kernel->slide);
	}
	file->image = module_link(object, &load);
	image_free(object);
	if (load.has_estimated)
		file->assumption =
			"its code follows its .plt, whose size is estimated; a copy of /proc/kallsyms would place it";
}

static void prepare_image(struct code_store *store, struct code_file *file)
{
	if (file->image->build_id.size)
		file->id = file->image->build_id;
	if (file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL) {
		file->slide = find_slide(store, file);
		patch_sites_find_in_vmlinux(file->image);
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
	if (file->image)
		prepare_image(store, file);
}

void loader_load(struct code_store *store, struct code_file *file)
{
	if (file->searched || file->kind >= FILE_PATCH)
		return;
	file->searched = true;
	if (file->kind == FILE_BPF)
		file->image = bpf_programs_find(&store->bpf_programs, file->path, file->start);
	else
		find_file(store, file);
}
