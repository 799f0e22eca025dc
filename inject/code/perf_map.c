#include "inject/code/perf_map.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/sort.h"

struct entry {
	uint64_t start, end;
	const char *name;
};

struct entries {
	VEC(struct entry) list;
};

struct code_file *anonymous_file_of(struct code_store *store, struct code_file *common,
				    uint32_t pid)
{
	struct code_file *file;

	pthread_mutex_lock(&store->lock);
	file = table_get(&common->by_process, pid);
	if (!file) {
		file = *vec_add(&store->files) = xzalloc(sizeof(*file));
		*file = (struct code_file){ .kind = FILE_ANONYMOUS,
					    .mode = common->mode,
					    .path = xstrdup(common->path),
					    .pid = pid };
		table_put(&common->by_process, pid, file);
	}
	pthread_mutex_unlock(&store->lock);
	return file;
}

void anonymous_files_add_up(struct code_store *store)
{
	for (size_t i = 0; i < store->files.count; i++) {
		struct code_file *common = store->files.items[i];

		table_for_each(slot, &common->by_process) {
			struct code_file *file = slot->value;

			common->gaps += file->gaps;
			common->missing_bytes += file->missing_bytes;
			file->gaps = file->missing_bytes = 0;
		}
	}
}

/* In a container, the runtime puts its own idea of its ID into the names of both its files. */
static uint32_t pid_of(const struct code_file *file)
{
	if (file->kind != FILE_JITDUMP)
		return file->pid;
	return (uint32_t)strtoul(base_name(file->path) + strlen("jit-"), NULL, 10);
}

struct image *perf_map_find(struct search *search, const struct code_file *file)
{
	struct image *map;
	char *path;

	if (!pid_of(file))
		return NULL;
	path = xprintf("/tmp/perf-%" PRIu32 ".map", pid_of(file));
	map = search_for_perf_map(search, path);
	free(path);
	return map;
}

/* Returns what follows the number and its blanks, or NULL. */
static char *take_hex(char *at, uint64_t *value)
{
	char *end;

	if (!at || !isxdigit((unsigned char)*at))
		return NULL;
	*value = strtoull(at, &end, 16);
	return *end == ' ' || *end == '\t' ? end + strspn(end, " \t") : NULL;
}

/* A line is a start, a size and a name. One without its end is still being written. */
static void add_lines(struct entries *entries, char *text, size_t size)
{
	for (char *line = text, *end; (end = memchr(line, '\n', size - (size_t)(line - text)));
	     line = end + 1) {
		uint64_t start = 0, length = 0;
		const char *name;

		end[end > line && end[-1] == '\r' ? -1 : 0] = '\0';
		name = take_hex(take_hex(line, &start), &length);
		if (name && name[0] && start + length > start)
			*vec_add(&entries->list) = (struct entry){ start, start + length, name };
	}
}

/* The map has no times, so it cannot tell which of two functions at one address ran. */
static bool add_unambiguous(struct functions *functions, const struct entry *list, size_t count)
{
	bool has_all = true;

	for (size_t first = 0, next; first < count; first = next) {
		uint64_t end = list[first].end;
		bool is_sure = true;

		for (next = first + 1; next < count && list[next].start < end; next++) {
			is_sure = is_sure && strcmp(list[next].name, list[first].name) == 0;
			end = max64(end, list[next].end);
		}
		if (is_sure)
			functions_add(functions, list[first].name, list[first].start, end);
		has_all &= is_sure;
	}
	return has_all;
}

void perf_map_add_functions(struct functions *functions, struct search *search,
			    const struct code_file *file)
{
	struct image *map = perf_map_find(search, file);
	struct entries entries = { 0 };

	if (!map) {
		if (file->pid && starts_with(file->path, "//anon"))
			note("JIT code has no names; have the runtime write /tmp/perf-PID.map, and "
			     "supply that with --code-dir");
		return;
	}
	add_lines(&entries, (char *)map->bytes, map->size);
	vec_sort(&entries.list, start);
	if (!add_unambiguous(functions, entries.list.items, entries.list.count))
		note("%s gives some addresses to several functions; those stay unnamed", map->path);
	vec_free(&entries.list);
	image_free(map);
}
