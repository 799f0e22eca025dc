/*
 * A path: all that the CPUs of an emulated machine executed for a while, kernel and programs alike.
 * tests/plugins/log_path.c writes it, as a file of steps in the order in which they ended.
 */
#ifndef TESTS_RIG_EMULATE_SYSTEM_PATH_H
#define TESTS_RIG_EMULATE_SYSTEM_PATH_H

#include "tests/rig/a64_asm.h"
#include "tests/rig/emulate/opcodes.h"
#include "tests/rig/write/etm_writer.h"

enum {
	SYSTEM_CPUS = 2,
	SYSTEM_NS_PER_TICK = 16 /* of qemu's counter, which dates the trace */
};

/* A program has the path start and stop with `movz xzr, #MARK`, which does nothing else. */
#define SYSTEM_MARK_START 0x7ace
#define SYSTEM_MARK_STOP 0x7acf

/* Straight code, up to a branch, an ISB or an exception. An instruction takes a nanosecond. */
struct system_step {
	uint64_t address;
	uint64_t next; /* where the branch led, or the exception's return address */
	uint64_t end_ns;
	uint32_t count; /* of instructions; can be 0 before an exception */
	uint32_t last_opcode;
	uint32_t tid;
	uint8_t cpu;
	uint8_t level;
	uint8_t exception; /* enum exception_number, or 0 */
};

struct system_path {
	const struct system_step *steps;
	size_t count;
};

static inline struct system_path system_path_load(const char *path)
{
	struct rig_span file = rig_map_file(path);

	return (struct system_path){ (const void *)file.data,
				     file.size / sizeof(struct system_step) };
}

static inline uint64_t system_step_end(const struct system_step *step)
{
	return step->address + 4 * (uint64_t)step->count;
}

static inline bool system_step_is_eret(const struct system_step *step)
{
	return !step->exception && step->last_opcode == ASM_ERET;
}

/* RUN_PLAIN if it ends in an exception or returns from one. */
static inline enum run_kind system_step_kind(const struct system_step *step)
{
	return step->exception ? RUN_PLAIN : run_kind_of(step->last_opcode);
}

static inline bool system_step_is_call(const struct system_step *step)
{
	return system_step_kind(step) == RUN_CALL || system_step_kind(step) == RUN_INDIRECT_CALL;
}

/* Whether it ends in a taken branch, an exception or the return from one. */
static inline bool system_step_is_taken(const struct system_step *step)
{
	enum run_kind kind = system_step_kind(step);

	return kind == RUN_CONDITIONAL ? step->next != system_step_end(step) : kind != RUN_ISB;
}

#endif
