#include "inject/output/builds.h"

#include "base/escape.h"
#include "base/readable.h"
#include "inject/code/kernel.h"

enum {
	LISTED_BUILDS = 3
};

static int compare(const struct build *a, const struct build *b)
{
	int order = strcmp(a->path, b->path);

	if (order || (order = memcmp(a->id.bytes, b->id.bytes, BUILD_ID_MAX)))
		return order;
	if (a->loaded_at != b->loaded_at)
		return a->loaded_at < b->loaded_at ? -1 : 1;
	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	return a->is_found != b->is_found ? a->is_found - b->is_found
					  : a->is_refuted - b->is_refuted;
}

static bool is_same(const void *build, const void *wanted)
{
	return compare(build, wanted) == 0;
}

static void take_code(struct build *build, const struct code_store *store,
		      const struct code_file *file)
{
	const struct image *code = file->image;

	if (!code && file->mode == MODE_KERNEL)
		code = kernel_kcore(store, file);
	if (!code || build->is_refuted)
		return;
	build->code = image_hold((struct image *)code);
	build->code_bias = file->text_address;
}

static void read_build(struct build *build, struct code_store *store, const struct code_file *file,
		       bool needs_lines)
{
	build->is_kernel = file->mode == MODE_KERNEL || file->mode == MODE_GUEST_KERNEL;
	build->functions = functions_read_from(
		store, file, build->is_refuted ? SYMBOLS_NOT_IN_FILE : SYMBOLS_ANYWHERE);
	build->function_bias = build->functions->has_run_addresses ? fixed_bias_of(file) : 0;
	if (needs_lines && file->image && !build->is_refuted)
		build->source = source_map_new(&store->search, file);
	take_code(build, store, file);
}

struct build *builds_add(struct builds *builds, struct code_store *store,
			 const struct code_file *ran)
{
	const struct code_file *file = file_original(ran);
	struct build like = { .path = (char *)file_listed_name(file),
			      .id = build_id_unpadded(&file->id),
			      .pid = file->pid,
			      .is_found = file->image,
			      .is_refuted = !builds->is_early && file_is_refuted(file),
			      .loaded_at =
				      file->image && file->kind != FILE_BPF ? 0 : file->start };
	uint64_t hash =
		table_hash(table_hash(like.loaded_at + like.pid, like.path, strlen(like.path)),
			   like.id.bytes, BUILD_ID_MAX);
	struct build *build = table_find(&builds->by_identity, hash, is_same, &like);

	if (build)
		return build;
	build = *vec_add(&builds->list) = xzalloc(sizeof(*build));
	*build = like;
	build->path = xstrdup(like.path);
	table_add(&builds->by_identity, hash, build);
	read_build(build, store, file, builds->needs_lines);
	return build;
}

/* A plain dump of memory has no segments, and its addresses are offsets. */
const uint8_t *build_code(const struct build *build, uint64_t address, size_t size)
{
	const struct image *code = build->code;

	if (!code || code->segments.count)
		return code ? image_bytes_at(code, address + build->code_bias, size) : NULL;
	return address < code->size && size <= code->size - address
		       ? image_read(code, address, size)
		       : NULL;
}

static int by_identity(const void *left, const void *right)
{
	return compare(*(struct build *const *)left, *(struct build *const *)right);
}

void builds_sort(struct builds *builds)
{
	if (builds->list.count)
		qsort(builds->list.items, builds->list.count, sizeof(struct build *), by_identity);
}

static void free_build(void *value)
{
	struct build *build = value;

	functions_free(build->functions);
	source_map_free(build->source);
	image_free(build->code);
	free(build->path);
	free(build);
}

void builds_free(struct builds *builds)
{
	table_free(&builds->by_identity, free_build);
	vec_free(&builds->list);
}

static int by_weight(const void *left, const void *right)
{
	const struct build *a = *(struct build *const *)left, *b = *(struct build *const *)right;

	return a->weight == b->weight ? compare(a, b) : a->weight > b->weight ? -1 : 1;
}

/* The heaviest first. The list ends with NULL, and is to be freed. */
static struct build **without_lines(const struct builds *builds)
{
	struct build **list = xcalloc(builds->list.count + 1, sizeof(*list));
	size_t count = 0;

	for (size_t i = 0; i < builds->list.count; i++) {
		if (builds->list.items[i]->weight && !builds->list.items[i]->source)
			list[count++] = builds->list.items[i];
	}
	qsort(list, count, sizeof(*list), by_weight);
	return list;
}

void builds_print_text(const struct builds *builds, FILE *out)
{
	struct build **list = without_lines(builds);
	uint64_t all = 0, lacking = 0;
	char percent[PERCENT_TEXT_SIZE];
	bool has_kernel = false;
	size_t count = 0;

	for (size_t i = 0; i < builds->list.count; i++)
		all += builds->list.items[i]->weight;
	for (; list[count]; count++) {
		lacking += list[count]->weight;
		has_kernel |= list[count]->is_kernel && list[count]->path[0] == '[';
	}
	if (count) {
		print_label(out, "No lines");
		fprintf(out, "for %s, in ", percent_text(lacking, all, percent));
		for (size_t i = 0; i < min64(count, LISTED_BUILDS); i++) {
			fputs(i ? ", " : "", out);
			print_escaped(out, list[i]->path);
		}
		if (count > LISTED_BUILDS)
			fprintf(out, " and %zu more", count - LISTED_BUILDS);
		fputc('\n', out);
		print_label(out, "");
		fprintf(out,
			"build with -g, or supply debug files by %s--code-dir, --symfs or DEBUGINFOD_URLS\n",
			has_kernel ? "-k, " : "");
	}
	free(list);
}

void builds_print_json(const struct builds *builds, struct json *json)
{
	struct build **list = without_lines(builds);
	char id[BUILD_ID_TEXT_SIZE];

	json_begin(json, "without_lines", '[');
	for (struct build **build = list; *build; build++) {
		json_begin(json, NULL, '{');
		json_string(json, "path", (*build)->path);
		json_string(json, "build_id",
			    (*build)->id.size ? build_id_text(&(*build)->id, id) : NULL);
		json_end(json, '}');
	}
	json_end(json, ']');
	free(list);
}
