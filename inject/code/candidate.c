#include "inject/code/candidate.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/dependencies.h"
#include "base/scope.h"
#include "inject/code/go_program.h"
#include "inject/code/jitdump.h"
#include "inject/code/zip_entry.h"

/* `perf inject --jit` marks the files that it makes as for the machine that it runs on. */
static bool has_right_machine(const struct code_file *file, const struct image *image)
{
	bool is_jitdump = file->kind == FILE_JITDUMP;
	unsigned machine = is_jitdump ? jitdump_machine(image) : image->machine;

	return (!image->elf && !is_jitdump) || machine == EM_AARCH64 || machine == EM_ARM ||
	       fnmatch("jitted-[0-9]*-[0-9]*.so", base_name(file->path), 0) == 0;
}

/* An output of --save-code lists an old Go program under the ID that its stored copy has. */
static bool has_id(struct image *image, const struct build_id *id)
{
	const struct build_id own = image->build_id.size ? image->build_id : go_program_id(image);

	return build_id_equal(id, &own);
}

bool candidate_is_acceptable(const struct search *search, const struct code_file *file,
			     struct image *image, enum shortfall *why)
{
	if (!image->elf && file_is_kernel(file))
		*why = NOT_ELF;
	else if (file->kind == FILE_JITDUMP && !jitdump_recognise(image))
		*why = NOT_A_JITDUMP;
	else if (!has_right_machine(file, image) && !search->any_machine)
		*why = OTHER_MACHINE;
	else if (file->id.size && !has_id(image, &file->id))
		*why = OTHER_BUILD_ID;
	else if (image->lacks_code)
		*why = ONLY_DEBUG_INFO;
	else if (!file->is_cut && file->id.size && image_completeness(image) == IS_CUT)
		*why = CUT_SHORT;
	else
		return true;
	return false;
}

static void log_attempt(struct search *search, const struct code_file *file, const char *path,
			const char *outcome)
{
	char *text = xprintf("%s: trying %s: %s", file->path, path, outcome);

	pthread_mutex_lock(&search->settings->shared->lock);
	search->settings->given->on_log(search->settings->given->context, text);
	pthread_mutex_unlock(&search->settings->shared->lock);
	free(text);
}

void candidate_blame(struct code_file *file, const char *path, enum shortfall why)
{
	if (why < file->shortfall)
		return;
	while (why > file->shortfall && file->tried.count)
		free(file->tried.items[--file->tried.count]);
	file->shortfall = why;
	for (size_t i = 0; i < file->tried.count; i++) {
		if (strcmp(file->tried.items[i], path) == 0)
			return;
	}
	if (file->tried.count < MAX_TRIED)
		*vec_add(&file->tried) = xstrdup(path);
}

void candidate_blame_absence(struct code_file *file, char *path)
{
	if (!file->image)
		candidate_blame(file, path, NOT_FOUND);
	free(path);
}

enum image_form candidate_form(const struct code_file *file)
{
	if (file_is_jit_log(file))
		return IMAGE_MAY_GROW;
	return file->kind == FILE_MODULE ? IMAGE_MAY_BE_PACKED : IMAGE_PLAIN;
}

/* A want of descriptors says nothing about the file, and another run might not meet it. */
static void blame_error(struct search *search, struct code_file *file, const char *path, int cause)
{
	enum shortfall why = cause == EINVAL ? NOT_A_REGULAR_FILE : NOT_READABLE;
	char *reason;

	if (cause == EMFILE || cause == ENFILE) {
		error_set("%s: %s", path, strerror(cause));
		scope_current()->is_cancelled = true;
	}
	if (cause == ENOENT || cause == ENOTDIR)
		why = NOT_FOUND;
	else
		candidate_blame(file, path, why);
	/* Neither a damaged archive nor an empty file is an error of the system. */
	reason = why == NOT_READABLE && cause != EBADMSG && cause != ENODATA
			 ? xprintf("%s: %s", shortfall_text(why), strerror(cause))
			 : xstrdup(shortfall_text(why));
	if (search->settings->given->on_log)
		log_attempt(search, file, path, reason);
	if (why == NOT_READABLE && !file->read_error)
		file->read_error = reason;
	else
		free(reason);
}

struct image *candidate_open(struct search *search, struct code_file *file, const char *path)
{
	struct image *image = candidate_form(file) == IMAGE_PLAIN
				      ? code_cache_open(search->cache, path)
				      : image_open(path, candidate_form(file));
	enum shortfall why = NOT_FOUND;

	if (!image) {
		blame_error(search, file, path, errno);
		return NULL;
	}
	if (!candidate_is_acceptable(search, file, image, &why)) {
		image_free(image);
		image = NULL;
		candidate_blame(file, path, why);
	}
	if (search->settings->given->on_log)
		log_attempt(search, file, path, image ? "found" : shortfall_text(why));
	return image;
}

static void depend_on_path(const char *path)
{
	const char *entry;
	char *archive = zip_split_path(path, &entry);

	depend_on_file(path);
	if (archive)
		depend_on_file(archive);
	free(archive);
}

void candidate_try(struct search *search, struct code_file *file, char *path)
{
	if (!file->image && path) {
		depend_on_path(path);
		file->image = candidate_open(search, file, path);
	}
	free(path);
}
