#include "inject/conversion/overwrite.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/directory.h"

/* Devices and pipes lose nothing by being written. */
static bool identify(const char *path, int standard_fd, struct stat *status)
{
	return (strcmp(path, "-") ? stat(path, status) : fstat(standard_fd, status)) == 0 &&
	       (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode));
}

/* `path` may be NULL. */
static bool is_file(const char *path, int standard_fd, const struct stat *file)
{
	struct stat status;

	return path && identify(path, standard_fd, &status) && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

static bool is_in_directory_recording(const char *input, const struct stat *file)
{
	static const char *const names[] = { "data", "kcore_dir", "kcore_dir/kcore",
					     "kcore_dir/kallsyms", "kcore_dir/modules" };
	struct directory directory = { 0 };
	struct stat status;
	bool found = false;

	if (!input || stat(input, &status) || !S_ISDIR(status.st_mode))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		*vec_add(&directory.parts) = xprintf("%s/%s", input, names[i]);
	/* A directory that cannot be listed fails the run anyway. */
	found = directory_scan(input, &directory);
	for (size_t i = 0; i < directory.parts.count; i++)
		found |= is_file(directory.parts.items[i], -1, file);
	directory_free(&directory);
	return found;
}

int refuse_to_overwrite(const struct settings *settings, const char *path)
{
	const struct code_settings *code = &settings->code;
	struct stat file;

	if (!identify(path, STDOUT_FILENO, &file))
		return 0;
	if (is_file(settings->input, STDIN_FILENO, &file) ||
	    is_in_directory_recording(settings->input, &file) ||
	    is_file(code->vmlinux, -1, &file) || is_file(code->guest_vmlinux, -1, &file) ||
	    is_file(code->kallsyms, -1, &file) || is_file(code->binary, -1, &file))
		return fail_as(FAILURE_OUTPUT, "%s: this is the input, which is never overwritten",
			       path);
	return 0;
}

/* Without links and dots, and with a slash at the end. NULL if its folder does not exist. */
static char *canonical_path(const char *path)
{
	char *for_folder = xstrdup(path), *for_name = xstrdup(path);
	char *whole = realpath(path, NULL), *folder = realpath(dirname(for_folder), NULL);
	char *result = whole	? xprintf("%s/", whole)
		       : folder ? xprintf("%s/%s/", folder, basename(for_name))
				: NULL;

	free(for_folder);
	free(for_name);
	free(whole);
	free(folder);
	return result;
}

static bool is_at_or_below(const char *path, const char *top)
{
	char *inner = canonical_path(path), *outer = canonical_path(top);
	bool result = inner && outer && strncmp(inner, outer, strlen(outer)) == 0;

	free(inner);
	free(outer);
	return result;
}

bool summary_overwrites_output(const struct settings *settings)
{
	const char *summary = settings->summary, *output = settings->output;
	struct stat file;

	if (identify(summary, STDOUT_FILENO, &file) && is_file(output, STDOUT_FILENO, &file))
		return true;
	if (settings_fill_folder(settings) ||
	    (format_is_profile(settings->format) && !settings->code.binary))
		return false;
	return strcmp(summary, "-") != 0 && strcmp(output, "-") != 0 &&
	       is_at_or_below(summary, output);
}
