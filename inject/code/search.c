#include "inject/code/search.h"

#include <errno.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "inject/cli/escape.h"
#include "inject/code/debuginfod.h"

static bool is_acceptable(const struct search *search, const struct code_file *file,
			  const struct image *image, enum shortfall *why)
{
	bool is_arm = image->machine == EM_AARCH64 || image->machine == EM_ARM;

	if (image->elf && !is_arm && !search->any_machine)
		*why = OTHER_MACHINE;
	else if (file->id.size && !build_id_equal(&file->id, &image->build_id))
		*why = OTHER_BUILD_ID;
	else if (image->lacks_code)
		*why = ONLY_DEBUG_INFO;
	else
		return true;
	return false;
}

static void report(const struct code_file *file, const char *path, enum shortfall why)
{
	struct code_file outcome = { .shortfall = why };

	fputs("traceinject: ", stderr);
	print_escaped(stderr, file->path);
	fputs(": trying ", stderr);
	print_escaped(stderr, path);
	fprintf(stderr, ": %s\n", file->image ? "found" : file_shortfall(&outcome));
}

/* Frees `path`, which may be NULL. Does nothing once the file has its image. */
static void try_path(const struct search *search, struct code_file *file, char *path)
{
	enum shortfall why = NOT_FOUND;
	struct image *image;

	if (file->image || !path) {
		free(path);
		return;
	}
	image = image_open(path, file->kind == FILE_MODULE);
	if (!image && errno != ENOENT && errno != ENOTDIR)
		why = errno == EINVAL ? NOT_A_REGULAR_FILE : NOT_READABLE;
	if (image && is_acceptable(search, file, image, &why))
		file->image = image;
	else
		image_free(image);
	if (why > file->shortfall)
		file->shortfall = why;
	if (search->options->verbose)
		report(file, path, why);
	free(path);
}

static void try_cache_entry(const struct search *search, struct code_file *file, const char *cache,
			    const struct build_id *id)
{
	const char *leaf = file->kind == FILE_VDSO ? "vdso" : "elf";
	enum shortfall before;
	char text[BUILD_ID_TEXT_SIZE];

	build_id_text(id, text);
	try_path(search, file, xprintf("%s/.build-id/%.2s/%s/%s", cache, text, text + 2, leaf));
	/* Before Linux 4.8 the entry was the file itself. That it is a directory is no news. */
	before = file->shortfall;
	try_path(search, file, xprintf("%s/.build-id/%.2s/%s", cache, text, text + 2));
	if (file->shortfall == NOT_A_REGULAR_FILE)
		file->shortfall = before;
}

/* Frees `cache`. */
static void try_cache(const struct search *search, struct code_file *file, char *cache)
{
	struct build_id unpadded = build_id_unpadded(&file->id), padded = file->id;

	padded.size = BUILD_ID_MAX;
	try_cache_entry(search, file, cache, &unpadded);
	if (unpadded.size < BUILD_ID_MAX)
		try_cache_entry(search, file, cache, &padded);
	free(cache);
}

static void try_caches(const struct search *search, struct code_file *file)
{
	const struct code_options *options = search->options;
	const char *home = getenv("HOME");

	if (!file->id.size)
		return;
	if (options->buildid_dir)
		try_cache(search, file, xstrdup(options->buildid_dir));
	if (options->symfs)
		try_cache(search, file, xprintf("%s/.debug", options->symfs));
	if (home && !options->buildid_dir)
		try_cache(search, file, xprintf("%s/.debug", home));
}

static void try_rooted(const struct search *search, struct code_file *file, const char *path,
		       const char *suffix)
{
	const char *root = search->options->symfs;

	try_path(search, file,
		 xprintf("%s%s%s%s", root ? root : "", root && path[0] != '/' ? "/" : "", path,
			 suffix));
}

static void try_installed_kernels(const struct search *search, struct code_file *file)
{
	static const struct {
		const char *before, *after;
	} places[] = {
		{ "/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
	};

	/* Without a build ID, this host's own kernel could pass for the recorded one. */
	if (!file->id.size && !search->options->symfs)
		return;
	try_rooted(search, file, "vmlinux", "");
	try_rooted(search, file, "/boot/vmlinux", "");
	for (size_t i = 0; search->release[0] && i < ARRAY_SIZE(places); i++) {
		char *stem = xprintf("%s%s", places[i].before, search->release);

		try_rooted(search, file, stem, places[i].after);
		free(stem);
	}
}

static void try_own_vdso(const struct search *search, struct code_file *file)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	enum shortfall ignored;
	struct image *image;

	if (file->image || !file->id.size || !header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return;
	image = image_from_copy((const uint8_t *)header,
				header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
	if (is_acceptable(search, file, image, &ignored))
		file->image = image;
	else
		image_free(image);
}

static void try_by_name(const struct search *search, struct code_file *file)
{
	static const char *const packed[] = { ".xz", ".zst", ".gz" };

	if (file->kind == FILE_KERNEL) {
		try_installed_kernels(search, file);
	} else if (file->kind == FILE_VDSO) {
		if (search->options->symfs)
			try_rooted(search, file, search->path, "");
		try_own_vdso(search, file);
	} else if (file->kind != FILE_GUEST_KERNEL) {
		try_rooted(search, file, search->path, "");
		for (size_t i = 0; file->kind == FILE_MODULE && i < ARRAY_SIZE(packed); i++)
			try_rooted(search, file, search->path, packed[i]);
	}
}

void search_for(const struct search *search, struct code_file *file)
{
	const struct code_options *options = search->options;
	const char *named = file->kind == FILE_KERNEL	      ? options->vmlinux
			    : file->kind == FILE_GUEST_KERNEL ? options->guest_vmlinux
							      : NULL;

	if (file->kind == FILE_KERNEL && options->ignore_vmlinux)
		return;
	if (named)
		try_path(search, file, xstrdup(named));
	try_caches(search, file);
	try_by_name(search, file);
	if (!file->image) {
		struct build_id id = build_id_unpadded(&file->id);

		try_path(search, file, debuginfod_fetch(&id));
	}
}
