#include "tests/rig/write/brbe_scene.h"

enum {
	TIME_STEP = 1000
};

static bool is_kernel(uint64_t address)
{
	return address >> 63;
}

struct rig_branch brbe_entry(uint64_t from, uint64_t to, uint64_t flags)
{
	if (from && !(flags & RIG_BRANCH_FLAG(MISPREDICTED, 1)))
		flags |= RIG_BRANCH_FLAG(PREDICTED, 1);
	if (to)
		flags |= RIG_BRANCH_FLAG(PRIV,
					 is_kernel(to) ? PERF_BR_PRIV_KERNEL : PERF_BR_PRIV_USER);
	return (struct rig_branch){ from, to, flags };
}

struct rig_event brbe_event(struct brbe_options options)
{
	struct rig_event event = { .name = options.kernel ? "cycles" : "cycles:u" };
	struct perf_event_attr *attr = &event.attr;

	attr->type = PERF_TYPE_HARDWARE;
	attr->config = PERF_COUNT_HW_CPU_CYCLES;
	attr->sample_period = BRBE_SAMPLE_PERIOD;
	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			    PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK | options.more_fields;
	attr->branch_sample_type =
		options.filter ? options.filter : PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	attr->exclude_kernel = attr->exclude_hv = !options.kernel;
	attr->exclude_user = options.exclude_user;
	attr->sample_id_all = 1;
	return event;
}

struct scene *brbe_scene_new(struct brbe_options options)
{
	struct scene *scene = rig_alloc(sizeof(*scene));
	struct rig_event event = brbe_event(options);

	/* A scene that has started writes no CoreSight metadata. */
	*scene = (struct scene){
		.now.time = 1,
		.capture = capture_create("perf.data", options.pipe ? CAPTURE_PIPE : CAPTURE_FILE),
		.options.cpus = 1,
		.started = true,
		.writers = rig_alloc(sizeof(*scene->writers)),
	};
	event.attr.mmap = event.attr.mmap2 = event.attr.task = 1;
	event.attr.comm = event.attr.comm_exec = 1;
	capture_add_event(scene->capture, &event);
	capture_machine(scene->capture, 1);
	capture_feature(scene->capture, RIG_FEATURE_BRANCH_STACK, NULL, 0);
	return scene;
}

struct scene *brbe_app(struct brbe_options options)
{
	struct scene *scene = brbe_scene_new(options);

	scene_process(scene, 100, "app");
	return scene;
}

void brbe_sample(struct scene *scene, uint64_t ip, const struct rig_branch *entries, size_t count)
{
	struct stamp *now = &scene->now;
	struct rig_sample sample = {
		.event = now->event,
		.cpumode = is_kernel(ip) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.ip = ip,
		.pid = now->pid,
		.tid = now->tid,
		.time = (now->time / TIME_STEP + 1) * TIME_STEP,
		.cpu = now->cpu,
		.period = BRBE_SAMPLE_PERIOD,
		.branches = entries,
		.branch_count = count,
	};

	now->time = sample.time;
	capture_sample(scene_capture(scene), &sample);
}
