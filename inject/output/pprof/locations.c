#include "inject/output/pprof/locations.h"

#include "base/sort.h"

struct numbered_address {
	uint64_t address;
	size_t number;
};

/* Those of one build. */
struct addresses {
	VEC(struct numbered_address) list;
};

struct locations {
	struct pprof_stream *stream;
	uint32_t *ids, count, mapping_count;
	struct table functions; /* each a Pprof__Function */
	struct table
		strings; /* 1 + the index of a frame's text or of a symbol's name, by address */
	VEC(Pprof__Line) lines;
	VEC(Pprof__Line *) line_list;
};

static int64_t string_of_text(struct locations *locations, const char *text)
{
	int64_t known = (intptr_t)table_get(&locations->strings, (uintptr_t)text);

	if (text && !known) {
		known = 1 + pprof_stream_string(locations->stream, text);
		table_put(&locations->strings, (uintptr_t)text, (void *)known);
	}
	return text ? known - 1 : 0;
}

static int64_t string_of_symbol(struct locations *locations, const struct build *build,
				uint64_t address)
{
	const struct function *function = build_function(build, address);
	int64_t known = (intptr_t)table_get(&locations->strings, (uintptr_t)function);

	if (!known) {
		char *name = function_name(function, build->path);

		known = 1 + pprof_stream_string(locations->stream, name);
		table_put(&locations->strings, (uintptr_t)function, (void *)known);
		free(name);
	}
	return known - 1;
}

static bool is_same_function(const void *left, const void *right)
{
	const Pprof__Function *a = left, *b = right;

	return a->name == b->name && a->path == b->path && a->first_line == b->first_line;
}

/* With two equal names, pprof shortens those of C++ as its user asks. */
static uint32_t id_of_function(struct locations *locations, int64_t name,
			       const struct source_frame *frame)
{
	Pprof__Function like = PPROF__FUNCTION__INIT, *function;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	uint64_t hash;

	like.name = like.system_name = name;
	like.path = string_of_text(locations, frame->path);
	like.first_line = frame->first_line;
	hash = table_hash(0, (int64_t[]){ like.name, like.path, like.first_line },
			  3 * sizeof(int64_t));
	function = table_find(&locations->functions, hash, is_same_function, &like);
	if (function)
		return function->id;
	like.id = (uint32_t)locations->functions.count + 1;
	function = memcpy(xzalloc(sizeof(like)), &like, sizeof(like));
	table_add(&locations->functions, hash, function);
	part.n_functions = 1;
	part.functions = &function;
	pprof_stream_put(locations->stream, &part);
	return function->id;
}

/* Where the debug information names no function, the symbol does. */
static void list_lines(struct locations *locations, const struct build *build, uint64_t address)
{
	static const struct source_frame none;
	const struct source_frame *frames;
	size_t count = build_frames(build, address, &frames);

	locations->lines.count = locations->line_list.count = 0;
	for (size_t i = 0; i < max64(count, 1); i++) {
		const struct source_frame *frame = count ? &frames[i] : &none;
		int64_t name = frame->function ? string_of_text(locations, frame->function)
					       : string_of_symbol(locations, build, address);
		Pprof__Line line = PPROF__LINE__INIT;

		line.function_id = id_of_function(locations, name, frame);
		line.line = frame->line;
		*vec_add(&locations->lines) = line;
	}
	for (size_t i = 0; i < locations->lines.count; i++)
		*vec_add(&locations->line_list) = &locations->lines.items[i];
}

static void put_location(struct locations *locations, const struct build *build,
			 const struct numbered_address *address)
{
	Pprof__Location location = PPROF__LOCATION__INIT, *list = &location;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	list_lines(locations, build, address->address);
	location.id = locations->ids[address->number] = ++locations->count;
	location.mapping_id = locations->mapping_count;
	location.address = address->address;
	location.n_lines = locations->line_list.count;
	location.lines = locations->line_list.items;
	part.n_locations = 1;
	part.locations = &list;
	pprof_stream_put(locations->stream, &part);
}

/*
 * A binary lies where it was linked, so that all its processes share one mapping. That is its
 * segment of code, which pprof needs to disassemble it, unless some addresses lie outside.
 */
static void place_mapping(Pprof__Mapping *mapping, const struct build *build, uint64_t first,
			  uint64_t last)
{
	const struct image *image = build->is_found ? build->code : NULL;

	mapping->start = mapping->file_offset = first;
	mapping->end = max64(last + 1, last);
	for (size_t i = 0; image && image->elf && i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];

		if (first - segment->address < segment->size &&
		    last - segment->address < segment->size) {
			mapping->start = segment->address;
			mapping->end = segment->address + segment->size;
			mapping->file_offset = segment->offset;
		}
	}
}

static void put_build(struct locations *locations, const struct build *build)
{
	struct addresses *addresses = build->state;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *list = &mapping;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	char id[BUILD_ID_TEXT_SIZE];

	vec_sort(&addresses->list, address);
	mapping.id = ++locations->mapping_count;
	place_mapping(&mapping, build, addresses->list.items->address,
		      vec_last(&addresses->list)->address);
	mapping.path = pprof_stream_string(locations->stream, build->path);
	mapping.build_id = pprof_stream_string(locations->stream, build_id_text(&build->id, id));
	mapping.has_functions = true;
	mapping.has_paths = mapping.has_lines = mapping.has_inlined_frames = !!build->source;
	part.n_mappings = 1;
	part.mappings = &list;
	pprof_stream_put(locations->stream, &part);
	for (size_t i = 0; i < addresses->list.count; i++)
		put_location(locations, build, &addresses->list.items[i]);
}

static bool is_program(const struct build *build)
{
	return !build->is_kernel && build->path[0] != '[' && !strstr(base_name(build->path), ".so");
}

/* pprof names a profile after its first mapping. NULL if there is none. */
static const struct build *main_build(const struct builds *builds)
{
	const struct build *best = NULL;

	for (size_t i = 0; i < builds->list.count; i++) {
		const struct build *build = builds->list.items[i];

		if (!best || (is_program(build) == is_program(best) ? build->weight > best->weight
								    : is_program(build)))
			best = build;
	}
	return best;
}

uint32_t *pprof_put_locations(struct pprof_stream *stream, const struct samples *samples,
			      struct builds *builds)
{
	struct locations locations = { .stream = stream,
				       .ids = xcalloc(samples->addresses.count, sizeof(uint32_t)) };
	struct addresses *by_build = xcalloc(builds->list.count, sizeof(*by_build));
	const struct build *first;

	builds_sort(builds);
	for (size_t i = 0; i < builds->list.count; i++)
		builds->list.items[i]->state = &by_build[i];
	for (size_t i = 0; i < samples->addresses.count; i++) {
		const struct code_address *address =
			&SET_ITEMS(struct code_address, samples->addresses)[i];
		struct addresses *addresses = ((const struct build *)address->owner)->state;

		*vec_add(&addresses->list) = (struct numbered_address){ address->address, i };
	}
	first = main_build(builds);
	if (first)
		put_build(&locations, first);
	for (size_t i = 0; i < builds->list.count; i++) {
		if (builds->list.items[i] != first)
			put_build(&locations, builds->list.items[i]);
		vec_free(&by_build[i].list);
	}
	free(by_build);
	table_free(&locations.functions, free);
	table_free(&locations.strings, NULL);
	vec_free(&locations.lines);
	vec_free(&locations.line_list);
	return locations.ids;
}
