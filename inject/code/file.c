#include "inject/code/file.h"

const char *file_shortfall(const struct code_file *file)
{
	static const char *const reasons[] = {
		[NOT_FOUND] = "not found",
		[NOT_READABLE] = "not readable",
		[NOT_A_REGULAR_FILE] = "not a regular file",
		[ONLY_DEBUG_INFO] = "the file found has debug information but no code",
		[OTHER_BUILD_ID] = "the file found has another build ID",
		[OTHER_MACHINE] = "the file found is for another machine",
	};

	if (file->kind == FILE_ANONYMOUS)
		return "not in any file; for JIT code, run `perf inject --jit` first";
	if (file->kind == FILE_UNMAPPED || file->kind == FILE_GUEST_UNMAPPED)
		return "no mapping was recorded for these addresses";
	return file->image ? "the file found lacks these addresses" : reasons[file->shortfall];
}

const char *file_remedy(const struct code_file *file)
{
	switch (file->kind) {
	case FILE_KERNEL:
		return "-k vmlinux";
	case FILE_GUEST_KERNEL:
		return "--guestvmlinux FILE";
	case FILE_PLAIN:
	case FILE_VDSO:
	case FILE_MODULE:
		return file->id.size ? "--symfs DIR or --buildid-dir DIR" : "--symfs DIR";
	default:
		return NULL;
	}
}

const char *file_listed_name(const struct code_file *file)
{
	if (file->kind == FILE_KERNEL)
		return "[kernel.kallsyms]";
	return file->kind == FILE_GUEST_KERNEL ? "[guest.kernel.kallsyms]" : file->path;
}
