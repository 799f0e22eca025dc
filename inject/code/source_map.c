/*
 * libdw's own search for an address walks the whole unit each time, and needs .debug_aranges, which
 * clang and Go do not write. So each unit is walked once, when it is first needed.
 */
#include "inject/code/source_map.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "base/dependencies.h"
#include "base/search.h"
#include "base/sort.h"
#include "inject/code/demangle.h"
#include "inject/code/dwarf_file.h"

enum {
	MAX_NESTING = 1024,
	MAX_REFERENCES = 16, /* from an entry to the one with its name */
};

#define NONE SIZE_MAX

/* Addresses of a unit or of a function. They may nest. */
struct code_span {
	uint64_t start, end;
	size_t owner;
	size_t outer; /* the span that holds its start, or NONE */
};

struct spans {
	VEC(struct code_span) list;
};

/* A function, or one place where it was inlined. */
struct instance {
	Dwarf_Die entry;
	size_t caller; /* or NONE */
	bool is_described;
	const char *name, *call_path;
	uint32_t first_line, call_line;
};

struct unit {
	Dwarf_Die entry;
	bool is_read;
	const char *folder;
	Dwarf_Files *files;
	VEC(struct instance) instances;
	struct spans spans;
};

struct source_map {
	struct dwarf_file *file;
	uint64_t bias; /* of the addresses in the DWARF */
	bool is_open;
	VEC(struct unit) units;
	struct spans spans;
	struct table names, paths; /* by libdw's string */
	VEC(struct source_frame) frames;
};

struct source_map *source_map_new(struct search *search, const struct code_file *file)
{
	struct dwarf_file *dwarf = dwarf_file_find(search, file);
	struct source_map *map;

	if (!dwarf)
		return NULL;
	map = xzalloc(sizeof(*map));
	map->file = dwarf;
	map->bias = file->text_address;
	return map;
}

struct source_map *source_map_of(struct image *image)
{
	struct source_map *map = xzalloc(sizeof(*map));

	map->file = dwarf_file_of(image);
	return map;
}

void source_map_free(struct source_map *map)
{
	if (!map)
		return;
	for (size_t i = 0; i < map->units.count; i++) {
		vec_free(&map->units.items[i].instances);
		vec_free(&map->units.items[i].spans.list);
	}
	vec_free(&map->units);
	vec_free(&map->spans.list);
	vec_free(&map->frames);
	table_free(&map->names, free);
	table_free(&map->paths, free);
	dwarf_file_free(map->file);
	free(map);
}

/* A linker leaves the code that it has dropped at address 0 or 1. */
static void add_span(struct spans *spans, uint64_t start, uint64_t end, size_t owner)
{
	if (start > 1 && start < end)
		*vec_add(&spans->list) = (struct code_span){ start, end, owner, NONE };
}

/* Returns whether the entry has any. */
static bool add_spans_of(struct spans *spans, Dwarf_Die *entry, size_t owner)
{
	size_t count = spans->list.count;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
		add_span(spans, start, end, owner);
	return spans->list.count > count;
}

/* From that span outwards, the first that holds the address. */
static size_t span_around(const struct spans *spans, size_t index, uint64_t address)
{
	while (index != NONE && address >= spans->list.items[index].end)
		index = spans->list.items[index].outer;
	return index;
}

/* Of spans with one start, an inner one was added later. */
static void nest(struct spans *spans)
{
	vec_sort(&spans->list, start);
	for (size_t i = 1; i < spans->list.count; i++)
		spans->list.items[i].outer = span_around(spans, i - 1, spans->list.items[i].start);
}

/* The owner of the innermost span that holds the address, or NONE. */
static size_t owner_at(const struct spans *spans, uint64_t address)
{
	size_t next, index;

	PARTITION(next, spans->list.count, spans->list.items[next].start <= address);
	index = span_around(spans, next - 1, address);
	return index == NONE ? NONE : spans->list.items[index].owner;
}

/* The table of addresses spares a look at each unit's abbreviations. It may lack some units. */
static void add_listed_spans(struct source_map *map, Dwarf *dwarf, struct table *unlisted)
{
	struct table listed = { 0 };
	Dwarf_Aranges *ranges;
	size_t count;

	if (dwarf_getaranges(dwarf, &ranges, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word size;
		Dwarf_Off offset;
		struct unit *unit;

		if (dwarf_getarangeinfo(dwarf_onearange(ranges, i), &start, &size, &offset) ||
		    !(unit = table_get(unlisted, offset)))
			continue;
		add_span(&map->spans, start, start + size, (size_t)(unit - map->units.items));
		table_put(&listed, offset, unit);
	}
	table_for_each(slot, &listed)
		table_remove(unlisted, slot->key);
	table_free(&listed, NULL);
}

static void list_units(struct source_map *map)
{
	Dwarf *dwarf = dwarf_file_open(map->file);
	struct table unlisted = { 0 };
	Dwarf_Die entry;
	uint8_t type;

	map->is_open = true;
	if (!dwarf)
		return;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, &type, &entry, NULL) == 0;) {
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			*vec_add(&map->units) = (struct unit){ .entry = entry };
	}
	for (size_t i = 0; i < map->units.count; i++)
		table_put(&unlisted, dwarf_dieoffset(&map->units.items[i].entry),
			  &map->units.items[i]);
	add_listed_spans(map, dwarf, &unlisted);
	for (size_t i = 0; i < map->units.count; i++) {
		if (table_get(&unlisted, dwarf_dieoffset(&map->units.items[i].entry)))
			add_spans_of(&map->spans, &map->units.items[i].entry, i);
	}
	table_free(&unlisted, NULL);
	nest(&map->spans);
}

/* C has no functions in its types, which are most of a kernel's DWARF. */
static bool may_hold_code(int tag, bool is_c)
{
	if (tag == DW_TAG_structure_type || tag == DW_TAG_union_type)
		return !is_c;
	return tag != DW_TAG_enumeration_type && tag != DW_TAG_subroutine_type &&
	       tag != DW_TAG_array_type;
}

static void add_instances(struct unit *unit, Dwarf_Die *parent, size_t caller, bool is_c,
			  unsigned depth)
{
	Dwarf_Die entry;

	if (depth > MAX_NESTING || dwarf_child(parent, &entry))
		return;
	do {
		int tag = dwarf_tag(&entry);
		size_t inner = caller;

		if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
		    add_spans_of(&unit->spans, &entry, unit->instances.count)) {
			inner = unit->instances.count;
			*vec_add(&unit->instances) = (struct instance){
				.entry = entry, .caller = tag == DW_TAG_subprogram ? NONE : caller
			};
		}
		if (may_hold_code(tag, is_c))
			add_instances(unit, &entry, inner, is_c, depth + 1);
	} while (dwarf_siblingof(&entry, &entry) == 0);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) ? 0 : (uint32_t)number;
}

/* A name that the compiler was given may be relative to the folder in which it ran. */
static char *path_in(const char *folder, const char *name)
{
	if (!folder || !folder[0] || name[0] == '/' ||
	    (starts_with(name, folder) && name[strlen(folder)] == '/'))
		return xstrdup(name);
	return xprintf("%s/%s", folder, name);
}

/* With split DWARF the entries are in a file that libdw opens, and a FIFO would stop it. */
static bool find_split_unit(struct unit *unit, Dwarf_Die *split)
{
	const char *name = text_of(&unit->entry, DW_AT_dwo_name);
	struct stat status;
	bool is_there;
	char *path;

	if (!name && !(name = text_of(&unit->entry, DW_AT_GNU_dwo_name)))
		return false;
	path = path_in(unit->folder, name);
	depend_on_file(path);
	is_there = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		   dwarf_cu_info(unit->entry.cu, NULL, NULL, NULL, split, NULL, NULL, NULL) == 0 &&
		   split->cu;
	if (!is_there)
		note("some .dwo files of split DWARF are not where they were built, or do not match, so "
		     "their code has lines but may lack its inlined functions");
	free(path);
	return is_there;
}

static void read_unit(struct source_map *map, struct unit *unit)
{
	Dwarf_Die split, *root;
	int language;

	unit->is_read = true;
	dwarf_file_need_unit(map->file, &unit->entry);
	dwarf_file_need_lines(map->file, &unit->entry);
	unit->folder = text_of(&unit->entry, DW_AT_comp_dir);
	if (dwarf_getsrcfiles(&unit->entry, &unit->files, NULL))
		unit->files = NULL;
	root = find_split_unit(unit, &split) ? &split : &unit->entry;
	language = dwarf_srclang(root);
	add_instances(unit, root, NONE,
		      language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11,
		      0);
	nest(&unit->spans);
}

/* `name` may be NULL. */
static const char *path_of(struct source_map *map, const struct unit *unit, const char *name)
{
	char *path = table_get(&map->paths, (uintptr_t)name);

	if (name && !path)
		table_put(&map->paths, (uintptr_t)name, path = path_in(unit->folder, name));
	return path;
}

/* Likewise. */
static const char *demangled(struct source_map *map, const char *name)
{
	char *plain = table_get(&map->names, (uintptr_t)name);

	if (name && !plain)
		table_put(&map->names, (uintptr_t)name, plain = demangle(name));
	return plain;
}

/* dwarf_attr_integrate() does this too, but would go into units that have not been read. */
static bool go_to_origin(struct source_map *map, Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;

	if ((!dwarf_attr(entry, DW_AT_abstract_origin, &attribute) &&
	     !dwarf_attr(entry, DW_AT_specification, &attribute)) ||
	    !dwarf_formref_die(&attribute, entry))
		return false;
	dwarf_file_need_unit(map->file, entry);
	return true;
}

static void describe(struct source_map *map, const struct unit *unit, struct instance *instance)
{
	const char *name = NULL, *linkage = NULL;
	Dwarf_Die entry = instance->entry;
	unsigned steps = 0;

	instance->is_described = true;
	instance->call_line = number_of(&entry, DW_AT_call_line);
	if (instance->caller != NONE && unit->files)
		instance->call_path = path_of(
			map, unit,
			dwarf_filesrc(unit->files, number_of(&entry, DW_AT_call_file), NULL, NULL));
	do {
		name = name ? name : text_of(&entry, DW_AT_name);
		linkage = linkage ? linkage : text_of(&entry, DW_AT_linkage_name);
		linkage = linkage ? linkage : text_of(&entry, DW_AT_MIPS_linkage_name);
		if (!instance->first_line)
			instance->first_line = number_of(&entry, DW_AT_decl_line);
	} while (++steps < MAX_REFERENCES && go_to_origin(map, &entry));
	instance->name = demangled(map, linkage ? linkage : name);
}

static void list_frames(struct source_map *map, struct unit *unit, uint64_t address)
{
	Dwarf_Line *line = unit->files ? dwarf_getsrc_die(&unit->entry, address) : NULL;
	struct source_frame frame = { 0 };
	size_t index = owner_at(&unit->spans, address);
	int number;

	if (line && dwarf_lineno(line, &number) == 0) {
		frame.path = path_of(map, unit, dwarf_linesrc(line, NULL, NULL));
		frame.line = (uint32_t)number;
	}
	if (index == NONE && frame.path)
		*vec_add(&map->frames) = frame;
	while (index != NONE) {
		struct instance *instance = &unit->instances.items[index];

		if (!instance->is_described)
			describe(map, unit, instance);
		frame.function = instance->name;
		frame.first_line = instance->first_line;
		*vec_add(&map->frames) = frame;
		frame = (struct source_frame){ .path = instance->call_path,
					       .line = instance->call_line };
		index = instance->caller;
	}
}

size_t source_map_find(struct source_map *map, uint64_t address, const struct source_frame **frames)
{
	size_t index;

	if (!map->is_open)
		list_units(map);
	map->frames.count = 0;
	index = owner_at(&map->spans, address + map->bias);
	if (index != NONE) {
		struct unit *unit = &map->units.items[index];

		if (!unit->is_read)
			read_unit(map, unit);
		list_frames(map, unit, address + map->bias);
	}
	*frames = map->frames.items;
	return map->frames.count;
}
