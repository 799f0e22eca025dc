#include "inject/code/debug_file.h"

#include <zlib.h>

#include "base/dependencies.h"
#include "inject/code/debuginfod.h"

struct finder {
	struct search *search;
	const struct image *code;
	uint32_t checksum; /* from .gnu_debuglink */
	struct image *found;
};

static bool belongs(const struct finder *finder, const struct image *image)
{
	size_t names;

	if (!image->elf || !image_symbol_table(image, &names) ||
	    (finder->code->path && strcmp(image->path, finder->code->path) == 0))
		return false;
	if (finder->code->build_id.size)
		return build_id_equal(&finder->code->build_id, &image->build_id);
	return crc32_z(0, image_read(image, 0, image->size), image->size) == finder->checksum;
}

/* Frees `path`, which may be NULL. */
static void try_path(struct finder *finder, char *path)
{
	struct image *image = NULL;

	if (!finder->found && path) {
		depend_on_file(path);
		image = image_open(path, IMAGE_PLAIN);
	}
	if (image && belongs(finder, image))
		finder->found = image;
	else
		image_free(image);
	free(path);
}

static void try_build_id(struct finder *finder, const char *root)
{
	const struct search *search = finder->search;
	const char *store = search->settings->given->save_code;
	const struct build_id *id = &finder->code->build_id;
	char text[BUILD_ID_TEXT_SIZE];

	build_id_text(id, text);
	for (size_t i = 0; i < search->caches.count; i++)
		try_path(finder, xprintf("%s/.build-id/%.2s/%s/debug", search->caches.items[i],
					 text, text + 2));
	try_path(finder, xprintf("%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, text, text + 2));
	for (const struct indexed_file *file =
		     code_dirs_identified(&search->settings->shared->code_dirs, id);
	     file; file = file->same_id)
		try_path(finder, xstrdup(file->path));
	if (store)
		try_path(finder, xprintf("%s/.build-id/%.2s/%s/debug", store, text, text + 2));
}

/* The section has a base name, padding up to a multiple of 4, and a checksum. */
static void try_link(struct finder *finder, const char *root, const char *recorded)
{
	const struct image *code = finder->code;
	GElf_Shdr header;
	size_t index;
	const uint8_t *link = image_section(code, ".gnu_debuglink", &header, &index);
	struct cursor cursor = cursor_over(link, link ? header.sh_size : 0, code->big_endian);
	const char *name = take_text(&cursor), *path = code->path ? code->path : recorded;
	int folder = (int)(base_name(path) - path);

	take_bytes(&cursor, 3 - strlen(name) % 4);
	finder->checksum = take32(&cursor);
	if (cursor.overrun || strchr(name, '/'))
		return;
	try_path(finder, xprintf("%.*s%s", folder, path, name));
	try_path(finder, xprintf("%.*s.debug/%s", folder, path, name));
	if (!strstr(recorded, "../"))
		try_path(finder, xprintf("%s/usr/lib/debug/%.*s%s", root,
					 (int)(base_name(recorded) - recorded), recorded, name));
}

struct image *debug_file_find(struct search *search, const struct code_file *file)
{
	const char *root = search->settings->symfs ? search->settings->symfs : "";
	struct image *code = image_elf(file->image);
	struct finder finder = { .search = search, .code = code };

	if (!code->elf)
		return NULL;
	pthread_mutex_lock(&code->lock);
	try_link(&finder, root, file->path);
	pthread_mutex_unlock(&code->lock);
	if (code->build_id.size && !finder.found)
		try_build_id(&finder, root);
	if (!finder.found && search->settings->given->debuginfod)
		try_path(&finder, debuginfod_fetch(&code->build_id, DEBUGINFOD_DEBUG_FILE));
	return finder.found;
}
