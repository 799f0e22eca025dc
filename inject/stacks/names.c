#include "inject/stacks/names.h"

#include <stdio.h>

struct names *names_new(struct sideband *sideband, struct labels *labels)
{
	struct names *names = xzalloc(sizeof(*names));

	names->sideband = sideband;
	names->labels = labels;
	pthread_mutex_init(&names->lock, NULL);
	return names;
}

static void free_file(void *value)
{
	struct named_file *file = value;

	if (file->judged && file->judged != file)
		free_file(file->judged);
	if (file->functions)
		functions_free(file->functions);
	free(file->labels);
	free(file->clues);
	free(file);
}

void names_free(struct names *names)
{
	if (!names)
		return;
	table_free(&names->files, free_file);
	thread_names_free(&names->threads);
	pthread_mutex_destroy(&names->lock);
	free(names);
}

static struct named_file *new_file(const struct names *names, const struct code_file *file,
				   enum symbol_sources sources)
{
	struct named_file *named = xzalloc(sizeof(*named));

	named->names = names;
	named->file = file;
	named->sources = sources;
	named->reading = named->preparing = ONCE_INIT;
	return named;
}

struct named_file *names_find_file(struct names *names, const struct code_file *file)
{
	const struct code_file *original = file_original(file);
	struct named_file *named;

	pthread_mutex_lock(&names->lock);
	named = table_get(&names->files, (uintptr_t)original);
	if (!named) {
		named = new_file(names, original,
				 names->labels ? SYMBOLS_ANYWHERE : SYMBOLS_IN_FILE);
		table_put(&names->files, (uintptr_t)original, named);
	}
	pthread_mutex_unlock(&names->lock);
	return named;
}

struct named_file *names_of_file(struct names *names, const struct code_file *file)
{
	struct named_file *named = names_find_file(names, file);

	if (!named->judged)
		named->judged = file_is_refuted(named->file)
					? new_file(names, named->file, SYMBOLS_NOT_IN_FILE)
					: named;
	return named->judged;
}

void named_file_read(struct named_file *file)
{
	if (!once_begin(&file->reading))
		return;
	file->functions =
		functions_read_from(&file->names->sideband->store, file->file, file->sources);
	if (file->names->labels)
		file->labels = xcalloc(file->functions->list.count, sizeof(*file->labels));
	once_end(&file->reading);
}

struct function *named_file_function(struct named_file *file, const struct site *site,
				     uint64_t address, uint64_t *start)
{
	struct function *function;
	uint64_t bias;

	named_file_read(file);
	bias = file->functions->has_run_addresses ? 0 : site->bias;
	function = functions_find(file->functions, address - bias);
	*start = function->start + bias;
	return function;
}

static uint32_t label_function(const struct named_file *file, const struct function *function)
{
	char *name = function_name(function, file_listed_name(file->file));
	uint32_t label = file->names->add_label(file->names->labels, name, file->file);

	free(name);
	return label;
}

void named_file_look_up(struct named_file *file, const struct site *site, uint64_t address,
			struct cached_function *slot)
{
	uint64_t start;
	struct function *function = named_file_function(file, site, address, &start);
	_Atomic uint32_t *known = &file->labels[function - file->functions->list.items];
	uint32_t label = atomic_load_explicit(known, memory_order_relaxed);

	/* Two threads may do this at once, and get the same label. */
	if (!label) {
		label = label_function(file, function);
		atomic_store_explicit(known, label, memory_order_relaxed);
	}
	*slot = (struct cached_function){ site->file,
					  address - site->bias,
					  { start - site->bias, function->end - function->start,
					    label, function->role } };
}

uint32_t names_of_thread(struct names *names, uint32_t tid, uint64_t time)
{
	const char *name = thread_names_find(&names->threads, tid, time);

	if (!name)
		return LABEL_UNKNOWN;
	if (strcmp(name, names->last_name) != 0) {
		snprintf(names->last_name, sizeof(names->last_name), "%s", name);
		names->last_label = names->add_label(names->labels, name, NULL);
	}
	return names->last_label;
}
