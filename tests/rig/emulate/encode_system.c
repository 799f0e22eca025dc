#include "tests/rig/emulate/encode_system.h"

#include <stdlib.h>
#include <string.h>

#include "tests/rig/check/readback.h"
#include "tests/rig/emulate/tracer.h"
#include "tests/rig/kallsyms.h"

enum {
	MAX_TID = 1 << 15,
	TIMESTAMP_ATOMS = 4,
	STALL_NS = 100,
	DISABLED_STEPS = 100
};

/* A place from which a decoder can start. */
struct sync_point {
	size_t offset; /* in the AUX record */
	size_t step;   /* the first of this CPU's from here on follows it */
};

struct cpu {
	struct run_tracer tracer;
	bool is_scheduled_in;
	bool in_record;
	bool is_tracing;
	bool owes_address;	 /* after an exception or its return */
	unsigned disabled_steps; /* that are still to pass before perf enables the event again */
	uint64_t ns;		 /* at the end of its last step */
	struct stamp last;	 /* of the last step that it traced */
	struct sync_point *syncs;
	size_t sync_count;
};

struct encoder {
	struct system_etm_options options;
	struct system_path path;
	size_t position;
	bool *traced;
	struct scene *scene;
	uint64_t schedules_in, schedules_out; /* the addresses of those functions */
	int32_t pids[MAX_TID];
	struct cpu cpus[SYSTEM_CPUS];
};

static struct stamp stamp_at(const struct encoder *encoder, const struct system_step *step,
			     uint64_t ns)
{
	return (struct stamp){
		.pid = encoder->pids[step->tid % MAX_TID],
		.tid = step->tid,
		.time = rig_clock_time(encoder->scene->options.clock, ns / SYSTEM_NS_PER_TICK),
		.cpu = step->cpu,
		.event = SCENE_TRACE_EVENT,
	};
}

static void note_sync(struct cpu *cpu, size_t first_step)
{
	*RIG_APPEND(cpu->syncs, cpu->sync_count) =
		(struct sync_point){ cpu->tracer.last_sync, first_step };
}

/*
 * The sink has overwritten the start of the record, and the driver marks that with a barrier. The
 * kernel disables an event whose record is truncated, so trace is lost after it as well.
 */
static void end_wrapped_record(struct encoder *encoder, struct cpu *cpu)
{
	struct blob *trace = etm_bytes(cpu->tracer.etm);
	size_t cut = trace->size - encoder->options.sink_size;
	const struct sync_point *sync = cpu->syncs;
	struct formatter formatter = { 0 };

	while (sync->offset < cut)
		if (++sync == cpu->syncs + cpu->sync_count)
			rig_fail("the sink is too small to hold a sync point");
	for (size_t i = cpu->syncs[0].step; i < sync->step; i++)
		if (encoder->path.steps[i].cpu == cpu->last.cpu)
			encoder->traced[i] = false;
	formatter_barrier(&formatter);
	formatter_put(&formatter, encoder->scene->units[cpu->last.cpu].trace_id, trace->data + cut,
		      trace->size - cut);
	formatter_pad(&formatter);
	scene_aux_bytes(encoder->scene, formatter.frames.data, formatter.frames.size,
			PERF_AUX_FLAG_TRUNCATED);
	blob_free(&formatter.frames);
	trace->size = 0;
	cpu->disabled_steps = DISABLED_STEPS;
}

static void pause_tracing(struct cpu *cpu)
{
	if (cpu->is_tracing)
		run_tracer_stop(&cpu->tracer);
	cpu->is_tracing = false;
}

static void end_record(struct encoder *encoder, struct cpu *cpu)
{
	uint64_t sink_size = encoder->options.sink_size;

	if (!cpu->in_record)
		return;
	pause_tracing(cpu);
	encoder->scene->now = cpu->last;
	if (sink_size && etm_bytes(cpu->tracer.etm)->size > sink_size)
		end_wrapped_record(encoder, cpu);
	else
		scene_aux(encoder->scene, 0);
	cpu->in_record = false;
	cpu->sync_count = 0;
}

static void begin_record(struct encoder *encoder, struct cpu *cpu, const struct system_step *step)
{
	struct stamp start = stamp_at(encoder, step, step->end_ns - step->count);

	if (!cpu->last.time || (encoder->options.per_task && start.tid != cpu->last.tid))
		capture_itrace_start(encoder->scene->capture, start);
	cpu->in_record = true;
	cpu->tracer.last_sync = 0;
	note_sync(cpu, encoder->position);
	etm_async(cpu->tracer.etm);
	etm_trace_info(cpu->tracer.etm);
}

static struct pe_context context_of(const struct scene_options *options,
				    const struct system_step *step)
{
	return (struct pe_context){ .el = step->level,
				    .has_context_id = options->context_ids,
				    .context_id = options->context_ids ? step->tid : 0,
				    .has_vmid = options->vmids,
				    .vmid = options->vmids ? step->tid : 0 };
}

/* Says where the step begins and in which context, unless a decoder knows. */
static void announce(struct cpu *cpu, const struct system_step *step)
{
	struct run_tracer *tracer = &cpu->tracer;
	struct pe_context old = tracer->context, new = context_of(tracer->options, step);

	tracer->context = new;
	if (!cpu->is_tracing) {
		tracer->return_count = 0;
		tracer->ticks = (step->end_ns - step->count) / SYSTEM_NS_PER_TICK;
		etm_resume(tracer->etm, step->address, new);
	} else if (new.el != old.el || new.context_id != old.context_id || new.vmid != old.vmid) {
		etm_address_context(tracer->etm, step->address, new);
	} else if (cpu->owes_address) {
		etm_address(tracer->etm, step->address);
	} else {
		return;
	}
	run_tracer_stop(tracer);
	cpu->is_tracing = true;
}

static void put_exception_or_return(struct run_tracer *tracer, const struct system_step *step)
{
	tracer->ticks = step->end_ns / SYSTEM_NS_PER_TICK;
	tracer->cycles += step->count;
	if (step->exception) {
		etm_exception(tracer->etm, step->exception, step->next);
		run_tracer_stop(tracer);
		return;
	}
	etm_atom(tracer->etm, true);
	if (tracer->options->unit != UNIT_ETE)
		etm_exception_return(tracer->etm);
}

static void put_branch(struct run_tracer *tracer, const struct system_step *step)
{
	struct run_block block = { .address = step->address,
				   .count = step->count,
				   .kind = system_step_kind(step) };

	/* The tracer adds a tick for each instruction. */
	tracer->ticks = step->end_ns / SYSTEM_NS_PER_TICK - step->count;
	run_tracer_step(tracer, (struct run_step){ &block, step->next, system_step_is_taken(step) },
			false);
}

static void trace_step(struct encoder *encoder, struct cpu *cpu, const struct system_step *step)
{
	struct run_tracer *tracer = &cpu->tracer;
	/* It slept, or qemu ran the other CPU. Timestamps keep that time out of other steps. */
	bool stalls = cpu->is_tracing && step->end_ns - cpu->ns > step->count + STALL_NS;

	if (!cpu->in_record)
		begin_record(encoder, cpu, step);
	announce(cpu, step);
	if (stalls)
		run_tracer_stop(tracer);
	cpu->owes_address = system_step_kind(step) == RUN_PLAIN;
	if (cpu->owes_address)
		put_exception_or_return(tracer, step);
	else
		put_branch(tracer, step);
	if (stalls)
		run_tracer_stop(tracer);
	if (tracer->last_sync != cpu->syncs[cpu->sync_count - 1].offset)
		note_sync(cpu, encoder->position + 1);
	encoder->traced[encoder->position] = true;
	cpu->last = stamp_at(encoder, step, step->end_ns + SYSTEM_NS_PER_TICK);
}

static void encode_step(struct encoder *encoder, const struct system_step *step)
{
	const struct system_etm_options *options = &encoder->options;
	struct cpu *cpu = &encoder->cpus[step->cpu];

	if (options->one_cpu && step->cpu)
		return;
	if (step->address == encoder->schedules_in || step->address == encoder->schedules_out)
		cpu->is_scheduled_in = step->address == encoder->schedules_in;
	if (cpu->disabled_steps)
		cpu->disabled_steps--;
	else if (options->per_task && !cpu->is_scheduled_in)
		end_record(encoder, cpu);
	else if (step->level ? options->no_kernel : options->no_user)
		pause_tracing(cpu);
	else
		trace_step(encoder, cpu, step);
	/* A driver stops the trace in the middle of its own code. */
	if (cpu->tracer.etm->bytes.size >= options->aux_size && !cpu->owes_address)
		end_record(encoder, cpu);
	cpu->ns = step->end_ns;
}

static void encode_until(struct encoder *encoder, uint64_t time)
{
	for (; encoder->position < encoder->path.count; encoder->position++) {
		const struct system_step *step = &encoder->path.steps[encoder->position];

		if (stamp_at(encoder, step, step->end_ns).time > time)
			return;
		encode_step(encoder, step);
	}
}

static struct stamp stamp_of(struct readback *real, const struct rig_record *record)
{
	struct rig_sample sample;

	if (record->type >= RIG_RECORD_ATTR)
		return (struct stamp){ 0 };
	if (record->type != PERF_RECORD_SAMPLE)
		return readback_stamp(real, record);
	sample = readback_parse_sample(real, record);
	return (struct stamp){ .pid = sample.pid, .tid = sample.tid, .time = sample.time };
}

static void learn_pids(struct encoder *encoder, struct readback *real)
{
	struct rig_record record;

	while (readback_next_record(real, &record)) {
		struct stamp stamp = stamp_of(real, &record);

		if (stamp.tid > 0)
			encoder->pids[stamp.tid % MAX_TID] = stamp.pid;
	}
	readback_rewind(real);
}

/* The trace is drained whenever perf drained its other buffers. */
static void merge_records(struct encoder *encoder, struct readback *real)
{
	struct capture *capture = scene_capture(encoder->scene);
	struct rig_record record;
	uint64_t latest = 0;

	while (readback_next_record(real, &record)) {
		uint64_t time = stamp_of(real, &record).time;

		latest = time > latest ? time : latest;
		if (record.type == RIG_RECORD_FINISHED_ROUND) {
			encode_until(encoder, latest);
			scene_drain(encoder->scene);
		} else if (record.type != RIG_RECORD_TIME_CONV) {
			capture_record(capture, record.type, record.misc, record.body.data,
				       record.body.size);
		}
	}
	encode_until(encoder, UINT64_MAX);
	for (unsigned i = 0; i < SYSTEM_CPUS; i++)
		end_record(encoder, &encoder->cpus[i]);
}

static unsigned kernel_level(struct system_path path)
{
	for (size_t i = 0; i < path.count; i++)
		if (path.steps[i].level)
			return path.steps[i].level;
	rig_fail("the kernel never ran");
}

static void adopt_header(struct capture *capture, const struct readback *real)
{
	for (size_t i = 0; i < real->event_count; i++)
		capture_add_event(capture, &real->events[i]);
	for (unsigned i = 0; i < RIG_FEATURE_LIMIT; i++)
		if (real->features[i].data && i != RIG_FEATURE_EVENT_DESC &&
		    i != RIG_FEATURE_PMU_MAPPINGS)
			capture_feature(capture, i, real->features[i].data, real->features[i].size);
}

static struct scene *open_scene(const struct encoder *encoder, struct readback *real)
{
	const struct system_etm_options *options = &encoder->options;
	struct scene_options wanted = options->scene;
	struct rig_event *event;
	struct scene *scene;

	wanted.cpus = options->one_cpu ? 1 : SYSTEM_CPUS;
	wanted.per_cpu = true;
	wanted.virtual_time = !options->no_timestamps;
	wanted.kernel = !options->no_kernel;
	wanted.vmids = !options->no_thread_ids && kernel_level(encoder->path) == 2;
	wanted.context_ids = !options->no_thread_ids && !wanted.vmids;
	wanted.clock = readback_clock(real);
	scene = scene_new(wanted);
	event = capture_event(scene->capture, SCENE_TRACE_EVENT);
	if (options->no_user) {
		event->name = "cs_etm//k";
		event->attr.exclude_user = true;
	}
	adopt_header(scene->capture, real);
	return scene;
}

bool *system_to_etm(struct system_path path, const char *recording,
		    struct system_etm_options options)
{
	struct readback *real = readback_open(rig_format("%s/data", recording));
	struct rig_kallsyms kallsyms = rig_kallsyms_read(recording);
	struct encoder *encoder = rig_keep(rig_alloc(sizeof(*encoder)));

	encoder->options = options;
	encoder->path = path;
	encoder->traced = rig_alloc(path.count);
	encoder->schedules_in = rig_kallsyms_address(&kallsyms, "task_clock_event_add");
	encoder->schedules_out = rig_kallsyms_address(&kallsyms, "task_clock_event_del");
	encoder->scene = open_scene(encoder, real);
	for (unsigned i = 0; i < encoder->scene->options.cpus; i++)
		encoder->cpus[i].tracer = (struct run_tracer){ .etm = &encoder->scene->writers[i],
							       .options = &encoder->scene->options,
							       .timestamp_atoms = TIMESTAMP_ATOMS };
	learn_pids(encoder, real);
	merge_records(encoder, real);
	scene_finish(encoder->scene);
	readback_close(real);
	return encoder->traced;
}
