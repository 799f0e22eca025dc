#include "inject/code/file.h"

#include "base/table.h"

void file_free(struct code_file *file)
{
	for (size_t i = 0; i < file->tried.count; i++)
		free(file->tried.items[i]);
	vec_free(&file->tried);
	vec_free(&file->live_patches.list);
	table_free(&file->by_process, NULL);
	image_free(file->image);
	free(file->code_dir_path);
	free(file->read_error);
	free(file->path);
	free(file);
}

const char *shortfall_text(enum shortfall shortfall)
{
	static const char *const reasons[] = {
		[NOT_FOUND] = "not found",
		[WAS_DELETED] =
			"it was deleted or replaced while it ran, and has no recorded build ID",
		[NOT_READABLE] = "not readable",
		[NOT_A_REGULAR_FILE] = "not a regular file",
		[NOT_ELF] = "the file found is not an ELF file",
		[NOT_A_JITDUMP] = "the file found is not a jitdump",
		[ONLY_DEBUG_INFO] = "the file found has debug information but no code",
		[OTHER_BUILD_ID] = "the file found has another build ID",
		[OTHER_MACHINE] = "the file found is for another machine",
		[SEVERAL_FOUND] = "different files have this name, and it has no recorded build ID",
		[SEVERAL_BUILD_IDS] = "the recording lists several build IDs for this path",
		[VMLINUX_IGNORED] = "no kernel image was looked for, as asked",
		[CUT_SHORT] = "the file found is cut short",
	};

	return reasons[shortfall];
}

const char *file_shortfall(const struct code_file *file)
{
	switch (file->kind) {
	case FILE_ANONYMOUS:
		return "not in any file";
	case FILE_UNMAPPED:
	case FILE_GUEST_UNMAPPED:
		return "no mapping was recorded for these addresses";
	case FILE_BPF:
		return "the recording does not hold this BPF code";
	default:
		break;
	}
	if (!file->image)
		return file->shortfall == NOT_READABLE ? file->read_error
						       : shortfall_text(file->shortfall);
	return file->kind == FILE_JITDUMP
		       ? "the jitdump has no code for these addresses, or several versions"
		       : "the file found lacks these addresses";
}

const char *file_listed_name(const struct code_file *file)
{
	if (file->kind == FILE_KERNEL)
		return "[kernel.kallsyms]";
	return file->kind == FILE_GUEST_KERNEL ? "[guest.kernel.kallsyms]" : file->path;
}

uint64_t module_name_key(const char *path)
{
	uint64_t key = MODE_KERNEL;

	for (const char *at = base_name(path + (path[0] == '[')); *at && *at != '.' && *at != ']';
	     at++)
		key = table_hash(key, *at == '-' ? "_" : at, 1);
	return key;
}

bool is_name_of(const char *path, const char *listed)
{
	const char *name = base_name(path);

	if (strcmp(listed, "[kernel.kallsyms]") == 0)
		return starts_with(name, "vmlinux");
	if (strstr(name, ".ko") && (listed[0] == '[' || strstr(base_name(listed), ".ko")))
		return module_name_key(name) == module_name_key(listed);
	return strcmp(name, base_name(listed)) == 0;
}
