/* A trace unit: turns the steps that one thread makes on one CPU into ETM packets. */
#ifndef TESTS_RIG_EMULATE_TRACER_H
#define TESTS_RIG_EMULATE_TRACER_H

#include "tests/rig/emulate/kernel.h"
#include "tests/rig/write/scene.h"

/* An instruction takes one cycle and one tick; the kernel takes this many ticks for a call. */
enum {
	RUN_SYSCALL_TICKS = 1000
};

struct run_tracer {
	/* Set by the caller, with the rest zero. */
	struct etm_writer *etm;
	const struct scene_options *options;
	struct pe_context context;
	uint64_t ticks;
	uint64_t timestamp_period;
	uint64_t timestamp_atoms;
	struct run_kernel *kernel; /* NULL if it is not traced */

	uint64_t instructions;
	uint64_t atoms; /* since the last timestamp */
	uint64_t last_timestamp;
	size_t last_sync; /* offset in the writer's bytes */
	uint32_t cycles;  /* not yet reported */
	uint64_t returns[15];
	unsigned return_count;
};

void run_tracer_start(struct run_tracer *tracer, uint64_t address);
/* The last step before run_tracer_stop() must be marked, and must not be RUN_PLAIN. */
void run_tracer_step(struct run_tracer *tracer, struct run_step step, bool is_last);
void run_tracer_stop(struct run_tracer *tracer);

#endif
