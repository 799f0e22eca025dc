#include "inject/code/save.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/io.h"
#include "format/text_output.h"
#include "inject/code/debug_file.h"

enum {
	MAX_SAVED_PATH = 1024,
	MAX_SAVED_NAME = 200
};

const char *file_why_unsaved(const struct code_file *file)
{
	if (!file->image)
		return "it was not found";
	if (file_is_refuted(file))
		return "the trace contradicts the file that was found";
	return image_elf(file->image)->build_id.size ? NULL : "it has no build ID";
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

static int print_bytes(const struct image *image, FILE *out)
{
	if (!image->file)
		fwrite(image->bytes, 1, image->size, out);
	else if (paged_file_print(image->file, out))
		return paged_file_fail(image->file, errno);
	return 0;
}

static void print_symbol(void *out, const char *name, const GElf_Sym *symbol)
{
	if (symbol->st_shndx != SHN_ABS && name[0] != '$' && !strpbrk(name, " \t\n"))
		fprintf(out, "%016" PRIx64 " %c %s\n", symbol->st_value,
			GELF_ST_TYPE(symbol->st_info) == STT_OBJECT ? 'D' : 'T', name);
}

/* perf reads a kernel's names from its cache only in this form. It undoes KASLR by itself. */
static int print_kallsyms(const struct image *image, FILE *out)
{
	image_each_symbol(image, print_symbol, out);
	return 0;
}

static int save(const char *folder, const char *name, const struct image *image,
		int (*print)(const struct image *image, FILE *out))
{
	char *path = xprintf("%s/%s", folder, name);
	struct text_output output = { 0 };
	bool failed = access(path, F_OK) &&
		      (text_output_open(&output, path) || print(image, output.file) ||
		       text_output_finish(&output) || text_output_publish(&output));

	text_output_close(&output);
	free(path);
	return failed ? -1 : 0;
}

static int save_files(struct code_store *store, const struct code_file *file, const char *folder)
{
	struct image *code = image_elf(file->image);
	struct image *debug = debug_file_find(&store->search, file);
	int result = save(folder, file->kind == FILE_VDSO ? "vdso" : "elf", code, print_bytes);

	if (!result && debug)
		result = save(folder, "debug", debug, print_bytes);
	pthread_mutex_lock(&code->lock);
	if (!result && file->kind == FILE_KERNEL)
		result = save(folder, "kallsyms", debug ? debug : code, print_kallsyms);
	pthread_mutex_unlock(&code->lock);
	image_free(debug);
	return result;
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

static int save_entry(struct code_store *store, const struct code_file *file, const char *cache)
{
	char id[BUILD_ID_TEXT_SIZE], *link;
	struct stat status;
	int result = 0;

	build_id_text(&file->id, id);
	link = xprintf("%s/.build-id/%.2s/%s", cache, id, id + 2);
	if (stat(link, &status)) {
		unlink(link); /* which may lead nowhere */
		result = save_new_entry(store, file, cache, id, link);
	} else if (S_ISDIR(status.st_mode)) {
		result = save_files(store, file, link);
	}
	free(link);
	return result;
}

int save_code(struct code_store *store, const char *cache)
{
	struct shared_code *shared = store->search.shared;
	int result = 0;

	pthread_mutex_lock(&shared->saving);
	for (size_t i = 0; i < store->files.count && !result; i++) {
		const struct code_file *file = store->files.items[i];
		uint64_t key = table_hash(0, file->id.bytes, BUILD_ID_MAX);

		if (!file_has_run(file) || file_why_unsaved(file) || table_get(&shared->saved, key))
			continue;
		result = save_entry(store, file, cache);
		if (!result)
			table_put(&shared->saved, key, shared);
	}
	pthread_mutex_unlock(&shared->saving);
	return result;
}
