#include "tests/rig/emulate/encode_brbe.h"

#include <inttypes.h>

#include "tests/rig/emulate/sideband.h"

enum {
	MAX_DEPTH = 64
};

struct recorder {
	struct scene *scene;
	enum brbe_driver driver;
	unsigned depth;
	struct rig_branch buffer[MAX_DEPTH]; /* fills from its end, so the newest is first */
	unsigned count;
	uint16_t cycles; /* since the last entry, at one for each instruction */
	struct blob covered;
	size_t covered_by_entries; /* the rest ran after the newest entry */
};

unsigned run_branch_type(enum run_kind kind)
{
	static const unsigned types[] = {
		[RUN_SYSCALL] = PERF_BR_SYSCALL,   [RUN_CONDITIONAL] = PERF_BR_COND,
		[RUN_JUMP] = PERF_BR_UNCOND,	   [RUN_CALL] = PERF_BR_CALL,
		[RUN_INDIRECT_JUMP] = PERF_BR_IND, [RUN_INDIRECT_CALL] = PERF_BR_IND_CALL,
		[RUN_RETURN] = PERF_BR_RET,
	};

	return types[kind];
}

static void overflow(struct recorder *recorder, uint64_t ip)
{
	brbe_sample(recorder->scene, ip, &recorder->buffer[MAX_DEPTH - recorder->count],
		    recorder->count);
	recorder->count = 0;
	recorder->covered.size = recorder->covered_by_entries;
}

static void add_entry(struct recorder *recorder, uint64_t from, uint64_t to, unsigned type)
{
	uint64_t flags = RIG_BRANCH_FLAG(TYPE, type) | RIG_BRANCH_FLAG(CYCLES, recorder->cycles);

	if (recorder->driver == BRBE_PROTOTYPE)
		flags |= BRBE_RUBBISH;
	recorder->buffer[MAX_DEPTH - ++recorder->count] = brbe_entry(from, to, flags);
	recorder->cycles = 0;
	recorder->covered_by_entries = recorder->covered.size;
	if (recorder->count == recorder->depth)
		overflow(recorder, to ? to : from);
}

static void execute(struct recorder *recorder, struct run_step step)
{
	const struct run_block *block = step.block;
	uint64_t last = run_block_end(block) - 4;

	for (uint64_t address = block->address; recorder->count && address <= last; address += 4)
		blob_printf(&recorder->covered, "%d %" PRIx64 "\n", recorder->scene->now.tid,
			    address);
	recorder->cycles += block->count;
	if (step.taken) {
		add_entry(recorder, last, step.next, run_branch_type(block->kind));
	} else if (block->kind == RUN_SYSCALL && recorder->driver == BRBE_PROTOTYPE) {
		add_entry(recorder, last, 0, PERF_BR_SYSCALL);
		if (step.next)
			add_entry(recorder, 0, step.next, PERF_BR_ERET);
	}
}

static void record_thread(struct recorder *recorder, const struct run *run, size_t index)
{
	const struct run_thread *thread = &run->threads[index];

	run_process_enter(recorder->scene, run, 0, index);
	for (uint64_t i = 0; i < thread->step_count; i++)
		execute(recorder, run_step_at(run, thread, i));
	overflow(recorder, run_step_at(run, thread, thread->step_count - 1).block->address);
}

const char *run_to_brbe(const struct run *run, enum brbe_driver driver, unsigned depth)
{
	if (!depth || depth > MAX_DEPTH)
		rig_fail("no BRBE has %u entries", depth);

	struct recorder recorder = { .scene = brbe_scene_new((struct brbe_options){ 0 }),
				     .driver = driver,
				     .depth = depth };

	run_process_start(recorder.scene, run, 0);
	for (size_t i = 0; i < run->thread_count; i++)
		record_thread(&recorder, run, i);
	recorder.scene->now.time++;
	run_process_end(recorder.scene, run, 0);
	scene_finish(recorder.scene);
	return blob_to_text(&recorder.covered);
}
