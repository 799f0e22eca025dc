#include "inject/code/function_list.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/bytes.h"
#include "base/search.h"
#include "base/sort.h"
#include "base/text.h"
#include "inject/code/demangle.h"

enum {
	MIN_TEXT_BLOCK = 256,
	MAX_TEXT_DOUBLINGS = 10,
};

struct functions *functions_new(void)
{
	struct functions *functions = xzalloc(sizeof(*functions));

	functions->users = 1;
	return functions;
}

void functions_free(void *value)
{
	struct functions *functions = value;

	if (--functions->users)
		return;
	for (size_t i = 0; i < functions->texts.count; i++)
		free(functions->texts.items[i]);
	vec_free(&functions->texts);
	vec_free(&functions->list);
	free(functions);
}

const char *functions_keep_name(struct functions *functions, const char *name, size_t length)
{
	char *copy;

	if (length >= functions->free_size) {
		functions->free_size = length + (MIN_TEXT_BLOCK << min64(functions->texts.count,
									 MAX_TEXT_DOUBLINGS));
		functions->free_text = xrealloc(NULL, functions->free_size);
		*vec_add(&functions->texts) = functions->free_text;
	}
	copy = memcpy(functions->free_text, name, length);
	copy[length] = '\0';
	functions->free_text += length + 1;
	functions->free_size -= length + 1;
	return copy;
}

static struct function *add(struct functions *functions, const char *name, size_t length,
			    uint64_t start, uint64_t end)
{
	struct function *function = vec_add(&functions->list);

	*function = (struct function){ .start = start,
				       .end = end,
				       .name = functions_keep_name(functions, name, length),
				       .rank = end ? 0 : RANK_WITHOUT_SIZE };
	return function;
}

struct function *functions_add(struct functions *functions, const char *name, uint64_t start,
			       uint64_t end)
{
	return add(functions, name, strlen(name), start, end);
}

static bool ends_with_number(const char *text)
{
	return !text[strspn(text, ".0123456789")];
}

/* Where the name's suffix begins, if that marks a part of a function; else NULL. */
static const char *part_suffix(const char *name)
{
	static const char *const suffixes[] = { ".cold", ".warm", ".__part." };

	for (const char *dot = name; name[0] && (dot = strchr(dot + 1, '.'));) {
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			if (strncmp(dot, suffixes[i], strlen(suffixes[i])) == 0 &&
			    ends_with_number(dot + strlen(suffixes[i])))
				return dot;
		}
	}
	return NULL;
}

/* Those of GNU ld, lld, mold and Go's linker. */
static bool is_glue(const char *name)
{
	/* Looking for a piece first saves much time. */
	static const struct {
		const char *piece, *pattern;
	} kinds[] = {
		{ "_veneer", "__*_veneer" },	    { "_veneer", "__erratum_*_veneer_*" },
		{ "843419", "e843419@*" },	    { "843419", "__CortexA53843419_*" },
		{ "Thunk_", "__AArch64*Thunk_*" },  { "$thunk", "*$thunk*" },
		{ "-tramp", "*[+-]*-tramp[0-9]*" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strstr(name, kinds[i].piece) && fnmatch(kinds[i].pattern, name, 0) == 0)
			return true;
	}
	return false;
}

struct function *functions_add_symbol(struct functions *functions, const char *name, uint64_t start,
				      uint64_t end)
{
	size_t length = strcspn(name, ".@$-");
	const char *part = NULL;
	struct function *function;
	bool is_plain = !name[length];

	if (!is_plain) {
		part = part_suffix(name);
		/* What follows an @ is a version. */
		length = part ? (size_t)(part - name) : 1 + strcspn(name + 1, "@");
	}
	function = add(functions, name, length, start, end);
	if (part)
		function->role = FUNCTION_PART;
	else if ((!is_plain || starts_with(name, "__")) && is_glue(name))
		function->role = FUNCTION_GLUE;
	return function;
}

/* Of two at one address. For ELF symbols this is the one that perf shows. */
static bool is_better(const struct function *a, const struct function *b, bool prefers_short)
{
	size_t own = strspn(a->name, "_"), other = strspn(b->name, "_");

	if ((a->role == FUNCTION_STUB) != (b->role == FUNCTION_STUB))
		return a->role == FUNCTION_STUB;
	if (!a->name[0] != !b->name[0])
		return a->name[0];
	if (a->rank != b->rank)
		return a->rank < b->rank;
	if (own != other)
		return own < other;
	own = strlen(a->name);
	other = strlen(b->name);
	return prefers_short ? own < other : own > other;
}

/* A label within a function that has a size is none, nor is a further entry of the unwind table. */
static bool lies_within(const struct function *function, const struct function *last)
{
	return (!function->end || (!function->name[0] && function->role != FUNCTION_STUB)) &&
	       function->start < last->end;
}

static void fill_up_to(struct functions *functions, uint64_t address)
{
	struct function *last = functions->list.count ? vec_last(&functions->list) : NULL;
	uint64_t end = 0;

	if (last)
		end = last->end = last->end > last->start ? min64(last->end, address) : address;
	if (end < address)
		*vec_add(&functions->list) = (struct function){ .start = end, .end = address };
}

void functions_complete(struct functions *functions)
{
	struct function *found;
	size_t count = functions->list.count;

	vec_sort(&functions->list, start);
	found = functions->list.items;
	functions->list.items = NULL;
	functions->list.count = functions->list.capacity = 0;
	vec_reserve(&functions->list, 2 * count + 1);
	for (size_t i = 0; i < count;) {
		const struct function *best = &found[i];

		while (++i < count && found[i].start == best->start) {
			if (is_better(&found[i], best, functions->lacks_bindings))
				best = &found[i];
		}
		if (functions->list.count && lies_within(best, vec_last(&functions->list)))
			continue;
		fill_up_to(functions, best->start);
		*vec_add(&functions->list) = *best;
	}
	fill_up_to(functions, UINT64_MAX);
	free(found);
}

struct function *functions_find(const struct functions *functions, uint64_t address)
{
	size_t next;

	PARTITION(next, functions->list.count, functions->list.items[next].start <= address);
	return &functions->list.items[next - 1];
}

char *function_name(const struct function *function, const char *path)
{
	bool is_stub = function->role == FUNCTION_STUB;
	char *name, *whole;

	if (!function->name)
		return path[0] == '[' ? xstrdup(path) : xprintf("[%s]", base_name(path));
	if (!function->name[0])
		return is_stub ? xstrdup("[plt]")
			       : xprintf("%s+0x%" PRIx64, base_name(path), function->start);
	name = demangle(function->name);
	whole = xprintf("%s%s", name, is_stub ? "@plt" : function->is_resolver ? "@resolver" : "");
	free(name);
	return whole;
}
