#include "inject/code/search.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/dependencies.h"
#include "base/protect.h"
#include "base/scope.h"
#include "inject/code/debuginfod.h"
#include "inject/code/go_program.h"
#include "inject/code/jitdump.h"
#include "inject/code/perfconfig.h"
#include "inject/code/zip_entry.h"

#define DELETED " (deleted)"

enum {
	MAX_TRIED = 8
};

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

static bool is_acceptable(const struct search *search, const struct code_file *file,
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

/* Keeps the paths that failed for the most telling reason. */
static void blame(struct code_file *file, const char *path, enum shortfall why)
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

/* For the place where an option led. Frees `path`. */
static void blame_absence(struct code_file *file, char *path)
{
	if (!file->image)
		blame(file, path, NOT_FOUND);
	free(path);
}

static enum image_form form_of(const struct code_file *file)
{
	if (file->kind == FILE_JITDUMP)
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
		blame(file, path, why);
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

static struct image *open_acceptable(struct search *search, struct code_file *file,
				     const char *path)
{
	struct image *image = form_of(file) == IMAGE_PLAIN ? code_cache_open(search->cache, path)
							   : image_open(path, form_of(file));
	enum shortfall why = NOT_FOUND;

	if (!image) {
		blame_error(search, file, path, errno);
		return NULL;
	}
	if (!is_acceptable(search, file, image, &why)) {
		image_free(image);
		image = NULL;
		blame(file, path, why);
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

/* Frees `path`, which may be NULL. Does nothing once the file has its image. */
static void try_path(struct search *search, struct code_file *file, char *path)
{
	if (!file->image && path) {
		depend_on_path(path);
		file->image = open_acceptable(search, file, path);
	}
	free(path);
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

	try_path(search, file, is_file ? entry : inside);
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
		blame_absence(file, cache_entry(search->settings->given->buildid_dir, &unpadded));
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
	try_path(search, file, rooted(search, path, suffix));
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
	if (is_acceptable(search, file, image, &why))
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
		blame_absence(file, xstrdup(place));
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
	return image->elf || file->kind == FILE_JITDUMP || fnmatch("*.apk", file->path, 0) == 0;
}

static void consider(struct search *search, struct code_file *file, struct choice *best,
		     struct choice candidate)
{
	candidate.state = file_state(candidate.source);
	if (candidate.shared >= best->shared)
		candidate.image = open_acceptable(search, file, candidate.path);
	if (candidate.image && !may_be_code(file, candidate.image)) {
		blame(file, candidate.path, NOT_ELF);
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
	    form_of(file) == IMAGE_PLAIN) {
		for (const struct indexed_file *found = code_dirs_build(dirs, first, &file->id);
		     found; found = found->same_build)
			consider_file(search, file, &best, found, path, entry);
		limit = best.image ? 0 : MAX_TRIED;
	}
	for (const struct indexed_file *found = first; found && limit--; found = found->same_name)
		consider_file(search, file, &best, found, path, entry);
	depend_on_choice(search, file, path, &best);
	if (best.rival) {
		blame(file, best.path, SEVERAL_FOUND);
		blame(file, best.rival, SEVERAL_FOUND);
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
		try_path(search, file, xstrdup(found->path));
		if (file->image)
			file->code_dir_path = xstrdup(found->path);
	}
}

/* By name first even with a build ID, which then only checks the file: that opens far fewer. */
static void try_code_dirs(struct search *search, struct code_file *file, const char *path)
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
		blame_absence(file, xprintf("%s/**/%s", search->settings->code_dirs.items[i],
					    base_name(name)));
	free(archive);
}

static void try_named_kernel(struct search *search, struct code_file *file)
{
	const struct code_settings *settings = search->settings;
	const char *named = file->kind == FILE_KERNEL ? settings->given->vmlinux
						      : settings->given->guest_vmlinux;

	if (!named)
		return;
	try_path(search, file, xstrdup(named));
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
	try_path(search, file, xstrdup(named));
	file->is_named_binary = file->image;
	if (file->image && !file->id.size)
		file->assumption = "it has no recorded build ID, and --binary has its name";
}

static void try_by_id(struct search *search, struct code_file *file, const char *path)
{
	struct build_id id = build_id_unpadded(&file->id);

	try_caches(search, file);
	try_recorded_path(search, file, path);
	try_code_dirs(search, file, path);
	/* The store comes after the files that could improve it. */
	if (search->settings->given->save_code)
		try_cache(search, file, search->settings->given->save_code);
	if (!file->image && search->settings->given->debuginfod)
		try_path(search, file, debuginfod_fetch(&id, DEBUGINFOD_CODE));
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
	try_code_dirs(search, file, path);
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
