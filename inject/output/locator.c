#include "inject/output/locator.h"

struct ti_locator *locator_new(struct sideband *sideband)
{
	struct ti_locator *locator = xzalloc(sizeof(*locator));

	locator->sites.sideband = sideband;
	locator->builds = (struct builds){ .needs_lines = true, .is_early = true };
	return locator;
}

void locator_free(struct ti_locator *locator)
{
	for (size_t i = 0; i < locator->builds.list.count; i++)
		free(locator->builds.list.items[i]->state);
	builds_free(&locator->builds);
	table_free(&locator->by_file, NULL);
	table_free(&locator->names, free);
	free(locator);
}

static const struct build *build_of(struct ti_locator *locator, const struct code_file *file)
{
	struct build *build = table_get(&locator->by_file, (uintptr_t)file);
	char id[BUILD_ID_TEXT_SIZE];

	if (build)
		return build;
	build = builds_add(&locator->builds, &locator->sites.sideband->store, file);
	table_put(&locator->by_file, (uintptr_t)file, build);
	if (!build->state && build->id.size)
		build->state = xstrdup(build_id_text(&build->id, id));
	return build;
}

static const char *name_at(struct ti_locator *locator, const struct build *build, uint64_t address)
{
	const struct function *function = build_function(build, address);
	char *name = table_get(&locator->names, (uintptr_t)function);

	if (function->name && !name)
		table_put(&locator->names, (uintptr_t)function,
			  name = function_name(function, build->path));
	return name;
}

/* False for data in a program or library, whose place in the file the site does not tell. */
static bool find_segment(struct ti_location *location, const struct build *build)
{
	const struct image *image = build->is_found ? build->code : NULL;

	for (size_t i = 0; image && i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];
		uint64_t start = segment->address - build->code_bias;

		if (segment->is_executable && location->address - start < segment->size) {
			location->code_start = start;
			location->code_end = start + segment->size;
			return true;
		}
	}
	return !image || !image->elf || build->is_kernel;
}

const struct ti_location *locator_find(struct ti_locator *locator, uint64_t address)
{
	const struct found_code *code =
		site_cache_find(&locator->sites, &locator->when, &locator->place, address);
	struct ti_location *location = &locator->answer;
	const struct source_frame *frames;
	const struct build *build;
	size_t count;

	if (!address || code->file->kind >= FILE_UNMAPPED)
		return NULL;
	build = build_of(locator, code->file);
	*location = (struct ti_location){ .file = build->path,
					  .build_id = build->state,
					  .address = address - code->bias };
	if (!find_segment(location, build))
		return NULL;
	location->function = name_at(locator, build, location->address);
	count = build_frames(build, location->address, &frames);
	if (count) {
		location->inlined = count > 1 ? frames->function : NULL;
		location->source = frames->path;
		location->line = frames->line;
	}
	return location;
}
