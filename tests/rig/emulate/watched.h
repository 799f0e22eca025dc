/*
 * A watched run: what a static program did under qemu-aarch64, with its threads in one order, and
 * with the registers that tell which stack each is on. It may take signals anywhere. That is ten
 * times as slow as run_record().
 */
#ifndef TESTS_RIG_EMULATE_WATCHED_H
#define TESTS_RIG_EMULATE_WATCHED_H

#include "tests/rig/emulate/run.h"

struct watched_step {
	uint32_t block, thread;
	uint64_t sp, x28, x30; /* as the block begins */
	bool begins_handler;
	uint64_t led_to; /* where the block led, even if a signal came first; or 0 */
	size_t next;	 /* the thread's next step, or 0 */
	uint64_t time;	 /* of its last instruction, if it has been encoded */
};

struct watched_run {
	struct run *run; /* has the blocks and the mapping, but no steps */
	struct watched_step *steps;
	size_t step_count;
	uint32_t thread_count;
};

/* `environment` has words such as NAME=VALUE. It is never freed. */
struct watched_run watch_program(const char *path, const char *environment);

/*
 * Writes perf.data, with the steps from `first` on. Each instruction takes a nanosecond, and no two
 * threads run at once.
 */
void watched_to_etm(struct watched_run *watched, size_t first);

static inline const struct run_block *watched_block(const struct watched_run *watched,
						    const struct watched_step *step)
{
	return &watched->run->blocks[step->block];
}

#endif
