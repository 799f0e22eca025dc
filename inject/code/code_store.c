#include "inject/code/code_store.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dependencies.h"
#include "base/io.h"
#include "base/search.h"
#include "base/text.h"
#include "inject/code/loader.h"
#include "inject/code/patch_sites.h"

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

static void open_kcore(struct code_store *store, const char *directory)
{
	char *kcore = xprintf("%s/kcore", directory), *kallsyms = xprintf("%s/kallsyms", directory);

	depend_on_file(kcore);
	depend_on_file(kallsyms);
	store->kcore = image_open(kcore, IMAGE_PLAIN);
	if (!store->kcore)
		note("%s: %s", kcore, strerror(errno));
	if (!store->has_kallsyms)
		store->has_kallsyms = symbols_add_kallsyms(&store->own_kallsyms,
							   open_regular(kallsyms), kallsyms);
	free(kcore);
	free(kallsyms);
}

/* As perf does. The running kernel's pair is left alone: it may not be the one that was traced. */
static void open_kcore_beside(struct code_store *store, const char *kallsyms)
{
	char *directory = folder_of(kallsyms);
	char *kcore = xprintf("%s/kcore", directory);

	if (strcmp(directory, "/proc") != 0) {
		depend_on_file(kcore);
		if (access(kcore, F_OK) == 0)
			open_kcore(store, directory);
	}
	free(kcore);
	free(directory);
}

/* It may be a pipe, as from <(ssh target cat /proc/kallsyms). */
static int read_named_kallsyms(struct code_store *store, const char *path)
{
	struct shared_code *shared = store->settings->shared;
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
		return fail_as(FAILURE_SETTINGS, "%s: not a regular file or a pipe", path);
	if (once_begin(&shared->kallsyms_reading)) {
		shared->kallsyms_state = file_state(path);
		if (!symbols_add_kallsyms(&shared->kallsyms, open(path, O_RDONLY | O_CLOEXEC),
					  path))
			shared->kallsyms_error = errno;
		once_end(&shared->kallsyms_reading);
	}
	if (shared->kallsyms_error)
		return fail_as(FAILURE_SETTINGS, "%s: %s", path, strerror(shared->kallsyms_error));
	depend_on(ASK_FILE, path, strlen(path) + 1, shared->kallsyms_state);
	store->kallsyms = &shared->kallsyms;
	store->has_kallsyms = true;
	return 0;
}

int code_store_prepare(struct code_store *store, const struct header *header,
		       const char *kcore_directory, bool any_machine)
{
	const struct code_settings *settings = store->settings;

	if (search_init(&store->search, settings, header, any_machine) ||
	    (settings->kallsyms && read_named_kallsyms(store, settings->kallsyms)))
		return -1;
	bpf_programs_read(&store->bpf_programs,
			  buffer_cursor(&header->features[FEATURE_BPF_PROGRAMS]));
	code_store_add_build_ids(store, buffer_cursor(&header->features[FEATURE_BUILD_ID]), 0);
	if (kcore_directory)
		open_kcore(store, kcore_directory);
	else if (settings->kallsyms)
		open_kcore_beside(store, settings->kallsyms);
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

void code_store_add_build_ids(struct code_store *store, struct cursor table, uint64_t sequence)
{
	struct build_id_entry entry;

	pthread_mutex_lock(&store->lock);
	while (take_build_id_entry(&table, &entry))
		loader_list(store, &entry, sequence);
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
	file->loading = ONCE_INIT;
	file->kernel_data = file->kind == FILE_KERNEL ? kernel_data_new() : NULL;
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
		file->kind < FILE_BPF ? loader_late_listing(store, file, horizon) : NULL;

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

static struct code_file *load(struct code_store *store, const struct code_request *request)
{
	struct code_file *file = request->file;

	pthread_mutex_lock(&store->lock);
	file = version_of(store,
			  file ? file : unmapped_file(store, request->mode, request->horizon),
			  request->horizon);
	pthread_mutex_unlock(&store->lock);
	loader_load(store, file);
	return file;
}

/* Narrows the extent to `size` bytes of code at `start` if they hold `address`, else avoids them.
 */
static bool narrow(struct extent *extent, uint64_t address, uint64_t start, uint64_t size,
		   const uint8_t *code)
{
	uint64_t end = start + min64(size, UINT64_MAX - start);

	if (address < start) {
		extent->end = min64(extent->end, start);
		return false;
	}
	if (address >= end) {
		extent->start = max64(extent->start, end);
		return false;
	}
	extent->start = max64(extent->start, start);
	extent->end = min64(extent->end, end);
	extent->code = code + (extent->start - start);
	return true;
}

static bool read_by_address(const struct image *image, uint64_t slide, uint64_t address,
			    struct extent *extent)
{
	for (size_t i = 0; image && i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];

		if (narrow(extent, address, segment->address + slide, segment->size,
			   image->bytes + segment->offset)) {
			extent->source = image->file;
			return true;
		}
	}
	return false;
}

/* A jitdump has a segment for each function, too many to go through. */
static void read_jitdump(const struct image *image, uint64_t address, struct extent *extent)
{
	const struct segment *segments = image->segments.items;
	size_t next;

	PARTITION(next, image->segments.count, segments[next].address <= address);
	for (size_t i = next ? next - 1 : 0; i <= next && i < image->segments.count; i++) {
		if (narrow(extent, address, segments[i].address, segments[i].size,
			   image->bytes + segments[i].offset))
			return;
	}
}

/* Narrows code to what lies between two patch sites. True, and a hole, if `address` is at one. */
static bool meets_patch_site(const struct code_file *file, uint64_t address, struct extent *extent)
{
	const struct image *image = file->image;
	size_t next = patch_sites_search(image, address - file->slide);
	struct extent whole = *extent;

	for (size_t i = next ? next - 1 : 0; i <= next && i < image->patch_sites.count; i++) {
		if (narrow(extent, address, image->patch_sites.items[i] + file->slide, 4,
			   whole.code)) {
			extent->code = NULL;
			return true;
		}
	}
	extent->code = whole.code + (extent->start - whole.start);
	return false;
}

/* The stand-in for patch sites counts ETM's gaps. A sample at one belongs to the kernel. */
static struct code_file *read_kernel_code(struct code_store *store, struct code_file *file,
					  uint64_t address, struct extent *extent)
{
	struct code_file site = { .kind = FILE_PATCH_SITE, .mode = file->mode };

	if (!read_by_address(file->image, file->slide, address, extent) ||
	    !meets_patch_site(file, address, extent) || !store->has_etm)
		return file;
	return intern(store, &site,
		      file->mode == MODE_KERNEL ? "[kernel patch sites]"
						: "[guest kernel patch sites]");
}

/* A kcore has the code as it ran, with its patches. Only the recording itself knows better. */
static const struct image *kcore_for(const struct code_store *store, const struct code_file *file,
				     enum cpu_mode mode)
{
	if (mode != MODE_KERNEL ||
	    (file->image && (file->kind == FILE_PATCH || file->kind == FILE_BPF)))
		return NULL;
	return store->kcore;
}

uint32_t code_store_owner(const struct code_store *store, const struct code_file *file,
			  const struct extent *extent)
{
	const struct image *image = file->image;

	return image && image->is_cached &&
			       (uintptr_t)extent->code - (uintptr_t)image->bytes < image->size
		       ? 0
		       : store->search.number;
}

uint64_t code_file_bias(const struct code_file *file, const struct code_request *request)
{
	uint64_t bias = request->start - request->file_offset, offset = request->address - bias;
	const struct image *image = file->image;
	const struct segment *best = NULL;

	if (file->kind != FILE_PLAIN && file->kind != FILE_VDSO)
		return file->kind == FILE_MODULE ? file->text_address : file->slide;
	/* A mapping takes in whole pages, which lld shares between segments. */
	for (size_t i = 0; image && i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];

		if (segment->is_executable && (!best || segment->offset <= offset))
			best = segment;
	}
	return best ? bias + best->offset - best->address : bias;
}

struct code_file *code_store_read(struct code_store *store, const struct code_request *request,
				  struct extent *extent)
{
	struct code_file *file = load(store, request);
	bool is_kernel = file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL;
	const struct image *image = file->image;
	const struct image *kcore = request->file ? loader_cached_kcore(file) : NULL;
	uint64_t address = request->address;

	if (read_by_address(kcore ? kcore : kcore_for(store, file, request->mode), 0, address,
			    extent) ||
	    !image)
		return file;
	if (is_kernel || (file->kind == FILE_MODULE && !image->elf && image->segments.count))
		return read_kernel_code(store, file, address, extent);
	extent->source = image->file;
	if (file->kind == FILE_JITDUMP)
		read_jitdump(image, address, extent);
	else if (request->file && request->file_offset < image->size)
		narrow(extent, address, request->start, image->size - request->file_offset,
		       image->bytes + request->file_offset);
	return file;
}
