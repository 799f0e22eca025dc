#include "tests/rig/emulate/sideband.h"

#include <string.h>

void run_process_enter(struct scene *scene, const struct run *run, unsigned copy, size_t thread)
{
	scene->now.pid = RUN_FIRST_PID + copy * run->thread_count;
	scene->now.tid = scene->now.pid + thread;
}

static void record_mapping(struct scene *scene, const struct run_mapping *mapping, bool is_new)
{
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){ .start = mapping->start,
					    .size = mapping->size,
					    .offset = mapping->offset,
					    .path = mapping->path });
	if (is_new && *mapping->build_id)
		capture_build_id(scene->capture, mapping->path, mapping->build_id,
				 PERF_RECORD_MISC_USER);
}

void run_process_start(struct scene *scene, const struct run *run, unsigned copy)
{
	const char *name = rig_format("%.15s", basename(run->mappings[0].path));

	run_process_enter(scene, run, copy, 0);
	scene_process(scene, scene->now.pid, name);
	for (size_t i = 0; i < run->mapping_count; i++)
		record_mapping(scene, &run->mappings[i], !copy);
	for (size_t i = 1; i < run->thread_count; i++)
		scene_thread(scene, scene->now.pid + i, name);
}

void run_process_end(struct scene *scene, const struct run *run, unsigned copy)
{
	for (size_t thread = run->thread_count; thread--;) {
		run_process_enter(scene, run, copy, thread);
		capture_exit(scene->capture, scene->now);
	}
}
