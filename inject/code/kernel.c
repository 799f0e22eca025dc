#include "inject/code/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dependencies.h"
#include "base/io.h"
#include "inject/code/cached_kcore.h"
#include "inject/code/module.h"
#include "inject/code/patch_sites.h"

/* What a kernel shares with its modules. Each part is made when it is first needed. */
struct kernel_data {
	struct once kcore_search, symbol_reading, trampoline_search;
	struct cached_kcore kcore;
	struct symbols symbols; /* of its vmlinux */
	struct trampoline trampoline;
};

struct kernel_data *kernel_data_new(void)
{
	struct kernel_data *data = xzalloc(sizeof(*data));

	data->kcore_search = data->symbol_reading = data->trampoline_search = ONCE_INIT;
	return data;
}

void kernel_data_free(struct kernel_data *data)
{
	if (!data)
		return;
	cached_kcore_free(&data->kcore);
	symbols_free(&data->symbols);
	free(data);
}

static void open_kcore(struct code_store *store, const char *directory)
{
	char *kcore = xprintf("%s/kcore", directory), *kallsyms = xprintf("%s/kallsyms", directory);

	depend_on_file(kcore);
	depend_on_file(kallsyms);
	store->kcore = image_open(kcore, IMAGE_PLAIN);
	if (!store->kcore)
		note("%s: %s", kcore, strerror(errno));
	if (!store->has_kallsyms)
		store->has_kallsyms = symbols_add_kallsyms(&store->own_kallsyms,
							   open_regular(kallsyms), kallsyms);
	free(kcore);
	free(kallsyms);
}

/* As perf does. The running kernel's pair is left alone: it may not be the one that was traced. */
static void open_kcore_beside(struct code_store *store, const char *kallsyms)
{
	char *directory = folder_of(kallsyms);
	char *kcore = xprintf("%s/kcore", directory);

	if (strcmp(directory, "/proc") != 0) {
		depend_on_file(kcore);
		if (access(kcore, F_OK) == 0)
			open_kcore(store, directory);
	}
	free(kcore);
	free(directory);
}

/* It may be a pipe, as from <(ssh target cat /proc/kallsyms). */
static int read_named_kallsyms(struct code_store *store, const char *path)
{
	struct shared_code *shared = store->settings->shared;
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
		return fail_as(FAILURE_SETTINGS, "%s: not a regular file or a pipe", path);
	if (once_begin(&shared->kallsyms_reading)) {
		shared->kallsyms_state = file_state(path);
		if (!symbols_add_kallsyms(&shared->kallsyms, open(path, O_RDONLY | O_CLOEXEC),
					  path))
			shared->kallsyms_error = errno;
		once_end(&shared->kallsyms_reading);
	}
	if (shared->kallsyms_error)
		return fail_as(FAILURE_SETTINGS, "%s: %s", path, strerror(shared->kallsyms_error));
	depend_on(ASK_FILE, path, strlen(path) + 1, shared->kallsyms_state);
	store->kallsyms = &shared->kallsyms;
	store->has_kallsyms = true;
	return 0;
}

int kernel_read_symbols(struct code_store *store, const char *kcore_directory)
{
	const char *named = store->settings->given->kallsyms;

	if (named && read_named_kallsyms(store, named))
		return -1;
	if (kcore_directory)
		open_kcore(store, kcore_directory);
	else if (named)
		open_kcore_beside(store, named);
	return 0;
}

/* The symbol whose address is a kernel's `reference`. */
static const char *reference_symbol(const struct code_file *kernel)
{
	const char *suffix = strchr(kernel->path, ']');

	return suffix && suffix[1] ? suffix + 1 : "_text";
}

/* With KASLR the kernel runs at an offset, which one symbol known on both sides gives away. */
static uint64_t find_slide(const struct code_store *store, const struct code_file *file)
{
	const char *name = reference_symbol(file);
	const struct kernel_layout *layout = &file->image->layout;
	uint64_t ran_at = file->reference, linked_at;

	if (!ran_at && file->kind == FILE_KERNEL && !symbols_find(store->kallsyms, name))
		name = "_stext";
	if (!ran_at && file->kind == FILE_KERNEL)
		ran_at = symbols_find(store->kallsyms, name);
	if (!ran_at)
		return 0;
	linked_at = strcmp(name, "_text") == 0	  ? layout->text
		    : strcmp(name, "_stext") == 0 ? layout->stext
						  : 0;
	if (linked_at || image_find_symbol(file->image, name, &linked_at))
		return ran_at - linked_at;
	note("the vmlinux has no symbol %s, so it is taken to have run where it was linked", name);
	return 0;
}

void kernel_place(const struct code_store *store, struct code_file *file)
{
	pthread_mutex_lock(&file->image->lock);
	patch_sites_find_in_vmlinux(file->image);
	file->slide = find_slide(store, file);
	pthread_mutex_unlock(&file->image->lock);
}

static const struct code_file *kernel_of(const struct code_file *file)
{
	return file->kind == FILE_KERNEL ? file : file->kernel;
}

void kernel_look_in_cache(struct code_store *store, struct code_file *file)
{
	const struct code_file *kernel = kernel_of(file);
	struct kernel_data *data;

	if (!kernel || store->kcore || file->mode != MODE_KERNEL)
		return;
	data = kernel->kernel_data;
	if (once_begin(&data->kcore_search)) {
		struct build_id id = code_store_recorded_id(store, kernel);

		cached_kcore_find(&data->kcore, &store->search, &id, reference_symbol(kernel),
				  kernel->reference);
		once_end(&data->kcore_search);
	}
	file->is_in_cached_kcore = file->kind == FILE_MODULE
					   ? cached_kcore_has_module(&data->kcore, file)
					   : data->kcore.image != NULL;
}

const struct image *kernel_kcore(const struct code_store *store, const struct code_file *file)
{
	if (file->is_in_cached_kcore)
		return kernel_of(file)->kernel_data->kcore.image;
	return file->mode == MODE_KERNEL ? store->kcore : NULL;
}

const struct symbols *code_store_kallsyms(const struct code_store *store,
					  const struct code_file *file)
{
	return file->is_in_cached_kcore && !store->has_kallsyms
		       ? &kernel_of(file)->kernel_data->kcore.kallsyms
		       : store->kallsyms;
}

/* `kernel` may be NULL. */
static const struct symbols *kernel_symbols(struct code_store *store, struct code_file *kernel)
{
	if (store->has_kallsyms || !kernel)
		return store->kallsyms;
	if (once_begin(&kernel->kernel_data->symbol_reading)) {
		code_store_find(store, kernel);
		if (kernel->image) {
			pthread_mutex_lock(&kernel->image->lock);
			symbols_add_image(&kernel->kernel_data->symbols, kernel->image,
					  kernel->slide);
			pthread_mutex_unlock(&kernel->image->lock);
		}
		once_end(&kernel->kernel_data->symbol_reading);
	}
	return &kernel->kernel_data->symbols;
}

void kernel_link_module(struct code_store *store, struct code_file *file)
{
	const struct image *kcore = kernel_kcore(store, file);
	struct image *object = file->image;
	struct module_load place = { .start = file->start,
				     .end = file->end,
				     .kernel = kernel_symbols(store, file->kernel),
				     .release = store->search.release,
				     .is_in_kcore = kcore && image_locate(kcore, file->start, 4),
				     .may_estimate = code_store_may_assume(store) && !kcore };
	GElf_Shdr text;
	size_t index;

	file->image = module_link(object, &place);
	if (image_section(object, ".text", &text, &index))
		file->text_address = file->image->section_addresses[index];
	if (place.has_estimated)
		file->assumption =
			"its code follows its .plt, whose size is estimated; a copy of /proc/kallsyms would place it";
}

/* Where a loaded kernel had those things as it ran. */
static struct kernel_layout running_layout(const struct code_store *store,
					   const struct code_file *kernel)
{
	struct kernel_layout layout = { 0 };

	if (kernel->image)
		layout = kernel_layout_moved(&kernel->image->layout, kernel->slide);
	else if (kernel->kind == FILE_KERNEL)
		layout = code_store_kallsyms(store, kernel)->layout;
	return layout;
}

const struct trampoline *kernel_trampoline(const struct code_store *store,
					   const struct code_file *kernel)
{
	const struct image *kcore = kernel_kcore(store, kernel);
	struct kernel_data *data = kernel->kernel_data;

	if (once_begin(&data->trampoline_search)) {
		if (kernel->image) {
			data->trampoline = trampoline_find(kernel->image, &kernel->image->layout);
			data->trampoline.address += kernel->slide;
		} else if (kcore) {
			data->trampoline =
				trampoline_find(kcore, &code_store_kallsyms(store, kernel)->layout);
		}
		once_end(&data->trampoline_search);
	}
	return &data->trampoline;
}

const struct patches *kernel_live_patches(struct code_store *store, struct code_file *file)
{
	const struct image *kcore = kernel_kcore(store, file);
	struct code_file *kernel = file_is_kernel(file) ? file : file->kernel;
	struct live_code code = { .image = kcore ? kcore : file->image,
				  .end = UINT64_MAX,
				  .file = file->image,
				  .slide = file->slide };
	/* From where the code ran to where the image has it. */
	uint64_t shift = kcore ? 0 : file->slide;
	struct kernel_layout layout = { 0 };

	if (!once_begin(&file->live_search))
		return &file->live_patches;
	if (kernel) {
		code_store_find(store, kernel);
		layout = running_layout(store, kernel);
		layout = kernel_layout_moved(&layout, -shift);
	}
	if (kcore && file->end) {
		code.start = file->start;
		code.end = file->end;
	}
	if (file == kernel && !file->image) {
		code.jump_table = layout.jump_table;
		code.jump_table_end = layout.jump_table_end;
	}
	code.ftrace_caller = layout.ftrace_caller;
	code.ftrace_call = layout.ftrace_call;
	patch_sites_find_live(&file->live_patches, &code);
	once_end(&file->live_search);
	return &file->live_patches;
}
