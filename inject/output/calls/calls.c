#include "inject/output/calls/calls.h"

#include "base/escape.h"
#include "base/readable.h"
#include "inject/code/demangle.h"

static void print_frame(const void *name, FILE *out)
{
	print_escaped(out, name);
}

/* Folded stacks have no quoting, so names that would print alike must be one label. */
static uint32_t add_label(struct calls *calls, const char *name, const char *file)
{
	char *frame;
	uint32_t label;

	if (calls->format != TI_FORMAT_FOLDED)
		return labels_add(calls->labels, name, file);
	frame = print_to_text(print_frame, name);
	for (char *at = frame; (at = strchr(at, ';'));)
		*at = ':';
	label = labels_add(calls->labels, frame, "");
	free(frame);
	return label;
}

static uint32_t label_function(struct calls *calls, const struct code_file *file,
			       const struct function *function)
{
	const char *path = file_listed_name(file);
	bool is_kernel = file->mode == MODE_KERNEL || file->mode == MODE_GUEST_KERNEL;
	char *name = function->name   ? demangle(function->name)
		     : path[0] == '[' ? xstrdup(path)
				      : xprintf("[%s]", base_name(path));
	char *whole = xprintf("%s%s%s", name,
			      !function->is_stub ? ""
			      : name[0]		 ? "@plt"
						 : "[plt]",
			      is_kernel && calls->format == TI_FORMAT_FOLDED ? "_[k]" : "");
	uint32_t label = add_label(calls, whole, path);

	free(name);
	free(whole);
	return label;
}

void calls_look_up(struct calls *calls, const struct site *site, uint64_t address,
		   struct cached_function *slot)
{
	const struct code_file *file = file_original(site->file);
	struct functions *functions = table_get(&calls->functions, (uintptr_t)file);
	struct function *function;
	uint64_t bias;

	if (!functions)
		table_put(&calls->functions, (uintptr_t)file,
			  functions = functions_read(&calls->sideband->store, file));
	bias = functions->has_run_addresses ? 0 : site->bias;
	function = functions_find(functions, address - bias);
	if (!function->label)
		function->label = label_function(calls, file, function);
	*slot = (struct cached_function){ site->file,
					  address - site->bias,
					  { function->start + bias - site->bias,
					    function->end - function->start, function->label,
					    function->is_stub, function->is_cold } };
}

uint32_t calls_thread_label(struct calls *calls, uint32_t tid, uint64_t time)
{
	const char *name;

	if (calls->format == TI_FORMAT_FUNCTIONS)
		return NO_LABEL;
	name = thread_names_find(&calls->names, tid, time);
	if (!name)
		return LABEL_UNKNOWN;
	if (strcmp(name, calls->last_name) != 0) {
		snprintf(calls->last_name, sizeof(calls->last_name), "%s", name);
		calls->last_name_label = add_label(calls, name, "");
	}
	return calls->last_name_label;
}

uint32_t calls_root(struct calls *calls, uint32_t thread_label)
{
	return calls->format == TI_FORMAT_FOLDED ? tree_child(&calls->tree, TREE_ROOT, thread_label)
						 : TREE_ROOT;
}

void calls_suggest_viewer(const char *path, FILE *out)
{
	print_label(out, "Next");
	fputs("speedscope ", out);
	print_shell_word(out, path);
	fputc('\n', out);
}
