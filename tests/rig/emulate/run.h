/*
 * A run: what a real arm64 program executed under qemu-aarch64. It is the ground truth that
 * encode_etm.h encodes and truth.h replays. A run is never freed.
 */
#ifndef TESTS_RIG_EMULATE_RUN_H
#define TESTS_RIG_EMULATE_RUN_H

#include "tests/rig/util.h"

/* What a block's last instruction is. */
enum run_kind {
	RUN_PLAIN, /* no branch: the emulator cut the block here */
	RUN_ISB,
	RUN_SYSCALL,
	RUN_CONDITIONAL,
	RUN_JUMP,
	RUN_CALL,
	RUN_INDIRECT_JUMP,
	RUN_INDIRECT_CALL,
	RUN_RETURN,
};

enum {
	RUN_NO_SYSCALL = -1,
	RUN_SYSCALL_SIGRETURN = 139,
	RUN_BUILD_ID_TEXT = 48
};

/* Straight code, with no branch before its last instruction. Blocks may overlap. */
struct run_block {
	uint64_t address;
	uint32_t count; /* of instructions */
	uint32_t last_opcode;
	uint32_t kind;
	int32_t syscall; /* the number, if the block itself sets it */
};

struct run_mapping {
	uint64_t start;
	uint64_t size;
	uint64_t offset;
	uint64_t step; /* how many steps the main thread had made when it appeared */
	char build_id[RUN_BUILD_ID_TEXT]; /* hexadecimal; may be empty */
	char path[1024];
};

struct run_thread {
	uint32_t *steps; /* indexes of blocks, as executed; the last ends in a system call or a call
			  */
	uint64_t step_count;
	uint64_t parent;      /* index of the thread that started it */
	uint64_t parent_step; /* how many steps that thread had made */
};

struct run {
	struct run_block *blocks;
	uint64_t block_count;
	struct run_mapping *mappings; /* the executable ones; the program's is the first */
	uint64_t mapping_count;
	struct run_thread *threads; /* the main thread is the first */
	uint64_t thread_count;
};

/*
 * Runs a program, given as a NULL-terminated argv, at about a million blocks a second. It must
 * exit with 0, join its threads, not fork, take signals only in system calls, and execute only
 * code from files. Its libraries come from $QEMU_LD_PREFIX, or /usr/aarch64-linux-gnu.
 * It can be killed, at the first call after `limit` instructions; only its main thread is kept
 * then.
 */
struct run *run_record(const char *const *argv, uint64_t limit);
/*
 * The same for one of tests/programs. The argument, which sets its length, may be NULL. Tests that
 * ask for the same share one emulation, so the run is read-only.
 */
struct run *run_program(const char *name, const char *argument);
/*
 * The same for a program that a shell command builds in the current folder. Tests that name the
 * same variant of it share the build too, and each gets copies of its files.
 */
struct run *run_built(const char *program, const char *variant, const char *command);

/* The file names the program and its libraries by path, so they must stay unchanged. */
void run_save(const struct run *run, const char *path);
struct run *run_load(const char *path);

uint64_t run_instruction_count(const struct run *run);

static inline uint64_t run_block_end(const struct run_block *block)
{
	return block->address + 4 * (uint64_t)block->count;
}

/* One execution of a block. */
struct run_step {
	const struct run_block *block;
	uint64_t next; /* the address executed next, or 0 at the thread's end */
	bool taken;    /* the block ended in a branch that was taken */
};

static inline struct run_step run_step_at(const struct run *run, const struct run_thread *thread,
					  uint64_t index)
{
	struct run_step step = { .block = &run->blocks[thread->steps[index]] };

	if (index + 1 < thread->step_count)
		step.next = run->blocks[thread->steps[index + 1]].address;
	if (step.block->kind == RUN_CONDITIONAL)
		step.taken = step.next != run_block_end(step.block);
	else
		step.taken = step.block->kind > RUN_CONDITIONAL;
	return step;
}

#endif
