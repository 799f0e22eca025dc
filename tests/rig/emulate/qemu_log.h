/* Builds a run from the logs of `qemu-aarch64 -d QEMU_LOG_ITEMS`, one log for each thread. */
#ifndef TESTS_RIG_EMULATE_QEMU_LOG_H
#define TESTS_RIG_EMULATE_QEMU_LOG_H

#include <stdio.h>

#include "tests/rig/emulate/run.h"

#define QEMU_LOG_ITEMS "in_asm,exec,nochain,strace,page,tid"

struct qemu_log;

struct qemu_log *qemu_log_new(const char *program, const char *sysroot, long main_tid,
			      uint64_t limit);
/* The host's ID of the next thread whose log is needed, or 0 when all have been read. */
long qemu_log_next_tid(const struct qemu_log *log);
/* Returns false if it stopped at the limit. */
bool qemu_log_read(struct qemu_log *log, FILE *file);
/* Checks that the run hangs together, and frees the parser. */
struct run *qemu_log_finish(struct qemu_log *log);

/* These are for a log of another shape. The first is false unless the line tells of code. */
bool qemu_log_take_code(struct qemu_log *log, const char *line);
uint32_t qemu_log_block_at(struct qemu_log *log, uint64_t address);
struct run *qemu_log_run(const struct qemu_log *log);

/* Where the block's direct branch leads if it is taken. */
uint64_t run_direct_target(const struct run_block *block);

#endif
