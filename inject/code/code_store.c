#include "inject/code/code_store.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/search.h"
#include "base/text.h"
#include "inject/code/loader.h"
#include "inject/code/patch_sites.h"

void code_store_free(struct code_store *store)
{
	for (size_t i = 0; i < store->files.count; i++)
		file_free(store->files.items[i]);
	vec_free(&store->files);
	table_free(&store->files_by_name, NULL);
	table_free(&store->listed_ids, free);
	image_free(store->kcore);
	symbols_free(&store->symbols);
	cached_kcore_free(&store->cached_kcore);
	bpf_programs_free(&store->bpf_programs);
	search_free(&store->search);
}

static void open_kcore(struct code_store *store, const char *directory)
{
	char *kcore = xprintf("%s/kcore", directory), *kallsyms = xprintf("%s/kallsyms", directory);

	store->kcore = image_open(kcore, false);
	if (!store->kcore)
		note("%s: %s", kcore, strerror(errno));
	if (!store->has_kallsyms)
		store->has_kallsyms =
			symbols_add_kallsyms(&store->symbols, open_regular(kallsyms), kallsyms);
	free(kcore);
	free(kallsyms);
}

/* As perf does. The running kernel's pair is left alone: it may not be the one that was traced. */
static void open_kcore_beside(struct code_store *store, const char *kallsyms)
{
	char *copy = xstrdup(kallsyms), *directory = dirname(copy);
	char *kcore = xprintf("%s/kcore", directory);

	if (strcmp(directory, "/proc") != 0 && access(kcore, F_OK) == 0)
		open_kcore(store, directory);
	free(kcore);
	free(copy);
}

/* It may be a pipe, as from <(ssh target cat /proc/kallsyms). */
static int read_named_kallsyms(struct code_store *store, const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
		return fail_as(FAILURE_SETTINGS, "%s: not a regular file or a pipe", path);
	store->has_kallsyms =
		symbols_add_kallsyms(&store->symbols, open(path, O_RDONLY | O_CLOEXEC), path);
	return store->has_kallsyms ? 0 : fail_as(FAILURE_SETTINGS, "%s: %s", path, strerror(errno));
}

int code_store_prepare(struct code_store *store, const struct header *header,
		       const char *kcore_directory, bool any_machine)
{
	const struct code_settings *settings = store->settings;

	if (search_init(&store->search, settings, header_text(header, FEATURE_OS_RELEASE),
			any_machine) ||
	    (settings->kallsyms && read_named_kallsyms(store, settings->kallsyms)))
		return -1;
	bpf_programs_read(&store->bpf_programs,
			  buffer_cursor(&header->features[FEATURE_BPF_PROGRAMS]));
	code_store_add_build_ids(store, buffer_cursor(&header->features[FEATURE_BUILD_ID]));
	if (kcore_directory)
		open_kcore(store, kcore_directory);
	else if (settings->kallsyms)
		open_kcore_beside(store, settings->kallsyms);
	store->is_prepared = true;
	return 0;
}

void code_store_add_build_ids(struct code_store *store, struct cursor table)
{
	struct build_id_entry entry;

	while (take_build_id_entry(&table, &entry))
		loader_list(store, &entry);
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

static struct code_file *add_file(struct code_store *store, const struct code_file *like,
				  const char *path)
{
	struct code_file *file = xzalloc(sizeof(*file));

	*file = *like;
	file->path = xstrdup(path);
	*vec_add(&store->files) = file;
	return file;
}

static struct code_file *intern(struct code_store *store, const struct code_file *like,
				const char *path)
{
	uint64_t key = table_hash(table_hash(like->start, path, strlen(path)),
				  like->mapped_id.bytes, BUILD_ID_MAX);
	struct code_file *file;

	for (; (file = table_get(&store->files_by_name, key)); key++) {
		if (file->kind == like->kind && file->start == like->start &&
		    build_id_equal(&file->mapped_id, &like->mapped_id) &&
		    strcmp(file->path, path) == 0)
			return file;
	}
	file = add_file(store, like, path);
	table_put(&store->files_by_name, key, file);
	return file;
}

struct code_file *code_store_file(struct code_store *store, const struct mmap_record *mmap)
{
	struct code_file like = { .kind = kind_of(mmap),
				  .mode = mmap->mode ? mmap->mode : MODE_USER,
				  .mapped_id = mmap->build_id };
	struct code_file *file;

	if (mmap->mode == MODE_KERNEL || mmap->mode == MODE_GUEST_KERNEL) {
		like.start = mmap->start;
		like.end = mmap->start + mmap->size;
		/* perf puts the symbol's address in the offset; simpleperf starts the mapping
		 * there. */
		like.reference = mmap->file_offset ? mmap->file_offset : mmap->start;
	}
	file = intern(store, &like, mmap->path);
	if (file->kind == FILE_KERNEL && !store->kernel)
		store->kernel = file;
	if (file->kind == FILE_GUEST_KERNEL && !store->guest_kernel)
		store->guest_kernel = file;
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
		.searched = true,
		.id = file->id,
		.id_is_listed = file->id_is_listed,
		.assumption =
			"anonymous memory replaced its text, and is taken for a copy on huge pages"
	};

	if (!file->moved)
		file->moved = add_file(store, &like, file->path);
	return file->moved;
}

struct code_file *code_store_patch(struct code_store *store, const uint8_t *bytes, size_t size)
{
	struct code_file like = { .kind = FILE_PATCH,
				  .mode = MODE_KERNEL,
				  .searched = true,
				  .image = image_from_copy(bytes, size) };

	return add_file(store, &like, "[patched kernel text]");
}

void code_store_drop_pages(const struct code_store *store)
{
	for (size_t i = 0; i < store->files.count; i++) {
		if (store->files.items[i]->image)
			image_drop_pages(store->files.items[i]->image);
	}
}

/* A kernel is worth trying even where no record maps it. */
static struct code_file *unmapped_file(struct code_store *store, enum cpu_mode mode)
{
	struct code_file like = { .kind = FILE_UNMAPPED, .mode = mode };

	if (mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL) {
		struct code_file *mapped =
			mode == MODE_KERNEL ? store->kernel : store->guest_kernel;

		like.kind = mode == MODE_KERNEL ? FILE_KERNEL : FILE_GUEST_KERNEL;
		return mapped ? mapped : intern(store, &like, file_listed_name(&like));
	}
	if (mode == MODE_GUEST_USER)
		like.kind = FILE_GUEST_UNMAPPED;
	return intern(store, &like, mode == MODE_GUEST_USER ? "[guest user code]" : "[unmapped]");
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
			   image->bytes + segment->offset))
			return true;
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

static struct code_file *read_kernel_code(struct code_store *store, struct code_file *file,
					  uint64_t address, struct extent *extent)
{
	struct code_file site = { .kind = FILE_PATCH_SITE, .mode = file->mode };

	if (!read_by_address(file->image, file->slide, address, extent) ||
	    !meets_patch_site(file, address, extent))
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

struct code_file *code_store_read(struct code_store *store, const struct mapping *mapping,
				  enum cpu_mode mode, uint64_t address, struct extent *extent)
{
	struct code_file *file = mapping ? mapping->file : unmapped_file(store, mode);
	bool is_kernel = file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL;
	const struct image *image, *kcore;

	loader_load(store, file);
	image = file->image;
	kcore = mapping && file->is_in_cached_kcore ? store->cached_kcore.image
						    : kcore_for(store, file, mode);
	if (read_by_address(kcore, 0, address, extent) || !image)
		return file;
	if (is_kernel || (file->kind == FILE_MODULE && !image->elf && image->segments.count))
		return read_kernel_code(store, file, address, extent);
	if (file->kind == FILE_JITDUMP)
		read_jitdump(image, address, extent);
	else if (mapping && mapping->file_offset < image->size)
		narrow(extent, address, mapping->start, image->size - mapping->file_offset,
		       image->bytes + mapping->file_offset);
	return file;
}
