#include "inject/code/library.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#include "inject/code/loader.h"

void library_free(struct library *library)
{
	for (size_t i = 0; i < library->files.count; i++) {
		image_free(library->files.items[i]->image);
		free(library->files.items[i]->path);
		free(library->files.items[i]);
	}
	vec_free(&library->files);
	table_free(&library->files_by_name, NULL);
	table_free(&library->listed_ids, free);
	image_free(library->kcore);
	symbols_free(&library->symbols);
	free(library->release);
}

static void open_kcore(struct library *library, const char *directory)
{
	char *kcore = xprintf("%s/kcore", directory), *kallsyms = xprintf("%s/kallsyms", directory);

	library->kcore = image_open(kcore, false);
	if (!library->kcore)
		note("%s: %s", kcore, strerror(errno));
	if (!library->has_kallsyms)
		library->has_kallsyms = symbols_add_kallsyms(&library->symbols, kallsyms);
	free(kcore);
	free(kallsyms);
}

/* As perf does. The running kernel's pair is left alone: it may not be the one that was traced. */
static void open_kcore_beside(struct library *library, const char *kallsyms)
{
	char *copy = xstrdup(kallsyms), *directory = dirname(copy);
	char *kcore = xprintf("%s/kcore", directory);

	if (strcmp(directory, "/proc") != 0 && access(kcore, F_OK) == 0)
		open_kcore(library, directory);
	free(kcore);
	free(copy);
}

int library_prepare(struct library *library, const struct header *header,
		    const char *kcore_directory, bool any_machine)
{
	const struct code_options *options = library->options;
	const char *named[] = { options->symfs, options->vmlinux, options->guest_vmlinux };

	for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
		if (named[i] && access(named[i], R_OK))
			return fail("%s: %s", named[i], strerror(errno));
	}
	if (options->kallsyms && !symbols_add_kallsyms(&library->symbols, options->kallsyms))
		return fail("%s: %s", options->kallsyms, strerror(errno));
	library->has_kallsyms = options->kallsyms;
	library->release = xstrdup(header_text(header, FEATURE_OS_RELEASE));
	library->any_machine = any_machine;
	library_add_build_ids(library, buffer_cursor(&header->features[FEATURE_BUILD_ID]));
	if (kcore_directory)
		open_kcore(library, kcore_directory);
	else if (options->kallsyms)
		open_kcore_beside(library, options->kallsyms);
	return 0;
}

void library_add_build_ids(struct library *library, struct cursor table)
{
	struct build_id_entry entry;

	while (take_build_id_entry(&table, &entry))
		loader_list(library, &entry);
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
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
	return FILE_PLAIN;
}

static struct code_file *add_file(struct library *library, const struct code_file *like,
				  const char *path)
{
	struct code_file *file = xzalloc(sizeof(*file));

	*file = *like;
	file->path = xstrdup(path);
	*vec_add(&library->files) = file;
	return file;
}

static struct code_file *intern(struct library *library, const struct code_file *like,
				const char *path)
{
	uint64_t key = table_hash(table_hash(like->start, path, strlen(path)),
				  like->mapped_id.bytes, BUILD_ID_MAX);
	struct code_file *file;

	for (; (file = table_get(&library->files_by_name, key)); key++) {
		if (file->kind == like->kind && file->start == like->start &&
		    build_id_equal(&file->mapped_id, &like->mapped_id) &&
		    strcmp(file->path, path) == 0)
			return file;
	}
	file = add_file(library, like, path);
	table_put(&library->files_by_name, key, file);
	return file;
}

struct code_file *library_file(struct library *library, const struct mmap_record *mmap)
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
	file = intern(library, &like, mmap->path);
	if (file->kind == FILE_KERNEL && !library->kernel)
		library->kernel = file;
	if (file->kind == FILE_GUEST_KERNEL && !library->guest_kernel)
		library->guest_kernel = file;
	return file;
}

struct code_file *library_patch(struct library *library, const uint8_t *bytes, size_t size)
{
	struct code_file like = { .kind = FILE_PATCH,
				  .mode = MODE_KERNEL,
				  .searched = true,
				  .image = image_from_copy(bytes, size) };

	return add_file(library, &like, "[patched kernel text]");
}

/* A kernel is worth trying even where no record maps it. */
static struct code_file *unmapped_file(struct library *library, enum cpu_mode mode)
{
	struct code_file like = { .kind = FILE_UNMAPPED, .mode = mode };

	if (mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL) {
		struct code_file *mapped =
			mode == MODE_KERNEL ? library->kernel : library->guest_kernel;

		like.kind = mode == MODE_KERNEL ? FILE_KERNEL : FILE_GUEST_KERNEL;
		return mapped ? mapped : intern(library, &like, file_listed_name(&like));
	}
	if (mode == MODE_GUEST_USER)
		like.kind = FILE_GUEST_UNMAPPED;
	return intern(library, &like, mode == MODE_GUEST_USER ? "[guest user code]" : "[unmapped]");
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

struct code_file *library_read(struct library *library, const struct mapping *mapping,
			       enum cpu_mode mode, uint64_t address, struct extent *extent)
{
	struct code_file *file = mapping ? mapping->file : unmapped_file(library, mode);
	bool is_kernel = file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL;
	bool kcore_applies = mode == MODE_KERNEL && file->kind != FILE_PATCH;
	const struct image *image;

	loader_load(library, file);
	image = file->image;
	/* kcore has the code as it ran, with the patches made at boot, so it comes first. */
	if ((kcore_applies && read_by_address(library->kcore, 0, address, extent)) || !image)
		return file;
	if (is_kernel || (file->kind == FILE_MODULE && !image->elf && image->segments.count))
		read_by_address(image, file->slide, address, extent);
	else if (mapping && mapping->file_offset < image->size)
		narrow(extent, address, mapping->start, image->size - mapping->file_offset,
		       image->bytes + mapping->file_offset);
	return file;
}
