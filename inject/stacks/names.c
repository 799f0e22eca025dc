#include "inject/stacks/names.h"

#include <stdio.h>

struct named_file {
	const struct names *names;
	const struct code_file *file;
	struct functions *functions;
};

static void free_file(void *file)
{
	functions_free(((struct named_file *)file)->functions);
	free(file);
}

void names_free(struct names *names)
{
	table_free(&names->files, free_file);
	thread_names_free(&names->threads);
}

const struct named_file *names_of_file(struct names *names, const struct code_file *file)
{
	const struct code_file *original = file_original(file);
	struct named_file *named =
		table_get_or_add(&names->files, (uintptr_t)original, sizeof(*named));

	if (!named->functions)
		*named = (struct named_file){ names, original,
					      functions_read(&names->sideband->store, original) };
	return named;
}

static uint32_t label_function(const struct named_file *file, const struct function *function)
{
	char *name = function_name(function, file_listed_name(file->file));
	uint32_t label = file->names->add_label(file->names->labels, name, file->file);

	free(name);
	return label;
}

void named_file_look_up(const struct named_file *file, const struct site *site, uint64_t address,
			struct cached_function *slot)
{
	uint64_t bias = file->functions->has_run_addresses ? 0 : site->bias;
	struct function *function = functions_find(file->functions, address - bias);
	uint32_t label = __atomic_load_n(&function->label, __ATOMIC_RELAXED);

	/* Two threads may do this at once, and get the same label. */
	if (!label) {
		label = label_function(file, function);
		__atomic_store_n(&function->label, label, __ATOMIC_RELAXED);
	}
	*slot = (struct cached_function){ site->file,
					  address - site->bias,
					  { function->start + bias - site->bias,
					    function->end - function->start, label,
					    function->is_stub, function->is_cold } };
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
