#include "inject/code/debug_file.h"

#include <zlib.h>

#include "base/dependencies.h"
#include "inject/code/debuginfod.h"

struct finder {
	struct search *search;
	const struct image *code;
	struct build_id id; /* that is wanted, if it has a size */
	bool needs_dwarf;   /* or else symbols */
	uint32_t checksum;  /* from .gnu_debuglink */
	struct image *found;
};

/* What dwz has moved to a shared file may be only strings. It reads none of them. */
static bool has_dwarf(const struct image *image)
{
	GElf_Shdr header;
	size_t names;

	for (Elf_Scn *section = NULL; image_section_names(image, &names) &&
				      (section = elf_nextscn(image->elf, section)) &&
				      gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(image->elf, names, header.sh_name);

		if (name && header.sh_type == SHT_PROGBITS &&
		    (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0 ||
		     strcmp(name, ".debug_str") == 0))
			return true;
	}
	return false;
}

static bool belongs(const struct finder *finder, const struct image *image)
{
	size_t names;

	if (!image->elf ||
	    !(finder->needs_dwarf ? has_dwarf(image) : !!image_symbol_table(image, &names)) ||
	    (finder->code->path && strcmp(image->path, finder->code->path) == 0))
		return false;
	if (finder->id.size)
		return build_id_equal(&finder->id, &image->build_id);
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
	const struct build_id *id = &finder->id;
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

static const char *root_of(const struct search *search)
{
	return search->settings->symfs ? search->settings->symfs : "";
}

static struct image *try_elsewhere(struct finder *finder)
{
	if (finder->id.size && !finder->found)
		try_build_id(finder, root_of(finder->search));
	if (!finder->found && finder->search->settings->given->debuginfod)
		try_path(finder, debuginfod_fetch(&finder->id, DEBUGINFOD_DEBUG_FILE));
	return finder->found;
}

static struct image *find(struct search *search, const struct code_file *file, bool needs_dwarf)
{
	struct image *code = image_elf(file->image);
	struct finder finder = { search, code, code->build_id, needs_dwarf, 0, NULL };

	if (!code->elf)
		return NULL;
	pthread_mutex_lock(&code->lock);
	if (needs_dwarf && has_dwarf(code))
		finder.found = image_hold(code);
	else
		try_link(&finder, root_of(search), file->path);
	pthread_mutex_unlock(&code->lock);
	return try_elsewhere(&finder);
}

struct image *debug_file_find(struct search *search, const struct code_file *file)
{
	return find(search, file, false);
}

struct image *debug_file_find_dwarf(struct search *search, const struct code_file *file)
{
	return find(search, file, true);
}

/* The section has a path and a build ID. */
struct image *debug_file_find_shared(struct search *search, struct image *debug)
{
	struct finder finder = { .search = search, .code = debug, .needs_dwarf = true };
	const char *own = debug->path ? debug->path : "", *name;
	const uint8_t *link;
	struct cursor cursor;
	GElf_Shdr header;
	size_t index;

	pthread_mutex_lock(&debug->lock);
	link = image_section(debug, ".gnu_debugaltlink", &header, &index);
	pthread_mutex_unlock(&debug->lock);
	cursor = cursor_over(link, link ? header.sh_size : 0, false);
	name = take_text(&cursor);
	if (cursor.overrun || !cursor.left)
		return NULL;
	finder.id = build_id_from(cursor.at, cursor.left);
	try_path(&finder, name[0] == '/'
				  ? xprintf("%s%s", root_of(search), name)
				  : xprintf("%.*s%s", (int)(base_name(own) - own), own, name));
	if (!try_elsewhere(&finder))
		note("the debug information in %s needs %s too, which was not found, so some names are missing",
		     own, name);
	return finder.found;
}
