#include "tests/rig/emulate/encode_spe.h"

#include <stdlib.h>

#include "tests/rig/emulate/sideband.h"
#include "tests/rig/emulate/spe_model.h"
#include "tests/rig/random.h"

enum {
	FIRST_TICK = 1000000,
	SWITCH_TICKS = 1000,
	RECORD_ALIGNMENT = 64 /* as on Neoverse cores */
};

/* Where a thread of one copy has got to. */
struct position {
	uint64_t step;
	uint64_t skip; /* instructions from the start of that step to the next one sampled */
	uint64_t previous_target;
};

struct profiler {
	const struct run *run;
	struct run_spe_options options;
	struct scene *scene;
	struct spe_model model;
	struct position *positions; /* by copy, then by thread */
	uint64_t records;
	uint64_t ticks;
};

static uint64_t next_interval(struct profiler *profiler)
{
	uint32_t mean = profiler->options.interval;

	return mean > 1 ? mean - mean / 2 + random_below(&profiler->model.random_state, mean) : 1;
}

/* Moves to the step that holds the next sampled instruction. Returns false at the end. */
static bool advance(const struct profiler *profiler, const struct run_thread *thread,
		    struct position *at, struct run_step *step)
{
	for (;; at->step++) {
		if (at->step == thread->step_count && !profiler->options.records)
			return false;
		if (at->step == thread->step_count)
			at->step = 0;
		*step = run_step_at(profiler->run, thread, at->step);
		if (at->skip < step->block->count)
			return true;
		at->skip -= step->block->count;
		if (step->taken)
			at->previous_target = step->next;
	}
}

static void write_record(struct profiler *profiler, struct position *at, struct run_step step)
{
	struct spe_op op = spe_model_op(&profiler->model, step, at->skip);
	uint64_t interval = next_interval(profiler);

	if (profiler->options.newer_core)
		op.previous_target = at->previous_target;
	if (profiler->scene->options.timestamps)
		op.ticks = profiler->ticks;
	op = spe_now(profiler->scene, op);
	spe_record(spe_bytes(profiler->scene), &op,
		   (struct spe_style){ .alignment = RECORD_ALIGNMENT });
	at->skip += interval;
	profiler->ticks += interval;
	profiler->records++;
}

static void pass_time(struct profiler *profiler)
{
	struct scene *scene = profiler->scene;

	scene->now.time = rig_clock_time(scene->options.clock, profiler->ticks + SWITCH_TICKS / 2);
	profiler->ticks += SWITCH_TICKS;
}

/* The idle thread runs between turns, and each side of a switch has its own record. */
static void record_switch(struct profiler *profiler, enum switch_direction direction)
{
	struct scene *scene = profiler->scene;

	pass_time(profiler);
	if (!profiler->options.switch_records)
		return;

	struct stamp idle = { .time = scene->now.time,
			      .cpu = scene->now.cpu,
			      .event = scene->now.event };
	struct stamp from = direction == SWITCHED_IN ? idle : scene->now;
	struct stamp to = direction == SWITCHED_IN ? scene->now : idle;

	capture_switch_cpu_wide(scene->capture, from, SWITCHED_OUT, to.pid, to.tid);
	capture_switch_cpu_wide(scene->capture, to, SWITCHED_IN, from.pid, from.tid);
}

static bool is_full(const struct profiler *profiler)
{
	return profiler->options.records && profiler->records == profiler->options.records;
}

static void take_turn(struct profiler *profiler, unsigned copy, size_t thread_index)
{
	const struct run *run = profiler->run;
	const struct run_thread *thread = &run->threads[thread_index];
	struct position *at = &profiler->positions[copy * run->thread_count + thread_index];
	uint64_t end = profiler->records + profiler->options.turn_records;
	struct run_step step;

	if (is_full(profiler) || !advance(profiler, thread, at, &step))
		return;
	run_process_enter(profiler->scene, run, copy, thread_index);
	record_switch(profiler, SWITCHED_IN);
	do
		write_record(profiler, at, step);
	while (profiler->records < end && !is_full(profiler) &&
	       advance(profiler, thread, at, &step));
	if (profiler->options.damage)
		profiler->options.damage(spe_bytes(profiler->scene));
	pass_time(profiler);
	spe_aux(profiler->scene, 0);
	record_switch(profiler, SWITCHED_OUT);
}

/* Gives every thread a turn, with the CPUs starting together. Returns whether any ran. */
static bool run_round(struct profiler *profiler, uint64_t round)
{
	unsigned cpus = profiler->scene->options.cpus;
	uint64_t records_before = profiler->records;
	uint64_t start = profiler->ticks;
	uint64_t end = start;

	for (unsigned copy = 0; copy < cpus; copy++) {
		profiler->ticks = start;
		profiler->scene->now.cpu = (copy + round) % cpus;
		for (size_t thread = 0; thread < profiler->run->thread_count; thread++)
			take_turn(profiler, copy, thread);
		if (profiler->ticks > end)
			end = profiler->ticks;
	}
	profiler->ticks = end;
	return profiler->records > records_before;
}

static struct run_spe_options with_defaults(struct run_spe_options options)
{
	struct rig_clock *clock = &options.spe.scene.clock;

	if (!options.turn_records)
		options.turn_records = 4096;
	if (!clock->multiplier)
		*clock = (struct rig_clock){ .shift = 22,
					     .multiplier = 2 << 22,
					     .zero = 5000000000 };
	return options;
}

uint64_t run_to_spe(const struct run *run, struct run_spe_options options)
{
	struct profiler profiler = { .run = run,
				     .options = with_defaults(options),
				     .model = spe_model_of(run, options.newer_core),
				     .ticks = FIRST_TICK };
	struct scene *scene = profiler.scene = spe_scene_new(profiler.options.spe);
	unsigned copies = scene->options.cpus;

	profiler.model.accesses = options.accesses;
	profiler.positions = rig_alloc(copies * run->thread_count * sizeof(*profiler.positions));
	pass_time(&profiler);
	for (unsigned copy = 0; copy < copies; copy++)
		run_process_start(scene, run, copy);
	for (uint64_t round = 0; run_round(&profiler, round); round++)
		scene_drain(scene);
	pass_time(&profiler);
	for (unsigned copy = 0; copy < copies; copy++)
		run_process_end(scene, run, copy);
	spe_finish(scene);
	free(profiler.positions);
	return profiler.records;
}
