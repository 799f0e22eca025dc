#include "inject/code/code_dirs.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>

#include "base/dependencies.h"
#include "base/io.h"
#include "inject/code/file.h"

void code_dirs_init(struct code_dirs *dirs, const struct code_settings *settings)
{
	*dirs = (struct code_dirs){ .settings = settings,
				    .names = ONCE_INIT,
				    .ids = ONCE_INIT,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
}

static void free_builds(void *builds)
{
	table_free(builds, NULL);
	free(builds);
}

void code_dirs_free(struct code_dirs *dirs)
{
	for (size_t i = 0; i < dirs->files.count; i++)
		free(dirs->files.items[i]);
	vec_free(&dirs->files);
	table_free(&dirs->by_name, NULL);
	table_free(&dirs->by_id, NULL);
	table_free(&dirs->builds, free_builds);
}

static bool names_module(const char *path)
{
	return fnmatch("*.ko", path, 0) == 0 || fnmatch("*.ko.*", base_name(path), 0) == 0;
}

static uint64_t name_key(const char *path, bool is_module)
{
	const char *name = base_name(path);

	return is_module ? module_name_key(path) : table_hash(0, name, strlen(name));
}

static void add_file(struct code_dirs *dirs, const char *path)
{
	uint64_t key = name_key(path, names_module(path));
	size_t size = strlen(path) + 1;
	struct indexed_file *file = xzalloc(sizeof(*file) + size);

	memcpy(file->path, path, size);
	file->same_name = table_get(&dirs->by_name, key);
	file->namesakes = 1 + (file->same_name ? file->same_name->namesakes : 0);
	table_put(&dirs->by_name, key, file);
	*vec_add(&dirs->files) = file;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links to folders are not entered: in a copied root they lead to this machine's own files. */
static void add_tree(struct code_dirs *dirs, const char *top)
{
	const char *output = dirs->settings->given->output;
	char *tops[] = { xstrdup(top), NULL };
	FTS *walk = fts_open(tops, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);

	if (!walk)
		note("%s: %s", top, strerror(errno));
	for (FTSENT *entry; walk && (entry = fts_read(walk));) {
		/* An output may be named after its program. */
		if (entry->fts_info == FTS_D && entry->fts_level && output &&
		    is_same_file(entry->fts_path, output))
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			add_file(dirs, entry->fts_path);
		else if (entry->fts_info == FTS_DNR)
			note("%s: %s", entry->fts_path, strerror(entry->fts_errno));
	}
	if (walk)
		fts_close(walk);
	free(tops[0]);
}

static void index_names(struct code_dirs *dirs)
{
	if (!once_begin(&dirs->names))
		return;
	for (size_t i = 0; i < dirs->settings->code_dirs.count; i++)
		add_tree(dirs, dirs->settings->code_dirs.items[i]);
	once_end(&dirs->names);
}

const struct indexed_file *code_dirs_named(struct code_dirs *dirs, const char *path, bool is_module)
{
	index_names(dirs);
	return table_get(&dirs->by_name, name_key(path, is_module || names_module(path)));
}

uint64_t code_dirs_name_state(struct code_dirs *dirs, const char *path, bool is_module)
{
	uint64_t state = 0;

	for (const struct indexed_file *file = code_dirs_named(dirs, path, is_module); file;
	     file = file->same_name)
		state = table_hash(state, file->path, strlen(file->path) + 1);
	return state;
}

void code_dirs_depend_on_name(struct code_dirs *dirs, const char *path, bool is_module)
{
	if (dirs->settings->code_dirs.count)
		depend_on(is_module ? ASK_MODULES_OF_NAME : ASK_FILES_OF_NAME, path,
			  strlen(path) + 1, code_dirs_name_state(dirs, path, is_module));
}

static uint64_t id_key(const struct build_id *id)
{
	return table_hash(0, id->bytes, BUILD_ID_MAX);
}

/* Compressed modules are left packed, and so are only found by name. */
static void index_id(struct table *by_id, struct indexed_file *file,
		     const struct indexed_file **next)
{
	struct image *image = image_open(file->path, IMAGE_PLAIN);

	if (image && image->build_id.size) {
		*next = table_get(by_id, id_key(&image->build_id));
		table_put(by_id, id_key(&image->build_id), file);
	}
	image_free(image);
}

/* From the last to the first, so that the files of one build keep their order. */
static void index_builds(struct table *builds, const struct indexed_file *first)
{
	struct indexed_file **files = xcalloc(first->namesakes, sizeof(struct indexed_file *));

	for (const struct indexed_file *file = first; file; file = file->same_name)
		files[file->namesakes - 1] = (struct indexed_file *)file;
	for (size_t i = 0; i < first->namesakes; i++)
		index_id(builds, files[i], &files[i]->same_build);
	free(files);
}

const struct indexed_file *code_dirs_build(struct code_dirs *dirs, const struct indexed_file *first,
					   const struct build_id *id)
{
	struct table *builds;

	pthread_mutex_lock(&dirs->lock);
	builds = table_get(&dirs->builds, (uintptr_t)first);
	if (!builds) {
		builds = table_get_or_add(&dirs->builds, (uintptr_t)first, sizeof(*builds));
		index_builds(builds, first);
	}
	pthread_mutex_unlock(&dirs->lock);
	return table_get(builds, id_key(id));
}

static const struct indexed_file *first_of_id(struct code_dirs *dirs, const struct build_id *id)
{
	index_names(dirs);
	if (once_begin(&dirs->ids)) {
		for (size_t i = 0; i < dirs->files.count; i++)
			index_id(&dirs->by_id, dirs->files.items[i],
				 &dirs->files.items[i]->same_id);
		once_end(&dirs->ids);
	}
	return table_get(&dirs->by_id, id_key(id));
}

uint64_t code_dirs_id_state(struct code_dirs *dirs, const struct build_id *id)
{
	uint64_t state = 0;

	for (const struct indexed_file *file = first_of_id(dirs, id); file; file = file->same_id)
		state = table_hash(state, file->path, strlen(file->path) + 1);
	return state;
}

const struct indexed_file *code_dirs_identified(struct code_dirs *dirs, const struct build_id *id)
{
	if (dirs->settings->code_dirs.count)
		depend_on(ASK_FILES_OF_ID, id->bytes, id->size, code_dirs_id_state(dirs, id));
	return first_of_id(dirs, id);
}
