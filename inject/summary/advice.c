#include "inject/summary/advice.h"

static const char *unused_places(const struct code_file *file, const struct code_settings *code)
{
	static const char *const places[2][2][2] = {
		{ { NULL, "--buildid-dir DIR" },
		  { "--symfs DIR", "--symfs DIR or --buildid-dir DIR" } },
		{ { "--code-dir DIR", "--code-dir DIR or --buildid-dir DIR" },
		  { "--code-dir DIR or --symfs DIR",
		    "--code-dir DIR, --symfs DIR or --buildid-dir DIR" } },
	};

	return places[!code->code_dirs.count][!code->symfs]
		     [file->id.size && !code->given->buildid_dir];
}

const char *advice_option(const struct code_file *file, const struct code_settings *code)
{
	if (file->shortfall >= SEVERAL_BUILD_IDS)
		return NULL;
	switch (file->kind) {
	case FILE_KERNEL:
		return code->given->vmlinux || file->image || file->is_in_cached_kcore
			       ? NULL
			       : "-k vmlinux";
	case FILE_GUEST_KERNEL:
		return code->given->guest_vmlinux ? NULL : "--guestvmlinux FILE";
	case FILE_MODULE:
		if (file->image)
			return code->given->kallsyms ? NULL : "--kallsyms FILE";
		return unused_places(file, code);
	case FILE_JITDUMP:
		return file->image ? NULL : unused_places(file, code);
	case FILE_PLAIN:
	case FILE_VDSO:
		return file->image && file->mapped_id.size ? NULL : unused_places(file, code);
	default:
		return NULL;
	}
}

const char *advice_remedy(const struct code_file *file, const struct code_settings *code)
{
	if (file->shortfall == SEVERAL_BUILD_IDS || file->shortfall == SEVERAL_FOUND)
		return "`perf record --buildid-mmap` tells the files apart";
	if (file->kind == FILE_ANONYMOUS)
		return "for JIT code, have the runtime write a jitdump while it is recorded";
	if (file->kind == FILE_BPF)
		return "perf saves it when root records to a file, without --no-bpf-event";
	if (file->mode == MODE_KERNEL && file->shortfall != VMLINUX_IGNORED &&
	    !advice_option(file, code))
		return "`perf record --kcore` saves the kernel's code as it ran";
	return NULL;
}

/* `text` may be NULL. */
static void append(char **sentence, const char *before, const char *text)
{
	char *longer;

	if (!text)
		return;
	longer = xprintf("%s%s%s", *sentence, before, text);
	free(*sentence);
	*sentence = longer;
}

char *advice_text(const struct code_file *file, const struct code_settings *code)
{
	char *sentence = xstrdup(file_shortfall(file));

	for (size_t i = 0; !file->image && i < file->tried.count; i++)
		append(&sentence, i ? ", " : "; tried ", file->tried.items[i]);
	append(&sentence, "; supply it with ", advice_option(file, code));
	append(&sentence, "; ", advice_remedy(file, code));
	return sentence;
}
