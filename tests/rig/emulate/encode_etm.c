/* Plays the kernel and perf record: schedules the threads of a run, and writes the side band. */
#include "tests/rig/emulate/encode_etm.h"

#include <stdlib.h>
#include <string.h>

#include "tests/rig/emulate/tracer.h"

enum {
	FIRST_TICK = 1000000,
	SWITCH_TICKS = 2000,
	COMM_LENGTH = 15
};

enum task_state {
	TASK_ABSENT,
	TASK_UNBORN,
	TASK_RUNNABLE
};

/* A thread of one copy of the run. */
struct task {
	enum task_state state;
	const struct run_thread *thread;
	struct task *leader; /* the main thread, which the others follow in the array */
	int pid;
	int tid;
	uint64_t position;
	bool traced;
	size_t mapped_count; /* the leader's */
};

struct machine {
	const struct run *run;
	struct run_etm_options options;
	struct scene *scene;
	struct run_kernel *kernel;
	struct task *tasks; /* room for a process on each CPU */
	size_t task_count;
	size_t next_task;
	unsigned launched;
	uint64_t rounds;
	uint64_t ticks;
	uint64_t drained_bytes;
	struct run_etm_totals totals;
};

static struct run_etm_options with_defaults(const struct run *run, struct run_etm_options options)
{
	struct scene_options *scene = &options.scene;
	bool is_alone = run->thread_count == 1 && scene->cpus <= 1;

	if (!options.aux_size)
		options.aux_size = 1 << 20;
	if (!options.turn_steps)
		options.turn_steps = is_alone ? UINT64_MAX : 20000;
	if (!options.timestamp_period)
		options.timestamp_period = 4096;
	if (!options.syscall_period)
		options.syscall_period = 3000;
	if (!options.processes)
		options.processes = 1;
	if (!options.max_steps)
		options.max_steps = UINT64_MAX;
	if (!scene->clock.multiplier)
		scene->clock = (struct rig_clock){ .shift = 22,
						   .multiplier = 2 << 22,
						   .zero = 5000000000 };
	scene->context_ids |= scene->per_cpu && !scene->vmids && !options.switch_records;
	scene->kernel |= options.kernel != NULL;
	scene->record_times |= options.switch_records;
	return options;
}

static struct stamp act_as(struct machine *machine, const struct task *task, uint64_t ticks)
{
	struct stamp *now = &machine->scene->now;

	now->pid = task->pid;
	now->tid = task->tid;
	now->time = rig_clock_time(machine->options.scene.clock, ticks);
	return *now;
}

static void record_mappings(struct machine *machine, struct task *leader, uint64_t ticks)
{
	const struct run *run = machine->run;

	for (; leader->mapped_count < run->mapping_count; leader->mapped_count++) {
		const struct run_mapping *mapping = &run->mappings[leader->mapped_count];
		bool has_id =
			machine->options.build_ids == BUILD_IDS_IN_MMAP2 && *mapping->build_id;

		if (mapping->step > leader->position)
			return;
		capture_mmap2(
			machine->scene->capture, act_as(machine, leader, ticks),
			(struct rig_mapping){ .start = mapping->start,
					      .size = mapping->size,
					      .offset = mapping->offset,
					      .path = mapping->path,
					      .build_id = has_id ? mapping->build_id : NULL });
	}
}

static void record_forks(struct machine *machine, const struct task *parent, uint64_t ticks)
{
	for (size_t i = 1; i < machine->run->thread_count; i++) {
		struct task *child = &parent->leader[i];

		if (child->state != TASK_UNBORN ||
		    &parent->leader[child->thread->parent] != parent ||
		    child->thread->parent_step > parent->position)
			continue;
		child->state = TASK_RUNNABLE;
		capture_fork(machine->scene->capture, act_as(machine, child, ticks), parent->pid,
			     parent->tid);
	}
}

static void launch(struct machine *machine, struct task *leader)
{
	const struct run *run = machine->run;
	int pid = RUN_FIRST_PID + machine->launched++ * run->thread_count;
	char name[COMM_LENGTH + 1] = { 0 };

	for (size_t i = 0; i < run->thread_count; i++)
		leader[i] = (struct task){ .state = i ? TASK_UNBORN : TASK_RUNNABLE,
					   .thread = &run->threads[i],
					   .leader = leader,
					   .pid = pid,
					   .tid = pid + i };
	strncpy(name, basename(run->mappings[0].path), COMM_LENGTH);
	capture_exec(scene_capture(machine->scene), act_as(machine, leader, machine->ticks), name);
	record_mappings(machine, leader, machine->ticks);
}

static void record_switch(struct machine *machine, enum switch_direction direction)
{
	struct scene *scene = machine->scene;

	if (!machine->options.switch_records)
		return;
	if (scene->options.per_cpu)
		capture_switch_cpu_wide(scene->capture, scene->now, direction, 0, 0);
	else
		capture_switch(scene->capture, scene->now, direction);
}

static void switch_in(struct machine *machine, struct task *task)
{
	struct stamp stamp = act_as(machine, task, machine->ticks + SWITCH_TICKS / 2);

	record_switch(machine, SWITCHED_IN);
	stamp.event = SCENE_TRACE_EVENT;
	if (!task->traced)
		capture_itrace_start(machine->scene->capture, stamp);
	task->traced = true;
}

static struct pe_context context_of(const struct scene_options *options, int tid)
{
	return (struct pe_context){ .has_context_id = options->context_ids,
				    .context_id = tid,
				    .has_vmid = options->vmids,
				    .vmid = tid };
}

static bool has_ended(const struct machine *machine, const struct task *task)
{
	return task->position == task->thread->step_count ||
	       task->position >= machine->options.max_steps;
}

static void trace_turn(struct machine *machine, struct task *task, struct run_tracer *tracer)
{
	const struct run_etm_options *options = &machine->options;
	uint64_t first = task->position;
	bool is_last = false;

	run_tracer_start(tracer, run_step_at(machine->run, task->thread, first).block->address);
	while (!is_last) {
		struct run_step step = run_step_at(machine->run, task->thread, task->position++);

		/* A step that ends in no branch leaves no packet, so a turn cannot end there. */
		is_last = step.block->kind != RUN_PLAIN &&
			  (has_ended(machine, task) ||
			   task->position - first >= options->turn_steps ||
			   tracer->etm->bytes.size >= options->aux_size);
		if (step.block->kind == RUN_SYSCALL) {
			record_mappings(machine, task->leader, tracer->ticks + step.block->count);
			record_forks(machine, task, tracer->ticks + step.block->count);
		}
		run_tracer_step(tracer, step, is_last);
	}
	machine->totals.instructions += tracer->instructions;
	run_tracer_stop(tracer);
}

static void exit_task(struct machine *machine, struct task *task, uint64_t ticks)
{
	capture_exit(machine->scene->capture, act_as(machine, task, ticks));
	task->state = TASK_ABSENT;
}

static void end_aux_record(struct machine *machine)
{
	machine->totals.aux_records++;
	machine->totals.packet_bytes += etm_bytes(scene_etm(machine->scene))->size;
	scene_aux(machine->scene, 0);
}

/* Returns the time at which the turn ends. */
static uint64_t take_turn(struct machine *machine, struct task *task)
{
	struct scene *scene = machine->scene;
	struct run_tracer tracer = {
		.etm = scene_etm(scene),
		.options = &scene->options,
		.context = context_of(&scene->options, task->tid),
		.ticks = machine->ticks + SWITCH_TICKS,
		.timestamp_period = machine->options.timestamp_period,
		.timestamp_atoms = machine->options.timestamp_atoms,
		.kernel = machine->kernel,
	};

	tracer.etm->timestamp_bytes = machine->options.timestamp_bytes;
	switch_in(machine, task);
	trace_turn(machine, task, &tracer);
	act_as(machine, task, tracer.ticks + 1);
	end_aux_record(machine);
	for (uint64_t i = 0; i < machine->options.idle_records; i++) {
		etm_async(tracer.etm);
		etm_trace_info(tracer.etm);
		run_tracer_stop(&tracer);
		end_aux_record(machine);
	}
	act_as(machine, task, tracer.ticks + 2);
	record_switch(machine, SWITCHED_OUT);
	if (has_ended(machine, task) && machine->options.size)
		task->position = 0;
	else if (has_ended(machine, task) && task != task->leader)
		exit_task(machine, task, tracer.ticks + 3);
	return tracer.ticks + 4;
}

static bool is_full(const struct machine *machine)
{
	return machine->options.size && machine->totals.packet_bytes >= machine->options.size;
}

static bool can_run(const struct machine *machine, const struct task *task)
{
	return task->state == TASK_RUNNABLE && !has_ended(machine, task) && !is_full(machine);
}

/* Gives each CPU one turn, all starting at the same time. */
static void run_round(struct machine *machine)
{
	unsigned cpus = machine->scene->options.cpus;
	struct task **chosen = rig_alloc(cpus * sizeof(*chosen));
	uint64_t end = machine->ticks;
	unsigned count = 0;

	for (size_t tried = 0; tried < machine->task_count && count < cpus; tried++) {
		struct task *task = &machine->tasks[machine->next_task++ % machine->task_count];

		if (can_run(machine, task))
			chosen[count++] = task;
	}
	for (unsigned i = 0; i < count && !is_full(machine); i++) {
		machine->scene->now.cpu = (machine->rounds + i) % cpus;

		uint64_t turn_end = take_turn(machine, chosen[i]);

		if (turn_end > end)
			end = turn_end;
	}
	free(chosen);
	machine->rounds++;
	machine->ticks = end;
}

/* A process ends, with its main thread last, once none of its threads can run. */
static void reap(struct machine *machine, struct task *leader)
{
	size_t count = machine->run->thread_count;

	for (size_t i = 0; i < count; i++)
		if (can_run(machine, &leader[i]))
			return;
	while (count--)
		if (leader[count].state == TASK_RUNNABLE)
			exit_task(machine, &leader[count], machine->ticks);
}

/* Returns whether any process is alive. */
static bool replace_processes(struct machine *machine)
{
	bool any_alive = false;

	for (size_t i = 0; i < machine->task_count; i += machine->run->thread_count) {
		struct task *leader = &machine->tasks[i];

		reap(machine, leader);
		if (leader->state == TASK_ABSENT &&
		    machine->launched < machine->options.processes && !is_full(machine))
			launch(machine, leader);
		any_alive |= leader->state == TASK_RUNNABLE;
	}
	return any_alive;
}

static void list_build_ids(struct machine *machine)
{
	for (size_t i = 0; i < machine->run->mapping_count; i++) {
		const struct run_mapping *mapping = &machine->run->mappings[i];

		if (*mapping->build_id)
			capture_build_id(scene_capture(machine->scene), mapping->path,
					 mapping->build_id, PERF_RECORD_MISC_USER);
	}
}

static void drain_if_due(struct machine *machine)
{
	if (machine->totals.packet_bytes - machine->drained_bytes < machine->options.aux_size)
		return;
	scene_drain(machine->scene);
	machine->drained_bytes = machine->totals.packet_bytes;
}

struct run_etm_totals run_to_etm(const struct run *run, struct run_etm_options options)
{
	struct machine machine = { .run = run,
				   .options = with_defaults(run, options),
				   .ticks = FIRST_TICK };

	machine.scene = scene_new(machine.options.scene);
	machine.task_count = machine.scene->options.cpus * run->thread_count;
	machine.tasks = rig_alloc(machine.task_count * sizeof(*machine.tasks));
	if (options.kernel)
		machine.kernel = run_kernel_new(machine.scene, options.kernel, "vmlinux",
						machine.options.syscall_period);
	if (options.build_ids == BUILD_IDS_IN_TABLE)
		list_build_ids(&machine);
	/* In this order, the last EXIT comes before the last AUXTRACE, as in real recordings. */
	while (replace_processes(&machine)) {
		drain_if_due(&machine);
		run_round(&machine);
	}
	scene_finish(machine.scene);
	free(machine.tasks);
	return machine.totals;
}
