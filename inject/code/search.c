#include "inject/code/search.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/dependencies.h"
#include "inject/code/candidate.h"
#include "inject/code/code_dir_search.h"
#include "inject/code/debuginfod.h"
#include "inject/code/perfconfig.h"
#include "inject/code/zip_entry.h"

#define DELETED " (deleted)"

static const char *tilde_hint(const char *path)
{
	return path[0] == '~' ? "; a shell leaves a ~ after = as it is" : "";
}

static int check_named(const char *path)
{
	return path && access(path, R_OK) ? fail_as(FAILURE_SETTINGS, "%s: %s%s", path,
						    strerror(errno), tilde_hint(path))
					  : 0;
}

static void list_caches(struct search *search)
{
	const char *named = search->settings->given->buildid_dir,
		   *home = search->settings->given->home;
	char *first = named ? xstrdup(named)
			    : perfconfig_buildid_dir(search->settings->given->perf_config, home);

	if (named && access(named, R_OK))
		note("--buildid-dir %s: %s%s", named, strerror(errno), tilde_hint(named));
	if (first)
		*vec_add(&search->caches) = first;
	if (search->settings->symfs)
		*vec_add(&search->caches) = xprintf("%s/.debug", search->settings->symfs);
	if (home && !named)
		*vec_add(&search->caches) = xprintf("%s/.debug", home);
}

static void free_caches(struct search *search)
{
	for (size_t i = 0; i < search->caches.count; i++)
		free(search->caches.items[i]);
	vec_free(&search->caches);
}

uint64_t search_caches_state(const struct code_settings *settings)
{
	struct search search = { .settings = settings };
	uint64_t state = 0;

	list_caches(&search);
	for (size_t i = 0; i < search.caches.count; i++)
		state = table_hash(state, search.caches.items[i],
				   strlen(search.caches.items[i]) + 1);
	free_caches(&search);
	return state;
}

static struct build_id id_of_file(const char *path)
{
	struct image *image = image_open(path, IMAGE_MAY_BE_PACKED);
	struct build_id id = image ? image->build_id : (struct build_id){ 0 };

	image_free(image);
	return id;
}

int search_check_settings(const struct code_settings *settings)
{
	for (size_t i = 0; i < settings->code_dirs.count; i++) {
		if (check_named(settings->code_dirs.items[i]))
			return -1;
	}
	if (check_named(settings->symfs) || check_named(settings->given->vmlinux) ||
	    check_named(settings->given->guest_vmlinux))
		return -1;
	return check_named(settings->given->kallsyms);
}

int search_init(struct search *search, const struct code_settings *settings,
		const struct header *header, bool any_machine)
{
	struct utsname host;

	*search = (struct search){
		.settings = settings,
		.release = xstrdup(header_text(header, FEATURE_OS_RELEASE)),
		.is_same_host = uname(&host) == 0 &&
				strcmp(host.nodename, header_text(header, FEATURE_HOSTNAME)) == 0,
		.any_machine = any_machine,
	};
	search->cache = code_cache_hold(settings->shared, &search->number);
	if (search_check_settings(settings))
		return -1;
	list_caches(search);
	if (settings->given->binary) {
		depend_on_file(settings->given->binary);
		search->binary_id = id_of_file(settings->given->binary);
	}
	return 0;
}

void search_free(struct search *search)
{
	free_caches(search);
	code_cache_release(search->cache);
	free(search->release);
}

static char *cache_entry(const char *cache, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];

	build_id_text(id, text);
	return xprintf("%s/.build-id/%.2s/%s", cache, text, text + 2);
}

/* Frees `entry`. Before Linux 4.8 it was the file itself, not a folder. */
static void try_cache_entry(struct search *search, struct code_file *file, char *entry)
{
	char *inside = xprintf("%s/%s", entry, file->kind == FILE_VDSO ? "vdso" : "elf");
	bool is_file = access(inside, F_OK) && errno == ENOTDIR;

	candidate_try(search, file, is_file ? entry : inside);
	free(is_file ? inside : entry);
}

static void try_cache(struct search *search, struct code_file *file, const char *cache)
{
	struct build_id unpadded = build_id_unpadded(&file->id), padded = file->id;

	padded.size = BUILD_ID_MAX;
	try_cache_entry(search, file, cache_entry(cache, &unpadded));
	if (unpadded.size < BUILD_ID_MAX)
		try_cache_entry(search, file, cache_entry(cache, &padded));
}

static void try_caches(struct search *search, struct code_file *file)
{
	struct build_id unpadded = build_id_unpadded(&file->id);

	for (size_t i = 0; i < search->caches.count; i++)
		try_cache(search, file, search->caches.items[i]);
	if (search->settings->given->buildid_dir)
		candidate_blame_absence(
			file, cache_entry(search->settings->given->buildid_dir, &unpadded));
}

/* Where a recorded path is, under --symfs if given. NULL if it would lead out of there. */
static char *rooted(const struct search *search, const char *path, const char *suffix)
{
	const struct code_settings *settings = search->settings;

	if (!settings->symfs)
		return xprintf("%s%s", path, suffix);
	if (settings->symfs_is_flat)
		path = base_name(path);
	if (strncmp(path, "../", 3) == 0 || strstr(path, "/../") || fnmatch("*/..", path, 0) == 0)
		return NULL;
	return xprintf("%s%s%s%s", settings->symfs, path[0] == '/' ? "" : "/", path, suffix);
}

static void try_rooted(struct search *search, struct code_file *file, const char *path,
		       const char *suffix)
{
	candidate_try(search, file, rooted(search, path, suffix));
}

static void try_installed_kernels(struct search *search, struct code_file *file)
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
	if (!file->id.size && !search->settings->symfs)
		return;
	try_rooted(search, file, "vmlinux", "");
	try_rooted(search, file, "/boot/vmlinux", "");
	for (size_t i = 0; search->release[0] && i < ARRAY_SIZE(places); i++) {
		char *stem = xprintf("%s%s", places[i].before, search->release);

		try_rooted(search, file, stem, places[i].after);
		free(stem);
	}
}

uint64_t own_vdso_state(void)
{
	struct utsname host = { 0 };

	uname(&host);
	return table_hash(table_hash(0, host.release, strlen(host.release)), host.version,
			  strlen(host.version));
}

static void try_own_vdso(struct search *search, struct code_file *file)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	enum shortfall why = NOT_FOUND;
	struct image *image;

	if (file->image || !file->id.size || !header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return;
	image = image_from_copy((const uint8_t *)header,
				header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
	if (candidate_is_acceptable(search, file, image, &why))
		file->image = image;
	else
		image_free(image);
	if (why == OTHER_BUILD_ID)
		depend_on(ASK_OWN_VDSO, file->id.bytes, file->id.size, own_vdso_state());
}

static void try_file_path(struct search *search, struct code_file *file, const char *path)
{
	static const char *const packed[] = { ".xz", ".zst", ".gz" };
	const char *entry;
	char *archive = zip_split_path(path, &entry), *place = rooted(search, path, "");

	try_rooted(search, file, path, "");
	for (size_t i = 0; file->kind == FILE_MODULE && i < ARRAY_SIZE(packed); i++)
		try_rooted(search, file, path, packed[i]);
	if (archive && search->settings->symfs_is_flat)
		try_rooted(search, file, archive, entry);
	if (place && search->settings->symfs)
		candidate_blame_absence(file, xstrdup(place));
	free(place);
	free(archive);
}

static void try_recorded_path(struct search *search, struct code_file *file, const char *path)
{
	if (file->kind == FILE_KERNEL) {
		try_installed_kernels(search, file);
	} else if (file->kind == FILE_VDSO) {
		if (search->settings->symfs)
			try_file_path(search, file, path);
		try_own_vdso(search, file);
	} else if (file->kind != FILE_GUEST_KERNEL) {
		try_file_path(search, file, path);
	}
}

static void try_named_kernel(struct search *search, struct code_file *file)
{
	const struct code_settings *settings = search->settings;
	const char *named = file->kind == FILE_KERNEL ? settings->given->vmlinux
						      : settings->given->guest_vmlinux;

	if (!named)
		return;
	candidate_try(search, file, xstrdup(named));
	file->refutes_named_kernel = !file->image;
	if (file->shortfall == NOT_ELF)
		note("%s is not an ELF file; give the kernel's vmlinux, not an Image or vmlinuz",
		     named);
}

static void try_named_binary(struct search *search, struct code_file *file, const char *path)
{
	const char *named = search->settings->given->binary;
	bool has_its_id = file->id.size && build_id_equal(&file->id, &search->binary_id);

	if (!named || file->image ||
	    (!has_its_id &&
	     !is_name_of(named, file_is_kernel(file) ? file_listed_name(file) : path)))
		return;
	candidate_try(search, file, xstrdup(named));
	file->is_named_binary = file->image;
	if (file->image && !file->id.size)
		file->assumption = "it has no recorded build ID, and --binary has its name";
}

static void try_by_id(struct search *search, struct code_file *file, const char *path)
{
	struct build_id id = build_id_unpadded(&file->id);

	try_caches(search, file);
	try_recorded_path(search, file, path);
	search_code_dirs(search, file, path);
	/* The store comes after the files that could improve it. */
	if (search->settings->given->save_code)
		try_cache(search, file, search->settings->given->save_code);
	if (!file->image && search->settings->given->debuginfod)
		candidate_try(search, file, debuginfod_fetch(&id, DEBUGINFOD_CODE));
}

/* The older form of a mapping has no inode. */
static bool is_mapped_file(const struct search *search, const struct code_file *file)
{
	struct stat status;

	if (!file->mapped_inode || !file->image->path)
		return search->is_same_host;
	return stat(file->image->path, &status) == 0 && status.st_ino == file->mapped_inode;
}

static void try_own_file(struct search *search, struct code_file *file, const char *path)
{
	if (file->image)
		return;
	try_recorded_path(search, file, path);
	file->may_be_unrelated =
		file->image && file->kind != FILE_JITDUMP && !is_mapped_file(search, file);
}

/* Nothing vouches for the file, so what the user supplied beats what this machine has. */
static void try_without_id(struct search *search, struct code_file *file, const char *path,
			   bool was_deleted)
{
	if (search->settings->symfs)
		try_recorded_path(search, file, path);
	search_code_dirs(search, file, path);
	if (!search->settings->symfs && !was_deleted && file->shortfall != SEVERAL_FOUND)
		try_own_file(search, file, path);
	if (was_deleted && file->image)
		file->assumption =
			"it was deleted while it ran, and another file may have taken its name";
	else if (was_deleted && file->shortfall == NOT_FOUND)
		file->shortfall = WAS_DELETED;
}

static void try_everywhere(struct search *search, struct code_file *file, const char *path)
{
	bool was_deleted = fnmatch("*" DELETED, path, 0) == 0;
	char *name = xstrdup(path);

	/* A copy may also have the very name that was recorded. */
	if (was_deleted) {
		try_rooted(search, file, path, "");
		name[strlen(name) - strlen(DELETED)] = '\0';
	}
	if (file->kind == FILE_KERNEL && search->settings->given->ignore_vmlinux) {
		file->shortfall = VMLINUX_IGNORED;
	} else if (!file->image) {
		try_named_binary(search, file, name);
		if (file_is_kernel(file))
			try_named_kernel(search, file);
		if (file->id.size)
			try_by_id(search, file, name);
		else
			try_without_id(search, file, name, was_deleted);
	}
	free(name);
}

/* With a recorded build ID, a whole copy is preferred wherever it lies. */
void search_for(struct search *search, struct code_file *file, const char *path)
{
	try_everywhere(search, file, path);
	if (!file->image && file->shortfall == CUT_SHORT) {
		file->is_cut = true;
		file->shortfall = NOT_FOUND;
		try_everywhere(search, file, path);
	}
	file->is_cut = file->image && image_completeness(file->image) == IS_CUT;
}

/* With a recording from another machine, this one's /tmp has the map of an unrelated process. */
struct image *search_for_perf_map(struct search *search, const char *path)
{
	struct code_file *file = xzalloc(sizeof(*file));
	struct image *map;

	*file = (struct code_file){ .kind = FILE_PERF_MAP, .path = xstrdup(path) };
	if (search->settings->symfs)
		try_rooted(search, file, path, "");
	search_code_dirs(search, file, path);
	if (file->shortfall == SEVERAL_FOUND)
		note("different files below --code-dir are called %s, so none is used",
		     base_name(path));
	else if (search->is_same_host)
		candidate_try(search, file, xstrdup(path));
	map = file->image;
	file->image = NULL;
	file_free(file);
	return map;
}
