#include "inject/code/code_dir_search.h"

#include <fnmatch.h>

#include "base/dependencies.h"
#include "base/protect.h"
#include "inject/code/candidate.h"
#include "inject/code/zip_entry.h"

/* How many folders, from the innermost, two paths have in common. */
static size_t shared_folders(const char *a, const char *b)
{
	size_t i = (size_t)(base_name(a) - a), j = (size_t)(base_name(b) - b), slashes = 0;

	while (i && j && a[i - 1] == b[j - 1]) {
		slashes += a[--i] == '/';
		j--;
	}
	/* A relative path's first folder has no slash before it. */
	return slashes + (slashes && !j && i && a[i - 1] == '/');
}

static bool is_same_code(const struct image *a, const struct image *b)
{
	if (a->build_id.size)
		return build_id_equal(&a->build_id, &b->build_id);
	return a->size == b->size && (!a->size || memcmp(image_read(a, 0, a->size),
							 image_read(b, 0, b->size), a->size) == 0);
}

struct choice {
	struct image *image;
	char *path;
	const char *source; /* the file that holds it */
	uint64_t state;	    /* of that, before it was read */
	size_t shared;
	char *rival; /* as good a match, with other code */
};

static void choice_free(struct choice *choice)
{
	image_free(choice->image);
	free(choice->path);
	free(choice->rival);
}

/* A build folder may hold a script with a program's name. */
static bool may_be_code(const struct code_file *file, const struct image *image)
{
	return image->elf || file_is_jit_log(file) || fnmatch("*.apk", file->path, 0) == 0;
}

static void consider(struct search *search, struct code_file *file, struct choice *best,
		     struct choice candidate)
{
	candidate.state = file_state(candidate.source);
	if (candidate.shared >= best->shared)
		candidate.image = candidate_open(search, file, candidate.path);
	if (candidate.image && !may_be_code(file, candidate.image)) {
		candidate_blame(file, candidate.path, NOT_ELF);
	} else if (candidate.image && (!best->image || candidate.shared > best->shared)) {
		struct choice beaten = *best;

		*best = candidate;
		candidate = beaten;
	} else if (candidate.image && !best->rival && !is_same_code(best->image, candidate.image)) {
		best->rival = xstrdup(candidate.path);
	}
	choice_free(&candidate);
}

static void consider_file(struct search *search, struct code_file *file, struct choice *best,
			  const struct indexed_file *found, const char *path, const char *entry)
{
	consider(search, file, best,
		 (struct choice){ .source = found->path,
				  .path = xprintf("%s%s", found->path, entry),
				  .shared = shared_folders(path, found->path) });
}

/* A recorded build ID leaves no choice, so new builds of that name change nothing. */
static void depend_on_choice(struct search *search, const struct code_file *file, const char *name,
			     const struct choice *best)
{
	bool is_module = file->kind == FILE_MODULE;

	if (best->image) {
		depend_on(ASK_FILE, best->source, strlen(best->source) + 1, best->state);
		protect_path(best->source, "an input");
	}
	if (best->image && file->id.size && !file->is_cut)
		return;
	code_dirs_depend_on_name(&search->settings->shared->code_dirs, name, is_module);
	for (const struct indexed_file *found =
		     code_dirs_named(&search->settings->shared->code_dirs, name, is_module);
	     found; found = found->same_name)
		depend_on_file(found->path);
}

/* `entry` is what follows the name of an archive, or "". */
static void try_base_name(struct search *search, struct code_file *file, const char *path,
			  const char *entry)
{
	struct code_dirs *dirs = &search->settings->shared->code_dirs;
	const struct indexed_file *first;
	struct choice best = { 0 };
	size_t limit = SIZE_MAX;

	if (file->image || file->shortfall == SEVERAL_FOUND)
		return;
	first = code_dirs_named(dirs, path, file->kind == FILE_MODULE);
	/* An archive of builds has a file of that name for each. */
	if (first && first->namesakes > MAX_TRIED && file->id.size && !entry[0] &&
	    candidate_form(file) == IMAGE_PLAIN) {
		for (const struct indexed_file *found = code_dirs_build(dirs, first, &file->id);
		     found; found = found->same_build)
			consider_file(search, file, &best, found, path, entry);
		limit = best.image ? 0 : MAX_TRIED;
	}
	for (const struct indexed_file *found = first; found && limit--; found = found->same_name)
		consider_file(search, file, &best, found, path, entry);
	depend_on_choice(search, file, path, &best);
	if (best.rival) {
		candidate_blame(file, best.path, SEVERAL_FOUND);
		candidate_blame(file, best.rival, SEVERAL_FOUND);
	} else if (best.image) {
		file->image = best.image;
		file->code_dir_path = best.path;
		best = (struct choice){ 0 };
		if (!file->id.size && file->kind != FILE_JITDUMP)
			file->assumption =
				"it has no recorded build ID, and was found by its name alone";
	}
	choice_free(&best);
}

static void try_build_id(struct search *search, struct code_file *file)
{
	if (file->image || !file->id.size)
		return;
	for (const struct indexed_file *found =
		     code_dirs_identified(&search->settings->shared->code_dirs, &file->id);
	     found && !file->image; found = found->same_id) {
		candidate_try(search, file, xstrdup(found->path));
		if (file->image)
			file->code_dir_path = xstrdup(found->path);
	}
}

/* By name first even with a build ID, which then only checks the file: that opens far fewer. */
void search_code_dirs(struct search *search, struct code_file *file, const char *path)
{
	const char *name = file->kind == FILE_KERNEL ? "vmlinux" : path, *entry;
	char *archive = zip_split_path(path, &entry);

	if (file->kind != FILE_GUEST_KERNEL)
		try_base_name(search, file, name, "");
	if (archive)
		try_base_name(search, file, archive, entry);
	try_build_id(search, file);
	for (size_t i = 0; file->kind != FILE_GUEST_KERNEL && i < search->settings->code_dirs.count;
	     i++)
		candidate_blame_absence(
			file,
			xprintf("%s/**/%s", search->settings->code_dirs.items[i], base_name(name)));
	free(archive);
}
