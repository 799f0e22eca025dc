#include "inject/code/save.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zlib.h>

#include "base/dependencies.h"
#include "base/io.h"
#include "base/readable.h"
#include "format/draft.h"
#include "format/text_output.h"
#include "inject/code/debug_file.h"
#include "inject/code/go_program.h"
#include "inject/code/perf_map.h"

enum {
	MAX_SAVED_PATH = 1024,
	MAX_SAVED_NAME = 200,
	MIN_ID_SIZE = 2 /* a byte for the folder, and one for the name */
};

struct build_id file_saved_id(const struct code_file *file)
{
	return file->id.size || !file->image ? file->id : go_program_id(file->image);
}

const char *file_why_unsaved(const struct code_file *file)
{
	if (!file->image)
		return "it was not found";
	if (file_is_refuted(file))
		return "the trace contradicts the file that was found";
	if (file->may_be_unrelated)
		return "it has no recorded build ID, and this machine's file of that path may be "
		       "another; supply it with --code-dir or --symfs";
	if (file->is_cut)
		return shortfall_text(CUT_SHORT);
	if (file->kind == FILE_JITDUMP)
		return NULL;
	if (!image_elf(file->image)->build_id.size && !go_program_id(file->image).size)
		return "it has no build ID";
	return file_saved_id(file).size < MIN_ID_SIZE ? "its build ID is too short for perf's cache"
						      : NULL;
}

/* The recorded path, as one that cannot lead anywhere but down. */
static char *tame_path(const char *recorded)
{
	char *path = xzalloc(MAX_SAVED_PATH + 2);
	size_t length = 0, start = 0;

	for (const char *at = recorded; *at && length < MAX_SAVED_PATH; at++) {
		if (*at == '/' && length > start) {
			path[length++] = '/';
			start = length;
		} else if (*at != '/' && length - start < MAX_SAVED_NAME) {
			path[length] = *at;
			if (length == start && *at == '.')
				path[length] = '_';
			length++;
		}
	}
	if (length == start)
		path[length] = '_';
	return path;
}

/* A file is also private if a folder on the way to it is. */
static bool is_public(const struct image *image)
{
	char *path = image->path ? realpath(image->path, NULL) : NULL;
	struct stat status;
	bool result = path && stat(path, &status) == 0 && status.st_mode & S_IROTH;

	for (char *slash; result && (slash = strrchr(path, '/')) != path;) {
		*slash = '\0';
		result = stat(path, &status) == 0 && status.st_mode & S_IXOTH;
	}
	free(path);
	return result;
}

static int print_bytes(struct image *image, FILE *out)
{
	if (!image->file)
		fwrite(image->bytes, 1, image->size, out);
	else if (paged_file_print(image->file, out))
		return paged_file_fail(image->file, errno);
	return 0;
}

static ssize_t add_to_checksum(void *checksum, const char *bytes, size_t size)
{
	*(uLong *)checksum = crc32_z(*(uLong *)checksum, (const Bytef *)bytes, size);
	return (ssize_t)size;
}

static uLong checksum_of(struct image *image)
{
	uLong checksum = 0;
	FILE *sink =
		fopencookie(&checksum, "w", (cookie_io_functions_t){ .write = add_to_checksum });

	if (!sink)
		give_up("out of memory");
	print_bytes(image, sink);
	fclose(sink);
	return checksum;
}

static void count_symbol(void *count, const char *name, const GElf_Sym *symbol)
{
	(void)name, (void)symbol;
	++*(size_t *)count;
}

static size_t symbols_in(struct image *image)
{
	size_t count = 0;

	pthread_mutex_lock(&image->lock);
	image_each_symbol(image, count_symbol, &count);
	pthread_mutex_unlock(&image->lock);
	return count;
}

/* strip may leave some symbols. A copy of the same size that differs is damaged. */
static bool holds_as_much(struct image *stored, struct image *image)
{
	enum completeness old = image_completeness(stored), new = image_completeness(image);

	if (old != new)
		return old > new;
	if (stored->size != image->size)
		return symbols_in(stored) >= symbols_in(image);
	return (image->path && is_same_file(stored->path, image->path)) ||
	       checksum_of(stored) == checksum_of(image);
}

static bool is_as_good(const char *path, struct image *image)
{
	struct image *stored = image_open(path, IMAGE_PLAIN);
	bool result;

	if (!stored && errno == EACCES && is_regular(path)) {
		note("%s is another user's private copy, and stays as it is", path);
		return true;
	}
	result = stored && build_id_equal(&stored->build_id, &image->build_id) &&
		 (image->lacks_code || !stored->lacks_code) && holds_as_much(stored, image);
	image_free(stored);
	return result;
}

static int write_file(const char *path, struct image *source,
		      int (*print)(struct image *image, FILE *out))
{
	struct text_output output;
	bool failed = text_output_open_copy(&output, path, is_public(source) ? 0666 : 0600) ||
		      print(source, output.file) || text_output_finish(&output) ||
		      text_output_publish(&output);

	text_output_close(&output);
	return failed ? -1 : 0;
}

static int save_image(const char *folder, const char *name, struct image *image)
{
	char *path = xprintf("%s/%s", folder, name);
	int result = is_as_good(path, image) ? 0 : write_file(path, image, print_bytes);

	free(path);
	return result;
}

static void print_symbol(void *out, const char *name, const GElf_Sym *symbol)
{
	if (symbol->st_shndx != SHN_ABS && name[0] != '$' && !strpbrk(name, " \t\n"))
		fprintf(out, "%016" PRIx64 " %c %s\n", symbol->st_value,
			GELF_ST_TYPE(symbol->st_info) == STT_OBJECT ? 'D' : 'T', name);
}

/* perf reads a kernel's names from its cache only in this form. It undoes KASLR by itself. */
static void list_symbols(const void *image, FILE *out)
{
	image_each_symbol(image, print_symbol, out);
}

static int print_kallsyms(struct image *image, FILE *out)
{
	list_symbols(image, out);
	return 0;
}

/* perf's own copy of /proc/kallsyms has the modules' symbols too, which no vmlinux has. */
static bool lacks_kallsyms(const char *path, const struct image *image)
{
	char *ours = print_to_text(list_symbols, image);
	size_t size = strlen(ours);
	char *stored = xzalloc(size);
	ssize_t count = read_start(path, stored, size);
	bool result = count < 0 || ((size_t)count < size && !memchr(stored, '[', (size_t)count));

	free(ours);
	free(stored);
	return result;
}

static int save_kallsyms(const char *folder, struct image *image)
{
	char *path = xprintf("%s/kallsyms", folder);
	int result;

	pthread_mutex_lock(&image->lock);
	result = lacks_kallsyms(path, image) ? write_file(path, image, print_kallsyms) : 0;
	pthread_mutex_unlock(&image->lock);
	free(path);
	return result;
}

static const char *code_name(const struct code_file *file)
{
	return file->kind == FILE_VDSO ? "vdso" : "elf";
}

static int save_files(struct code_store *store, const struct code_file *file, const char *folder)
{
	struct image *code = image_elf(file->image);
	struct image *debug = debug_file_find(&store->search, file);
	bool failed;

	drafts_sweep(folder);
	failed = save_image(folder, code_name(file), code) ||
		 (debug && save_image(folder, "debug", debug)) ||
		 (file->kind == FILE_KERNEL && save_kallsyms(folder, debug ? debug : code));
	image_free(debug);
	return failed ? -1 : 0;
}

/* The link comes last, so that perf never finds an entry without its code. */
static int save_new_entry(struct code_store *store, const struct code_file *file, const char *cache,
			  const char *id, const char *link)
{
	char *name = tame_path(file_listed_name(file));
	char *folder = xprintf("%s/%s/%s", cache, name, id);
	char *target = xprintf("../../%s/%s", name, id);
	int result = make_folders(folder) || make_folders_above(link)
			     ? fail_as(FAILURE_OUTPUT, "%s: %s", folder, strerror(errno))
			     : save_files(store, file, folder);

	if (!result && symlink(target, link) && errno != EEXIST)
		result = fail_as(FAILURE_OUTPUT, "%s: %s", link, strerror(errno));
	free(name);
	free(folder);
	free(target);
	return result;
}

static void depend_on_entry(const char *link)
{
	static const char *const names[] = { "elf", "vdso", "debug", "kallsyms" };

	if (!is_folder(link))
		depend_on_renewed_file(link);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char *path = xprintf("%s/%s", link, names[i]);

		if (access(path, F_OK) == 0)
			depend_on_renewed_file(path);
		free(path);
	}
}

/* Before Linux 4.8, an entry was the file itself. One that is no good makes way for a folder. */
static int save_entry(struct code_store *store, const struct code_file *file, const char *cache)
{
	char id[BUILD_ID_TEXT_SIZE], *link;
	int result = 0;

	build_id_text(&file->id, id);
	link = xprintf("%s/.build-id/%.2s/%s", cache, id, id + 2);
	if (is_folder(link)) {
		result = save_files(store, file, link);
	} else if (!is_as_good(link, image_elf(file->image))) {
		unlink(link);
		result = save_new_entry(store, file, cache, id, link);
	}
	depend_on_entry(link);
	free(link);
	return result;
}

static int save_go_program(struct code_store *store, const struct code_file *file,
			   const char *cache)
{
	struct paged_file *source = file->image->file;
	struct code_file copy = { .kind = file->kind,
				  .path = file->path,
				  .id = file_saved_id(file),
				  .image = go_program_with_id(file->image) };
	int result = source && source->failure ? paged_file_fail(source, source->failure)
					       : save_entry(store, &copy, cache);

	image_free(copy.image);
	return result;
}

/* The paths of the programs say something too. A folder that the user has made stays as it is. */
static int make_cache(const char *cache)
{
	if (make_folders_above(cache) || (mkdir(cache, 0700) && errno != EEXIST))
		return fail_as(FAILURE_OUTPUT, "%s: %s", cache, strerror(errno));
	return 0;
}

/* Another copy of the build, or another recorded path, may lead to better symbols. */
static uint64_t source_key(const struct code_file *file)
{
	const char *source = image_elf(file->image)->path ? image_elf(file->image)->path : "";
	uint64_t key = table_hash(0, file->id.bytes, BUILD_ID_MAX);

	return table_hash(table_hash(key, source, strlen(source) + 1), file->path,
			  strlen(file->path));
}

/* What the first recording of a run finds out about an entry holds for the others too. */
static int save_once(struct code_store *store, const struct code_file *file, const char *cache)
{
	struct table *saved = &store->settings->shared->saved;
	struct dependencies *entry = table_get(saved, source_key(file));
	struct scope *scope = scope_current();
	struct dependencies *own = scope->dependencies;

	if (!entry) {
		entry = scope->dependencies = dependencies_new();
		if (make_cache(cache) ||
		    (image_elf(file->image)->build_id.size ? save_entry(store, file, cache)
							   : save_go_program(store, file, cache))) {
			dependencies_free(entry);
			entry = NULL;
		}
		scope->dependencies = own;
	}
	if (!entry)
		return -1;
	table_put(saved, source_key(file), entry);
	depend_on_all(entry);
	return 0;
}

/* The way from the folder of a link up to the one that its tame `path` starts from. */
static void print_way_up(const void *path, FILE *out)
{
	for (const char *at = path; (at = strchr(at, '/')); at++)
		fputs("../", out);
}

/*
 * Nothing ties a JIT's file to a recording but its name, which recurs. So each content is kept
 * once, and each recording gets a folder with links to its own.
 */
static int save_jit_log(struct image *log, const char *name, const char *cache,
			const char *recording)
{
	char *folder = tame_path(recording), *own = xprintf("%s/%s", folder, name);
	char *kept =
		xprintf(".copies/%016" PRIx64 "/%s", table_hash(0, log->bytes, log->size), name);
	char *up = print_to_text(print_way_up, own), *target = xprintf("%s%s", up, kept);
	char *copy = xprintf("%s/jit/%s", cache, kept), *link = xprintf("%s/jit/%s", cache, own);
	struct stat status;
	int result = make_cache(cache);

	if (!result && (make_folders_above(copy) || make_folders_above(link)))
		result = fail_as(FAILURE_OUTPUT, "%s: %s", link, strerror(errno));
	if (!result && (stat(copy, &status) || (size_t)status.st_size != log->size))
		result = write_file(copy, log, print_bytes);
	if (!result && !is_same_file(link, copy)) {
		unlink(link);
		if (symlink(target, link) && errno != EEXIST)
			result = fail_as(FAILURE_OUTPUT, "%s: %s", link, strerror(errno));
	}
	depend_on_renewed_file(link);
	free(folder);
	free(own);
	free(kept);
	free(up);
	free(target);
	free(copy);
	free(link);
	return result;
}

static int save_file(struct code_store *store, const struct code_file *file, const char *cache,
		     const char *recording)
{
	struct image *map = file->hit ? perf_map_find(&store->search, file) : NULL;
	int result = map ? save_jit_log(map, base_name(map->path), cache, recording) : 0;

	image_free(map);
	if (result || !file_has_run(file) || file_why_unsaved(file))
		return result;
	return file->kind == FILE_JITDUMP
		       ? save_jit_log(file->image, base_name(file->path), cache, recording)
		       : save_once(store, file, cache);
}

int save_code(struct code_store *store, const char *cache, const char *recording)
{
	struct shared_code *shared = store->settings->shared;
	int result = 0;

	pthread_mutex_lock(&shared->saving);
	for (size_t i = 0; i < store->files.count && !result; i++)
		result = save_file(store, store->files.items[i], cache, recording);
	pthread_mutex_unlock(&shared->saving);
	return result;
}
