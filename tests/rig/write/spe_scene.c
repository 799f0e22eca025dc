#include "tests/rig/write/spe_scene.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
	AUXTRACE_TYPE_SPE = 4,
	FEATURE_NUMA_TOPOLOGY = 14,
	STRING_SIZE = 64,
	CONFIG_TIMESTAMPS = 1 << 0,
	CONFIG_PHYSICAL_ADDRESSES = 1 << 1,
	MINIMUM_INTERVAL = 1024,
	TIME_STEP = 1000
};

void capture_spe_info_v1(struct capture *capture, bool per_cpu)
{
	uint64_t words[] = { SPE_PMU_TYPE, per_cpu };

	capture_auxtrace_info(capture, AUXTRACE_TYPE_SPE, words, COUNT_OF(words));
}

static void put_cpu_block(struct blob *info, const struct spe_cpu *cpu, unsigned words)
{
	uint64_t known[] = { cpu->midr, cpu->lacks_spe ? UINT64_MAX : SPE_PMU_TYPE,
			     MINIMUM_INTERVAL, cpu->filterable_events };

	blob_u64(info, 0x1010101010101010);
	blob_u64(info, cpu->cpu);
	blob_u64(info, words);
	for (unsigned i = 0; i < words; i++)
		blob_u64(info, i < COUNT_OF(known) ? known[i] : 0);
}

void capture_spe_info_v2(struct capture *capture, const struct spe_cpu *cpus, size_t count,
			 unsigned words)
{
	uint64_t header[] = { 2, 4, SPE_PMU_TYPE, count };
	struct blob info = { 0 };

	blob_put(&info, header, sizeof(header));
	for (size_t i = 0; i < count; i++)
		put_cpu_block(&info, &cpus[i], words);
	capture_auxtrace_info(capture, AUXTRACE_TYPE_SPE, (const uint64_t *)info.data,
			      info.size / sizeof(uint64_t));
	blob_free(&info);
}

void spe_make_event(struct rig_event *event, const struct spe_options *options)
{
	event->name = options->scene.kernel ? "arm_spe_0//" : "arm_spe_0//u";
	event->attr.type = SPE_PMU_TYPE;
	event->attr.config = options->scene.timestamps ? CONFIG_TIMESTAMPS : 0;
	event->attr.sample_period = MINIMUM_INTERVAL;
	event->attr.sample_type |= PERF_SAMPLE_DATA_SRC;
	if (!options->no_physical_addresses) {
		event->attr.config |= CONFIG_PHYSICAL_ADDRESSES;
		event->attr.sample_type |= PERF_SAMPLE_PHYS_ADDR;
	}
}

static uint64_t midr_of(const struct spe_options *options, unsigned cpu)
{
	return options->midrs ? options->midrs[cpu] : MIDR_NEOVERSE_N1;
}

/* Sets a feature that is a list of one item, whose last field is a string. */
static void set_list_of_one(struct capture *capture, unsigned feature, const void *fields,
			    size_t size, const char *string)
{
	struct blob data = { 0 };

	blob_u32(&data, 1);
	blob_put(&data, fields, size);
	blob_u32(&data, STRING_SIZE);
	blob_string(&data, string, STRING_SIZE);
	capture_feature(capture, feature, data.data, data.size);
	blob_free(&data);
}

static void describe_machine(struct scene *scene, const struct spe_options *options)
{
	static const uint32_t pmu_type = SPE_PMU_TYPE;
	static const uint32_t node_and_memory[5] = { 0 };

	capture_string_feature(scene->capture, RIG_FEATURE_CPUID,
			       rig_format("0x%016" PRIx64, midr_of(options, 0)));
	set_list_of_one(scene->capture, RIG_FEATURE_PMU_MAPPINGS, &pmu_type, sizeof(pmu_type),
			"arm_spe_0");
	/* perf c2c refuses a file without it. */
	set_list_of_one(scene->capture, FEATURE_NUMA_TOPOLOGY, node_and_memory,
			sizeof(node_and_memory), rig_format("0-%u", scene->options.cpus - 1));
}

struct scene *spe_scene_without_info(struct spe_options options)
{
	struct scene *scene = scene_new(options.scene);
	struct rig_event *dummy = capture_event(scene->capture, SCENE_DUMMY_EVENT);

	spe_make_event(capture_event(scene->capture, SCENE_TRACE_EVENT), &options);
	dummy->attr.context_switch = options.scene.per_cpu;
	describe_machine(scene, &options);
	/* This keeps the scene from writing CoreSight metadata. */
	scene->started = true;
	scene_time_conv(scene);
	return scene;
}

static void describe_cpus(struct scene *scene, const struct spe_options *options)
{
	unsigned count = scene->options.cpus;
	struct spe_cpu *cpus = rig_alloc(count * sizeof(*cpus));

	for (unsigned cpu = 0; cpu < count; cpu++)
		cpus[cpu] = (struct spe_cpu){ .cpu = cpu,
					      .midr = midr_of(options, cpu),
					      .filterable_events = options->filterable_events };
	capture_spe_info_v2(scene->capture, cpus, count, 4);
	free(cpus);
}

struct scene *spe_scene_new(struct spe_options options)
{
	struct scene *scene = spe_scene_without_info(options);

	if (options.version_2)
		describe_cpus(scene, &options);
	else
		capture_spe_info_v1(scene->capture, options.scene.per_cpu);
	return scene;
}

struct scene *spe_app(void)
{
	struct scene *scene = spe_scene_new((struct spe_options){ .scene = SPE_PER_CPU(1) });

	scene_process(scene, 100, "app");
	return scene;
}

struct blob *spe_bytes(struct scene *scene)
{
	return etm_bytes(scene_etm(scene));
}

struct spe_op spe_now(struct scene *scene, struct spe_op op)
{
	const struct scene_options *options = &scene->options;

	if (options->context_ids && !op.context_el1)
		op.context_el1 = scene->now.tid;
	if (options->vmids && !op.context_el2)
		op.context_el2 = scene->now.tid;
	if (options->timestamps && !op.ticks)
		op.ticks = (scene->now.time / TIME_STEP + 1) * TIME_STEP;
	if (op.ticks)
		scene->now.time = rig_clock_time(options->clock, op.ticks) + 1;
	return op;
}

void spe_sample(struct scene *scene, struct spe_op op)
{
	op = spe_now(scene, op);
	spe_record(spe_bytes(scene), &op, (struct spe_style){ 0 });
}

void spe_aux(struct scene *scene, uint64_t flags)
{
	struct blob *bytes = spe_bytes(scene);

	scene_aux_bytes(scene, bytes->data, bytes->size, flags);
	bytes->size = 0;
}

void spe_finish(struct scene *scene)
{
	for (unsigned cpu = 0; cpu < scene->options.cpus; cpu++) {
		scene->now.cpu = cpu;
		if (spe_bytes(scene)->size)
			spe_aux(scene, 0);
	}
	scene_finish(scene);
}
