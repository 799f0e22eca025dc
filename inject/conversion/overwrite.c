#include "inject/conversion/overwrite.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/protect.h"
#include "base/text.h"
#include "format/directory.h"

/* Devices and pipes lose nothing by being written. */
static bool identify(const char *path, struct stat *status)
{
	return (strcmp(path, "-") ? stat(path, status) : fstat(STDOUT_FILENO, status)) == 0 &&
	       (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode));
}

static void protect_part(void *role, const char *path)
{
	protect_path(path, role);
}

void protect_recording(const char *path, const char *role)
{
	char *kcore = xprintf("%s/kcore_dir", path);

	protect_path(path, role);
	protect_path(kcore, role);
	recording_each_file(path, protect_part, (char *)role);
	free(kcore);
}

void protect_named_inputs(const struct settings *settings)
{
	const struct code_settings *code = &settings->code;
	const char *const files[] = { code->given->vmlinux, code->given->guest_vmlinux,
				      code->given->kallsyms, code->given->binary };
	struct stat status;

	if (settings->input && strcmp(settings->input, "-") != 0)
		protect_recording(settings->input, "the input");
	else if (settings->input && fstat(STDIN_FILENO, &status) == 0)
		protect_file(&status, "the input");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		protect_path(files[i], "the input");
}

char *canonical_path(const char *path)
{
	char *real = realpath(path, NULL), *folder = folder_of(path), *for_name, *above, *result;

	if (real || strcmp(folder, path) == 0) {
		result = xprintf("%s/", !real ? path : real[1] ? real : "");
	} else {
		above = canonical_path(folder);
		for_name = xstrdup(path);
		result = xprintf("%s%s/", above, basename(for_name));
		free(above);
		free(for_name);
	}
	free(real);
	free(folder);
	return result;
}

char *canonical_name(const char *path)
{
	char *above = folder_of(path), *copy = xstrdup(path);
	const char *name = basename(copy);
	bool is_dots = strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "/") == 0;
	char *folder = canonical_path(is_dots ? path : above);
	char *result = xprintf("%s%s", folder, is_dots ? "" : name);

	if (is_dots && result[1])
		result[strlen(result) - 1] = '\0';
	free(above);
	free(copy);
	free(folder);
	return result;
}

static bool is_at_or_below(const char *path, const char *top)
{
	char *inner = canonical_path(path), *outer = canonical_path(top);
	bool result = starts_with(inner, outer);

	free(inner);
	free(outer);
	return result;
}

bool summary_overwrites_output(const struct settings *settings)
{
	const char *summary = settings->given->summary, *output = settings->output;
	struct stat one, other;

	if (identify(summary, &one) && identify(output, &other) &&
	    inode_key(&one) == inode_key(&other))
		return true;
	if (settings_fill_folder(settings) || settings_index(settings))
		return false;
	return strcmp(summary, "-") != 0 && strcmp(output, "-") != 0 &&
	       is_at_or_below(summary, output);
}
