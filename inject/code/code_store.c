#include "inject/code/code_store.h"

#include <fnmatch.h>

#include "base/text.h"
#include "inject/code/jitdump.h"
#include "inject/code/kernel.h"

/* An entry of the recording's build-ID table. */
struct listing {
	struct build_id id;
	uint64_t sequence; /* of its record */
	bool has_rival;	   /* another file had the same path, as in two containers */
	char path[];
};

void code_store_init(struct code_store *store, const struct code_settings *settings)
{
	*store = (struct code_store){ .settings = settings,
				      .kallsyms = &store->own_kallsyms,
				      .lock = PTHREAD_MUTEX_INITIALIZER };
}

void code_store_free(struct code_store *store)
{
	for (size_t i = 0; i < store->files.count; i++) {
		kernel_data_free(store->files.items[i]->kernel_data);
		file_free(store->files.items[i]);
	}
	vec_free(&store->files);
	table_free(&store->files_by_name, NULL);
	table_free(&store->listed_ids, free);
	table_free(&store->late_ids, free);
	image_free(store->kcore);
	symbols_free(&store->own_kallsyms);
	bpf_programs_free(&store->bpf_programs);
	search_free(&store->search);
}

int code_store_prepare(struct code_store *store, const struct header *header,
		       const char *kcore_directory, bool any_machine)
{
	const struct code_settings *settings = store->settings;

	if (search_init(&store->search, settings, header, any_machine) ||
	    kernel_read_symbols(store, kcore_directory))
		return -1;
	bpf_programs_read(&store->bpf_programs,
			  buffer_cursor(&header->features[FEATURE_BPF_PROGRAMS]));
	code_store_add_build_ids(store, buffer_cursor(&header->features[FEATURE_BUILD_ID]), 0);
	store->is_prepared = true;
	return 0;
}

int code_store_check(const struct code_store *store)
{
	for (size_t i = 0; i < store->files.count; i++) {
		const struct image *image = store->files.items[i]->image;

		if (image && image->file && image->file->failure)
			return paged_file_fail(image->file, image->file->failure);
	}
	return 0;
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

/* The caller has the lock. */
static void add_listing(struct code_store *store, const struct build_id_entry *entry,
			uint64_t sequence)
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

/* The file's entry, if it came amid the trace and before the horizon. The caller has the lock. */
static const struct listing *late_listing(const struct code_store *store,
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

struct build_id code_store_recorded_id(const struct code_store *store, const struct code_file *file)
{
	const struct listing *listing = listing_of(store, file);

	return file->mapped_id.size || !listing || listing->has_rival ? file->mapped_id
								      : listing->id;
}

void code_store_add_build_ids(struct code_store *store, struct cursor table, uint64_t sequence)
{
	struct build_id_entry entry;

	pthread_mutex_lock(&store->lock);
	while (take_build_id_entry(&table, &entry))
		add_listing(store, &entry, sequence);
	pthread_mutex_unlock(&store->lock);
}

static enum file_kind kind_of(const struct mmap_record *mmap)
{
	static const char *const anonymous[] = { "//anon",  "/anon_hugepage", "/dev/zero",
						 "/memfd:", "/SYSV",	      "[" };

	if (mmap->mode == MODE_KERNEL)
		return starts_with(mmap->path, "[kernel.kallsyms") ? FILE_KERNEL : FILE_MODULE;
	if (mmap->mode == MODE_GUEST_KERNEL)
		return starts_with(mmap->path, "[guest.kernel") ? FILE_GUEST_KERNEL : FILE_MODULE;
	if (starts_with(mmap->path, "[vdso"))
		return FILE_VDSO;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++) {
		if (starts_with(mmap->path, anonymous[i]))
			return FILE_ANONYMOUS;
	}
	return fnmatch("jit-[0-9]*.dump", base_name(mmap->path), 0) == 0 ? FILE_JITDUMP
									 : FILE_PLAIN;
}

/* The caller has the lock. */
static struct code_file *add_file(struct code_store *store, const struct code_file *like,
				  const char *path)
{
	struct code_file *file = xzalloc(sizeof(*file));

	*file = *like;
	file->path = xstrdup(path);
	file->loading = file->live_search = ONCE_INIT;
	file->kernel_data = file_is_kernel(file) ? kernel_data_new() : NULL;
	*vec_add(&store->files) = file;
	return file;
}

static bool is_same_code_file(const void *value, const void *wanted)
{
	const struct code_file *a = value, *b = wanted;

	return a->kind == b->kind && a->start == b->start &&
	       build_id_equal(&a->mapped_id, &b->mapped_id) && strcmp(a->path, b->path) == 0;
}

/* It gives `like` the path. */
static struct code_file *intern_locked(struct code_store *store, struct code_file *like,
				       const char *path)
{
	uint64_t hash = table_hash(table_hash(like->start, path, strlen(path)),
				   like->mapped_id.bytes, BUILD_ID_MAX);
	struct code_file *file;

	like->path = (char *)path;
	file = table_find(&store->files_by_name, hash, is_same_code_file, like);
	if (!file)
		table_add(&store->files_by_name, hash, file = add_file(store, like, path));
	return file;
}

static struct code_file *intern(struct code_store *store, struct code_file *like, const char *path)
{
	struct code_file *file;

	pthread_mutex_lock(&store->lock);
	file = intern_locked(store, like, path);
	pthread_mutex_unlock(&store->lock);
	return file;
}

struct code_file *code_store_file(struct code_store *store, const struct mmap_record *mmap,
				  uint64_t sequence)
{
	struct code_file like = { .kind = kind_of(mmap),
				  .mode = mmap->mode ? mmap->mode : MODE_USER,
				  .mapped_id = mmap->build_id,
				  .mapped_inode = mmap->inode };
	struct code_file *file;

	if (mmap->mode == MODE_KERNEL || mmap->mode == MODE_GUEST_KERNEL) {
		like.start = mmap->start;
		like.end = mmap->start + mmap->size;
		/* perf puts the symbol's address in the offset; simpleperf starts the mapping
		 * there. */
		like.reference = mmap->file_offset ? mmap->file_offset : mmap->start;
	}
	pthread_mutex_lock(&store->lock);
	like.kernel = like.kind == FILE_MODULE ? store->kernel.file : NULL;
	file = intern_locked(store, &like, mmap->path);
	if (file->kind == FILE_KERNEL && !store->kernel.file)
		store->kernel = (struct kernel_mapping){ file, sequence };
	if (file->kind == FILE_GUEST_KERNEL && !store->guest_kernel.file)
		store->guest_kernel = (struct kernel_mapping){ file, sequence };
	pthread_mutex_unlock(&store->lock);
	return file;
}

struct code_file *code_store_bpf(struct code_store *store, const struct mmap_record *mmap)
{
	struct code_file like = { .kind = FILE_BPF, .mode = MODE_KERNEL, .start = mmap->start };

	return intern(store, &like, mmap->path);
}

struct code_file *code_store_moved(struct code_store *store, struct code_file *file)
{
	struct code_file like = {
		.mode = file->mode,
		.id = file->id,
		.id_is_listed = file->id_is_listed,
		.original = file,
		.assumption =
			"anonymous memory replaced its text, and is taken for a copy on huge pages"
	};

	pthread_mutex_lock(&store->lock);
	if (!file->moved)
		file->moved = add_file(store, &like, file->path);
	pthread_mutex_unlock(&store->lock);
	return file->moved;
}

struct code_file *code_store_patch(struct code_store *store, const uint8_t *bytes, size_t size)
{
	struct code_file like = { .kind = FILE_PATCH,
				  .mode = MODE_KERNEL,
				  .image = image_from_copy(bytes, size) };
	struct code_file *file;

	pthread_mutex_lock(&store->lock);
	file = add_file(store, &like, "[patched kernel text]");
	pthread_mutex_unlock(&store->lock);
	return file;
}

static struct code_file *kernel_before(const struct kernel_mapping *mapping, uint64_t horizon)
{
	return mapping->sequence < horizon ? mapping->file : NULL;
}

/* The file as the records before the horizon describe it. The caller has the lock. */
static struct code_file *version_of(struct code_store *store, struct code_file *file,
				    uint64_t horizon)
{
	struct code_file *kernel =
		file->kind == FILE_MODULE ? kernel_before(&store->kernel, horizon) : NULL;
	const struct listing *listing =
		file->kind < FILE_BPF ? late_listing(store, file, horizon) : NULL;

	kernel = kernel ? version_of(store, kernel, horizon) : NULL;
	for (; file->late_listing != listing || file->kernel != kernel; file = file->next_version) {
		if (!file->next_version)
			file->next_version =
				add_file(store,
					 &(struct code_file){ .kind = file->kind,
							      .mode = file->mode,
							      .mapped_id = file->mapped_id,
							      .mapped_inode = file->mapped_inode,
							      .start = file->start,
							      .end = file->end,
							      .reference = file->reference,
							      .late_listing = listing,
							      .kernel = kernel },
					 file->path);
	}
	return file;
}

/* A kernel is worth trying even where no record maps it. */
static struct code_file *unmapped_file(struct code_store *store, enum cpu_mode mode,
				       uint64_t horizon)
{
	struct code_file like = { .kind = FILE_UNMAPPED, .mode = mode };

	if (mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL) {
		struct code_file *mapped = kernel_before(
			mode == MODE_KERNEL ? &store->kernel : &store->guest_kernel, horizon);

		like.kind = mode == MODE_KERNEL ? FILE_KERNEL : FILE_GUEST_KERNEL;
		return mapped ? mapped : intern_locked(store, &like, file_listed_name(&like));
	}
	if (mode == MODE_GUEST_USER)
		like.kind = FILE_GUEST_UNMAPPED;
	return intern_locked(store, &like,
			     mode == MODE_GUEST_USER ? "[guest user code]" : "[unmapped]");
}

static void prepare_image(struct code_store *store, struct code_file *file)
{
	if (file->image->build_id.size)
		file->id = file->image->build_id;
	if (file_is_kernel(file))
		kernel_place(store, file);
	else if (file->kind == FILE_MODULE && file->image->relocatable)
		kernel_link_module(store, file);
	else if (file->kind == FILE_JITDUMP)
		jitdump_index(file->image);
}

static void find_file(struct code_store *store, struct code_file *file)
{
	const struct listing *listing = listing_of(store, file);
	bool has_better_path = listing && file->kind == FILE_MODULE && file->path[0] == '[';

	file->id = code_store_recorded_id(store, file);
	file->id_is_listed = listing && build_id_equal(&listing->id, &file->id);
	kernel_look_in_cache(store, file);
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

/* Does its work without the store's lock. */
void code_store_find(struct code_store *store, struct code_file *file)
{
	if (file->kind >= FILE_PATCH || !once_begin(&file->loading))
		return;
	if (file->kind == FILE_BPF)
		file->image = bpf_programs_find(&store->bpf_programs, file->path, file->start);
	else
		find_file(store, file);
	once_end(&file->loading);
}

struct code_file *code_store_load(struct code_store *store, struct code_file *file,
				  enum cpu_mode mode, uint64_t horizon)
{
	pthread_mutex_lock(&store->lock);
	file = version_of(store, file ? file : unmapped_file(store, mode, horizon), horizon);
	pthread_mutex_unlock(&store->lock);
	code_store_find(store, file);
	return file;
}
