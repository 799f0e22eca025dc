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

void loader_list(struct library *library, const struct build_id_entry *entry)
{
	uint64_t key = listing_key(entry->mode, entry->path);
	size_t size = strlen(entry->path) + 1;
	struct listing *listing = table_get(&library->listed_ids, key);
	bool is_rival = listing && entry->id.size && !build_id_equal(&listing->id, &entry->id) &&
			entry->mode == MODE_USER;

	/* Once workers are running, the file may or may not have been loaded already. */
	if (is_rival && library->is_prepared)
		note("the recording gives %s a second build ID; mappings without their own take the first",
		     entry->path);
	else if (is_rival)
		listing->has_rival = true;
	if (!entry->id.size || listing)
		return;
	listing = table_get_or_add(&library->listed_ids, key, sizeof(*listing) + size);
	listing->id = entry->id;
	memcpy(listing->path, entry->path, size);
}

static const struct listing *listing_of(const struct library *library, const struct code_file *file)
{
	return table_get(&library->listed_ids, listing_key(file->mode, file_listed_name(file)));
}

static struct build_id recorded_id(const struct library *library, const struct code_file *file)
{
	const struct listing *listing = listing_of(library, file);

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
static uint64_t find_slide(const struct library *library, const struct code_file *file)
{
	const char *name = reference_symbol(file);
	uint64_t ran_at = file->reference, linked_at;

	if (!ran_at && file->kind == FILE_KERNEL &&
	    !symbols_find(&library->symbols, name, 0, UINT64_MAX))
		name = "_stext";
	if (!ran_at && file->kind == FILE_KERNEL)
		ran_at = symbols_find(&library->symbols, name, 0, UINT64_MAX);
	if (!ran_at)
		return 0;
	if (image_find_symbol(file->image, name, &linked_at))
		return ran_at - linked_at;
	note("the vmlinux has no symbol %s, so it is taken to have run where it was linked", name);
	return 0;
}

static void look_in_cached_kcore(struct library *library, struct code_file *file)
{
	const struct code_file *kernel = library->kernel;
	struct cached_kcore *kcore = &library->cached_kcore;

	if (!kernel || library->kcore || file->mode != MODE_KERNEL)
		return;
	if (!kcore->searched) {
		struct build_id id = recorded_id(library, kernel);

		cached_kcore_find(kcore, &library->search, &id, reference_symbol(kernel),
				  kernel->reference);
	}
	file->is_in_cached_kcore = file->kind == FILE_MODULE
					   ? cached_kcore_has_module(kcore, file)
					   : file->kind == FILE_KERNEL && kcore->image;
}

static void link_module(struct library *library, struct code_file *file)
{
	struct code_file *kernel = library->kernel;
	struct image *object = file->image;
	struct module_load load = { .start = file->start,
				    .end = file->end,
				    .kernel = &library->symbols,
				    .release = library->search.release,
				    .may_estimate = library_may_assume(library) &&
						    !library->kcore && !file->is_in_cached_kcore };

	if (!library->has_kallsyms && !library->has_vmlinux_symbols && kernel) {
		library->has_vmlinux_symbols = true;
		loader_load(library, kernel);
		if (kernel->image)
			symbols_add_image(&library->symbols, kernel->image, kernel->slide);
	}
	file->image = module_link(object, &load);
	image_free(object);
	if (load.has_estimated)
		file->assumption =
			"its code follows its .plt, whose size is estimated; a copy of /proc/kallsyms would place it";
}

static void prepare_image(struct library *library, struct code_file *file)
{
	if (file->image->build_id.size)
		file->id = file->image->build_id;
	if (file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL) {
		file->slide = find_slide(library, file);
		patch_sites_find_in_vmlinux(file->image);
	} else if (file->kind == FILE_MODULE && file->image->relocatable) {
		link_module(library, file);
	} else if (file->kind == FILE_JITDUMP) {
		jitdump_index(file->image);
	}
}

static void find_file(struct library *library, struct code_file *file)
{
	const struct listing *listing = listing_of(library, file);
	bool has_better_path = listing && file->kind == FILE_MODULE && file->path[0] == '[';

	file->id = recorded_id(library, file);
	file->id_is_listed = listing && build_id_equal(&listing->id, &file->id);
	look_in_cached_kcore(library, file);
	if (listing && !file->id.size)
		file->shortfall = SEVERAL_BUILD_IDS;
	else
		search_for(&library->search, file, has_better_path ? listing->path : file->path);
	if (file->image)
		prepare_image(library, file);
}

void loader_load(struct library *library, struct code_file *file)
{
	if (file->searched || file->kind >= FILE_PATCH)
		return;
	file->searched = true;
	if (file->kind == FILE_BPF)
		file->image = bpf_programs_find(&library->bpf_programs, file->path, file->start);
	else
		find_file(library, file);
}
