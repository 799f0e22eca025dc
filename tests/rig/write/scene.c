#include "tests/rig/write/scene.h"

#include <stdlib.h>

/* An AUX buffer: a CPU's, or a thread's. */
struct scene_buffer {
	int32_t tid;
	int32_t cpu;
	uint64_t drained;
	struct blob pending;
};

static struct scene_options with_implications(struct scene_options options)
{
	if (!options.path)
		options.path = "perf.data";
	if (!options.cpus)
		options.cpus = 1;
	if (!options.clock.multiplier)
		options.clock.multiplier = 1;
	options.timestamps |= options.virtual_time;
	options.record_times |= options.per_cpu || options.timestamps;
	return options;
}

static uint64_t bits_if(bool condition, uint64_t bits)
{
	return condition ? bits : 0;
}

static uint64_t unit_config(const struct scene_options *options)
{
	if (options->unit == UNIT_ETMV3)
		return bits_if(options->timestamps, 1 << 28) |
		       bits_if(options->context_ids, 3 << 14);
	return bits_if(options->branch_broadcast, TRCCONFIGR_BRANCH_BROADCAST) |
	       bits_if(options->cycle_threshold, TRCCONFIGR_CYCLE_COUNTS) |
	       bits_if(options->context_ids, TRCCONFIGR_CONTEXT_ID) |
	       bits_if(options->vmids, TRCCONFIGR_VMID | TRCCONFIGR_VMID_IS_CONTEXT_ID) |
	       bits_if(options->timestamps, TRCCONFIGR_TIMESTAMPS) |
	       bits_if(options->return_stack, TRCCONFIGR_RETURN_STACK);
}

static uint64_t event_config(const struct scene_options *options)
{
	return bits_if(options->branch_broadcast, 1 << 8) |
	       bits_if(options->cycle_threshold, 1 << 12) | bits_if(options->context_ids, 1 << 14) |
	       bits_if(options->vmids, 1 << 15) | bits_if(options->timestamps, 1 << 28) |
	       bits_if(options->return_stack, 1 << 29);
}

static void add_event(struct scene *scene, struct rig_event event, uint64_t first_id)
{
	const struct scene_options *options = &scene->options;
	uint64_t *ids = rig_alloc(options->cpus * sizeof(*ids));

	for (unsigned cpu = 0; cpu < options->cpus; cpu++)
		ids[cpu] = first_id + cpu;
	event.ids = ids;
	event.id_count = options->per_cpu ? options->cpus : 1;
	event.attr.size = options->attr_size;
	event.attr.sample_period = 1;
	event.attr.sample_type =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER |
		bits_if(options->record_times, PERF_SAMPLE_TIME) |
		bits_if(options->record_times || options->metadata == METADATA_V2, PERF_SAMPLE_CPU);
	event.attr.read_format = PERF_FORMAT_ID;
	event.attr.sample_id_all = 1;
	event.attr.use_clockid = options->other_clock;
	event.attr.exclude_kernel = !options->kernel;
	event.attr.exclude_hv = !options->kernel;
	capture_add_event(scene->capture, &event);
	free(ids);
}

static void add_events(struct scene *scene)
{
	struct rig_event trace = {
		.name = scene->options.kernel ? "cs_etm//" : "cs_etm//u",
		.attr = { .type = CS_ETM_PMU_TYPE, .config = event_config(&scene->options) },
	};
	struct rig_event dummy = {
		.name = "dummy:u",
		.attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY },
	};

	dummy.attr.mmap = dummy.attr.mmap2 = dummy.attr.task = 1;
	dummy.attr.comm = dummy.attr.comm_exec = 1;
	add_event(scene, trace, 100);
	add_event(scene, dummy, 100 + scene->options.cpus);
}

static void name_the_pmu(struct capture *capture)
{
	struct blob mappings = { 0 };

	blob_u32(&mappings, 1);
	blob_u32(&mappings, CS_ETM_PMU_TYPE);
	blob_u32(&mappings, 64);
	blob_string(&mappings, "cs_etm", 64);
	capture_feature(capture, RIG_FEATURE_PMU_MAPPINGS, mappings.data, mappings.size);
	blob_free(&mappings);
}

struct scene *scene_new(struct scene_options options)
{
	struct scene *scene = rig_alloc(sizeof(*scene));

	options = with_implications(options);
	scene->options = options;
	scene->now = (struct stamp){ .time = 1, .event = SCENE_DUMMY_EVENT };
	scene->capture = capture_create(options.path, options.pipe ? CAPTURE_PIPE : CAPTURE_FILE);
	scene->units = rig_alloc(options.cpus * sizeof(*scene->units));
	scene->writers = rig_alloc(options.cpus * sizeof(*scene->writers));
	for (unsigned cpu = 0; cpu < options.cpus; cpu++) {
		scene->units[cpu] = trace_unit_default(options.unit, cpu);
		scene->units[cpu].config = unit_config(&options);
		scene->units[cpu].ts_source = options.virtual_time ? 1 : -1;
		scene->writers[cpu].cycle_threshold = options.cycle_threshold;
		if (options.per_cpu)
			*RIG_APPEND(scene->buffers, scene->buffer_count) =
				(struct scene_buffer){ .tid = -1, .cpu = cpu };
	}
	add_events(scene);
	capture_machine(scene->capture, options.cpus);
	name_the_pmu(scene->capture);
	return scene;
}

static void announce_trace_ids(struct scene *scene)
{
	for (unsigned cpu = 0; cpu < scene->options.cpus; cpu++) {
		struct stamp stamp = { .time = 1, .cpu = cpu, .event = SCENE_TRACE_EVENT };

		/* TRBE is a sink for each CPU; otherwise CPUs share one until the IDs run out. */
		capture_trace_id(scene->capture, stamp, scene->units[cpu].trace_id,
				 1 + (scene->options.raw ? cpu : cpu / 48));
	}
}

void scene_time_conv(struct scene *scene)
{
	struct rig_clock clock = scene->options.clock;

	if (scene->options.other_clock)
		clock.zero /= 2;
	if (!scene->options.no_time_conv)
		capture_time_conv(scene->capture, clock);
}

struct capture *scene_capture(struct scene *scene)
{
	static const unsigned versions[] = {
		[METADATA_V0] = 0, [METADATA_V1] = 1, [METADATA_V2] = 2
	};
	const struct scene_options *options = &scene->options;

	if (scene->started)
		return scene->capture;
	scene->started = true;
	scene_time_conv(scene);
	capture_cs_etm_info(scene->capture, versions[options->metadata], options->snapshot,
			    scene->units, options->cpus);
	if (options->metadata == METADATA_V2 && !options->no_trace_ids)
		announce_trace_ids(scene);
	return scene->capture;
}

static unsigned current_cpu(const struct scene *scene)
{
	if ((unsigned)scene->now.cpu >= scene->options.cpus)
		rig_fail("the scene has no CPU %d", scene->now.cpu);
	return scene->now.cpu;
}

struct etm_writer *scene_etm(struct scene *scene)
{
	return &scene->writers[current_cpu(scene)];
}

void scene_process(struct scene *scene, int pid, const char *name)
{
	scene->now.pid = pid;
	scene->now.tid = pid;
	capture_exec(scene_capture(scene), scene->now, name);
}

void scene_thread(struct scene *scene, int tid, const char *name)
{
	struct stamp child = scene->now;

	child.tid = tid;
	capture_fork(scene_capture(scene), child, scene->now.pid, scene->now.tid);
	capture_comm(scene->capture, child, name);
}

void scene_map(struct scene *scene, const char *path, struct tiny_elf elf)
{
	struct rig_mapping mapping = {
		.start = elf.address,
		.size = elf.code_count * sizeof(*elf.code),
		.offset = tiny_elf_write(path, &elf),
		.build_id = elf.build_id,
	};

	mapping.path = rig_absolute(path);
	capture_mmap2(scene_capture(scene), scene->now, mapping);
}

void scene_kernel(struct scene *scene, const char *path, struct tiny_elf elf, uint64_t slide)
{
	static const struct tiny_symbol only_text = { .name = "_text" };
	struct stamp kernel = { .pid = -1, .event = SCENE_DUMMY_EVENT };
	struct rig_mapping mapping = {
		.start = elf.address + slide,
		.size = elf.code_count * sizeof(*elf.code),
		.offset = elf.address + slide,
		.path = "[kernel.kallsyms]_text",
		.cpumode = PERF_RECORD_MISC_KERNEL,
	};

	if (!elf.symbol_count) {
		elf.symbols = &only_text;
		elf.symbol_count = 1;
	}
	tiny_elf_write(path, &elf);
	capture_mmap(scene_capture(scene), kernel, mapping);
	if (elf.build_id)
		capture_build_id(scene->capture, "[kernel.kallsyms]", elf.build_id,
				 PERF_RECORD_MISC_KERNEL);
}

static struct scene_buffer *current_buffer(struct scene *scene)
{
	if (scene->options.per_cpu)
		return &scene->buffers[current_cpu(scene)];
	for (size_t i = 0; i < scene->buffer_count; i++)
		if (scene->buffers[i].tid == scene->now.tid)
			return &scene->buffers[i];

	struct scene_buffer *buffer = RIG_APPEND(scene->buffers, scene->buffer_count);

	buffer->tid = scene->now.tid;
	buffer->cpu = -1;
	return buffer;
}

static void put_ignore_packets(struct blob *bytes, size_t count)
{
	while (count--)
		blob_u8(bytes, 0x70);
}

void scene_aux_bytes(struct scene *scene, const void *data, size_t size, uint64_t flags)
{
	const struct scene_options *options = &scene->options;
	struct scene_buffer *buffer = current_buffer(scene);
	uint64_t offset = buffer->drained + buffer->pending.size;
	size_t padding = options->alignment ? -offset % options->alignment : 0;
	struct stamp stamp = scene->now;

	put_ignore_packets(&buffer->pending, padding + options->skipped);
	offset += padding;
	stamp.event = SCENE_TRACE_EVENT;
	flags |= bits_if(options->raw, RIG_AUX_FLAG_RAW) |
		 bits_if(options->snapshot, PERF_AUX_FLAG_OVERWRITE);
	blob_put(&buffer->pending, data, size);
	size += options->skipped;
	capture_aux(scene_capture(scene), stamp, options->snapshot ? offset + size : offset, size,
		    flags);
}

void scene_aux(struct scene *scene, uint64_t flags)
{
	struct blob *trace = etm_bytes(scene_etm(scene));
	struct formatter formatter = { 0 };

	if (scene->options.raw) {
		scene_aux_bytes(scene, trace->data, trace->size, flags);
	} else {
		formatter_put(&formatter, scene->units[current_cpu(scene)].trace_id & 0x7f,
			      trace->data, trace->size);
		formatter_pad(&formatter);
		/* perf drops the rest of the last frame if it pauses there, so that one is empty.
		 */
		formatter_put(&formatter, 0, "", 1);
		formatter_pad(&formatter);
		scene_aux_bytes(scene, formatter.frames.data, formatter.frames.size, flags);
		blob_free(&formatter.frames);
	}
	trace->size = 0;
}

void scene_drain(struct scene *scene)
{
	for (size_t i = 0; i < scene->buffer_count; i++) {
		struct scene_buffer *buffer = &scene->buffers[i];

		if (!buffer->pending.size)
			continue;

		struct rig_auxtrace where = {
			.offset = buffer->drained,
			.reference = ++scene->auxtrace_count,
			.index = i,
			.tid = buffer->tid,
			.cpu = buffer->cpu,
		};

		capture_auxtrace(scene->capture, where, buffer->pending.data, buffer->pending.size);
		buffer->drained += buffer->pending.size;
		buffer->pending.size = 0;
	}
	capture_finished_round(scene_capture(scene));
}

void scene_finish(struct scene *scene)
{
	if (etm_bytes(scene_etm(scene))->size)
		scene_aux(scene, 0);
	scene_drain(scene);
	capture_finish(scene->capture);
	for (unsigned cpu = 0; cpu < scene->options.cpus; cpu++) {
		if (etm_bytes(&scene->writers[cpu])->size)
			rig_fail("the trace of CPU %u was never passed to scene_aux()", cpu);
		etm_writer_free(&scene->writers[cpu]);
	}
	for (size_t i = 0; i < scene->buffer_count; i++)
		blob_free(&scene->buffers[i].pending);
	free(scene->buffers);
	free(scene->writers);
	free(scene->units);
	free(scene);
}
