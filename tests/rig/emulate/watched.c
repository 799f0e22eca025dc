/*
 * qemu follows each "Trace" line with the registers, of which these lines matter:
 *
 *	 PC=0000000000400580 X00=... X01=...
 *	X02=... X03=... X04=...
 *	X26=... X27=... X28=...
 *	X29=... X30=...  SP=...
 */
#include "tests/rig/emulate/watched.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rig/a64_asm.h"
#include "tests/rig/check/calls.h"
#include "tests/rig/command.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/qemu_log.h"
#include "tests/rig/emulate/tracer.h"

enum {
	MAX_THREADS = 64,
	SIGINFO_SIZE = 128,
	CPUS = 4,
	TURN_BYTES = 32 << 10,
	SWITCH_TICKS = 100,
};

/* The registers at a block's start, or the news that a block was not run after all. */
struct entry {
	uint64_t pc, sp, x28, x30;
	uint32_t block;
	uint32_t thread; /* MAX_THREADS until one has claimed it */
	bool begins_handler, is_stop;
};

struct watcher {
	struct watched_run watched;
	struct qemu_log *log;
	struct watched_thread {
		uint64_t announced;  /* the block whose registers it has yet to claim, or 0 */
		size_t announced_at; /* they come no earlier among the entries */
		struct entry claimed;
		size_t last, before_last; /* steps */
		bool may_have_stopped;
	} threads[MAX_THREADS];
	struct entry *entries;
	size_t entry_count;
	uint64_t pc, x1, x2, x28;
};

static uint64_t value_of(const char *line, const char *name)
{
	return strtoull(strstr(line, name) + strlen(name), NULL, 16);
}

/* How unlike the thread's last registers these are, in bits. */
static int distance(const struct watched_thread *thread, const struct entry *entry)
{
	const struct entry *last = &thread->claimed;
	uint64_t apart = last->sp > entry->sp ? last->sp - entry->sp : entry->sp - last->sp;

	if (!last->pc)
		return 0;
	return 64 - __builtin_clzll(apart | 1) + (last->x28 == entry->x28 ? 0 : 64);
}

/* The lower, the more the entry is this thread's rather than another's in the same block. */
static int doubt(const struct watcher *watcher, const struct watched_thread *own, size_t index)
{
	const struct entry *entry = &watcher->entries[index];
	int result = INT_MIN;

	for (const struct watched_thread *other = watcher->threads;
	     other < watcher->threads + watcher->watched.thread_count; other++) {
		int lead = distance(own, entry) - distance(other, entry);

		if (other != own && other->announced == entry->pc && other->announced_at <= index)
			result = lead > result ? lead : result;
	}
	return result;
}

/* Other threads' lines may come between a block's and its registers, but not its own next. */
static void claim(struct watcher *watcher, uint32_t thread)
{
	struct watched_thread *own = &watcher->threads[thread];
	size_t best = SIZE_MAX;

	for (size_t i = own->announced_at; own->announced && i < watcher->entry_count; i++) {
		if (watcher->entries[i].pc == own->announced &&
		    watcher->entries[i].thread == MAX_THREADS &&
		    (best == SIZE_MAX || doubt(watcher, own, i) < doubt(watcher, own, best)))
			best = i;
	}
	own->announced = 0;
	if (best == SIZE_MAX)
		return;
	watcher->entries[best].thread = thread;
	own->claimed = watcher->entries[best];
}

static uint32_t last_block(const struct watcher *watcher, uint32_t thread)
{
	return watcher->watched.steps[watcher->threads[thread].last].block;
}

/* Some thread has not run that block after all, and will begin it again or take a signal. */
static void note_stop(struct watcher *watcher, uint32_t block, bool is_open)
{
	for (uint32_t i = 0; i < watcher->watched.thread_count; i++) {
		if (last_block(watcher, i) == block)
			watcher->threads[i].may_have_stopped = is_open;
	}
}

static void add_step(struct watcher *watcher, const struct entry *entry)
{
	struct watched_run *watched = &watcher->watched;
	const uint32_t thread = entry->thread;
	const struct watched_step step = { .block = entry->block,
					   .thread = thread,
					   .sp = entry->sp,
					   .x28 = entry->x28,
					   .x30 = entry->x30,
					   .begins_handler = entry->begins_handler };
	struct watched_thread *own = &watcher->threads[thread];

	if (own->may_have_stopped &&
	    (step.begins_handler || step.block == last_block(watcher, thread))) {
		note_stop(watcher, last_block(watcher, thread), false);
		watched->steps[own->last].thread = MAX_THREADS;
		own->last = own->before_last;
	}
	watched->steps[own->last].next = watched->step_count;
	own->before_last = own->last;
	own->last = watched->step_count;
	own->may_have_stopped = false;
	*RIG_APPEND(watched->steps, watched->step_count) = step;
}

static void add_steps(struct watcher *watcher)
{
	for (uint32_t thread = 0; thread < watcher->watched.thread_count; thread++)
		claim(watcher, thread);
	for (const struct entry *entry = watcher->entries;
	     entry < watcher->entries + watcher->entry_count; entry++) {
		if (entry->is_stop)
			note_stop(watcher, entry->block, true);
		else if (entry->thread == MAX_THREADS)
			rig_fail("no thread has entered the block at %#" PRIx64, entry->pc);
		else
			add_step(watcher, entry);
	}
	free(watcher->entries);
}

static void add_registers(struct watcher *watcher, uint64_t x30, uint64_t sp)
{
	const struct run_mapping *program = watcher->watched.run->mappings;

	*RIG_APPEND(watcher->entries, watcher->entry_count) = (struct entry){
		.pc = watcher->pc,
		.sp = sp,
		.x28 = watcher->x28,
		.x30 = x30,
		.block = qemu_log_block_at(watcher->log, watcher->pc),
		.thread = MAX_THREADS,
		.begins_handler = watcher->x1 == sp && watcher->x2 == sp + SIGINFO_SIZE &&
				  x30 - program->start >= program->size,
	};
}

static void read_line(struct watcher *watcher, const char *line)
{
	if (qemu_log_take_code(watcher->log, line))
		return;
	if (!strncmp(line, "Trace ", strlen("Trace "))) {
		uint32_t thread = (uint32_t)strtoul(line + strlen("Trace "), NULL, 10);

		if (thread >= MAX_THREADS)
			rig_fail("the program has too many threads");
		if (thread >= watcher->watched.thread_count)
			watcher->watched.thread_count = thread + 1;
		claim(watcher, thread);
		watcher->threads[thread].announced = value_of(line, "/");
		watcher->threads[thread].announced_at = watcher->entry_count;
	} else if (!strncmp(line, " PC=", 4)) {
		watcher->pc = value_of(line, "PC=");
		watcher->x1 = value_of(line, "X01=");
	} else if (!strncmp(line, "X02=", 4)) {
		watcher->x2 = value_of(line, "X02=");
	} else if (!strncmp(line, "X26=", 4)) {
		watcher->x28 = value_of(line, "X28=");
	} else if (!strncmp(line, "X29=", 4)) {
		add_registers(watcher, value_of(line, "X30="), value_of(line, "SP="));
	} else if (!strncmp(line, "Stopped execution", strlen("Stopped execution"))) {
		*RIG_APPEND(watcher->entries, watcher->entry_count) =
			(struct entry){ .block = qemu_log_block_at(watcher->log,
								   value_of(line, "[")),
					.is_stop = true };
	}
}

/* The step at which the thread goes on once the handlers that begin at `index` have ended; or 0. */
static size_t after_handlers(const struct watched_run *watched, size_t index)
{
	for (unsigned open = 0; index && (open || watched->steps[index].begins_handler);
	     index = watched->steps[index].next) {
		open += watched->steps[index].begins_handler;
		open -= watched_block(watched, &watched->steps[index])->syscall ==
			RUN_SYSCALL_SIGRETURN;
	}
	return index;
}

/* A handler of Go's may fake a call from the interrupted instruction, or from one just before. */
static uint64_t find_interrupted(const struct watched_run *watched, const struct watched_step *step,
				 const struct run_functions *functions)
{
	const struct watched_step *resumed = &watched->steps[after_handlers(watched, step->next)];
	const struct run_block *block = watched_block(watched, step);
	uint64_t address = watched_block(watched, resumed)->address;
	const struct run_function *function = run_function_at(functions, address);

	if (resumed == watched->steps)
		return 0;
	if (block->kind == RUN_SYSCALL || block->kind == RUN_PLAIN || block->kind == RUN_ISB)
		return run_block_end(block);
	if (function && function->start == address && strstr(function->names[0], "asyncPreempt"))
		address = resumed->x30;
	if (block->kind >= RUN_INDIRECT_JUMP ||
	    (block->kind == RUN_CONDITIONAL && address == run_block_end(block)))
		return address;
	return run_direct_target(block);
}

static void find_targets(struct watched_run *watched)
{
	const struct run_functions functions = run_symbols_of(watched->run);

	for (struct watched_step *step = watched->steps + 1;
	     step < watched->steps + watched->step_count; step++) {
		if (step->next && watched->steps[step->next].begins_handler)
			step->led_to = find_interrupted(watched, step, &functions);
		else if (step->next)
			step->led_to = watched_block(watched, &watched->steps[step->next])->address;
	}
}

struct watched_run watch_program(const char *path, const char *environment)
{
	const char *program = rig_absolute(path);
	struct watcher watcher = { .log = qemu_log_new(program, "", 0, UINT64_MAX) };
	char line[512];
	FILE *log;

	watcher.watched.run = qemu_log_run(watcher.log);
	RIG_APPEND(watcher.watched.steps, watcher.watched.step_count)->thread = MAX_THREADS;
	/* qemu drops what it writes to a full pipe when a signal comes. */
	must(run_shell("env -i %s qemu-aarch64 -cpu cortex-a76 -seed 1 "
		       "-d in_asm,exec,cpu,nochain,page -D qemu.log '%s'",
		       environment, program));
	log = fopen("qemu.log", "r");
	while (fgets(line, sizeof(line), log))
		read_line(&watcher, line);
	fclose(log);
	add_steps(&watcher);
	remove("qemu.log");
	rig_keep(watcher.log);
	rig_keep(watcher.watched.steps);
	find_targets(&watcher.watched);
	return watcher.watched;
}

/* The trace. */

static void trace_step(struct watched_run *watched, struct run_tracer *tracer,
		       struct watched_step *step, bool is_last)
{
	const struct watched_step *next = &watched->steps[step->next];
	struct run_step traced = { watched_block(watched, step), step->led_to, false };
	bool is_interrupted = next->begins_handler && traced.block->kind != RUN_SYSCALL;

	traced.taken = traced.block->kind > RUN_CONDITIONAL ||
		       (traced.block->kind == RUN_CONDITIONAL &&
			traced.next != run_block_end(traced.block));
	if (next->begins_handler && !is_interrupted)
		traced.next = watched_block(watched, next)->address;
	/* No packet tells of a thread's last instructions, unless they end in a branch. */
	if (!is_last || traced.block->kind != RUN_PLAIN)
		step->time = tracer->ticks + traced.block->count;
	run_tracer_step(tracer, traced, is_last);
	if (!is_interrupted || is_last)
		return;
	etm_exception(tracer->etm, EXC_IRQ, step->led_to);
	run_tracer_stop(tracer);
	tracer->ticks += RUN_SYSCALL_TICKS;
	etm_resume(tracer->etm, watched_block(watched, next)->address, tracer->context);
	run_tracer_stop(tracer);
}

/* Up to where another thread ran, or as soon after that as a packet ends. Returns the time. */
static uint64_t trace_turn(struct watched_run *watched, struct scene *scene, size_t index,
			   uint64_t ticks)
{
	struct run_tracer tracer = { .etm = scene_etm(scene),
				     .options = &scene->options,
				     .context = AT_EL_TID(0, scene->now.tid),
				     .ticks = ticks,
				     .timestamp_atoms = 1 };

	run_tracer_start(&tracer, watched_block(watched, &watched->steps[index])->address);
	for (bool is_last = false, is_due = false; !is_last; index = watched->steps[index].next) {
		struct watched_step *step = &watched->steps[index];

		is_due |= step->next != index + 1 || tracer.etm->bytes.size > TURN_BYTES;
		is_last = !step->led_to || !watched->steps[step->next].led_to ||
			  (is_due && watched_block(watched, step)->kind != RUN_PLAIN &&
			   !watched->steps[step->next].begins_handler);
		if (step->led_to)
			trace_step(watched, &tracer, step, is_last);
	}
	run_tracer_stop(&tracer);
	return tracer.ticks;
}

static void map_code(const struct watched_run *watched, struct scene *scene)
{
	const struct run_mapping *program = &watched->run->mappings[0];

	scene_process(scene, RUN_FIRST_PID, basename(program->path));
	capture_mmap2(scene_capture(scene), scene->now,
		      (struct rig_mapping){ .start = program->start,
					    .size = program->size,
					    .offset = program->offset,
					    .path = program->path });
	/* qemu keeps the code that ends a signal handler in a page of its own. */
	for (size_t i = 0; i < watched->run->block_count; i++) {
		uint64_t address = watched->run->blocks[i].address;

		if (address - program->start >= program->size)
			scene_map(
				scene, "sigreturn",
				(struct tiny_elf){ .address = address,
						   .lacks_entry = true,
						   CODE(ASM_MOV_X8(RUN_SYSCALL_SIGRETURN), ASM_SVC),
						   SYMBOLS({ "__kernel_rt_sigreturn", 0, 8 }) });
	}
}

void watched_to_etm(struct watched_run *watched, size_t first)
{
	struct scene *scene = scene_new((struct scene_options){ .unit = UNIT_ETE,
								.raw = true,
								.per_cpu = true,
								.cpus = CPUS,
								.virtual_time = true,
								.context_ids = true });
	uint64_t ticks = 1000000, turns = 0;
	bool has_begun[MAX_THREADS] = { true };

	map_code(watched, scene);
	for (size_t i = 0; i < watched->step_count; i++)
		watched->steps[i].time = 0;
	for (size_t i = first; i < watched->step_count; i++) {
		const struct watched_step *step = &watched->steps[i];

		if (step->time || !step->led_to || step->thread == MAX_THREADS)
			continue;
		scene->now.tid = RUN_FIRST_PID + (int)step->thread;
		scene->now.cpu = step->thread % CPUS;
		scene->now.time = ticks + 1;
		if (!has_begun[step->thread])
			capture_fork(scene->capture, scene->now, RUN_FIRST_PID, RUN_FIRST_PID);
		has_begun[step->thread] = true;
		ticks = trace_turn(watched, scene, i, ticks + SWITCH_TICKS);
		scene->now.time = ticks + 1;
		scene_aux(scene, 0);
		if (++turns % 64 == 0)
			scene_drain(scene);
	}
	scene_finish(scene);
}
