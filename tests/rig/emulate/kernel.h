/*
 * A stand-in for the kernel, which the emulator does not run: a run of a static program, moved to
 * the kernel's addresses. Each of its `svc` instructions becomes an `eret`, so what it executed
 * between two of them serves as one system call.
 */
#ifndef TESTS_RIG_EMULATE_KERNEL_H
#define TESTS_RIG_EMULATE_KERNEL_H

#include "tests/rig/emulate/run.h"
#include "tests/rig/write/scene.h"

struct run_kernel {
	struct run run;
	uint64_t position;
	uint64_t period; /* the ticks of user code after which a system call is due */
	uint64_t left_at;
};

/* Writes its image, for -k, and records its mapping. It is never freed. */
struct run_kernel *run_kernel_new(struct scene *scene, const struct run *run, const char *image,
				  uint64_t period);

/* It starts over at its end. A step of kind RUN_SYSCALL ends in the `eret`. */
struct run_step run_kernel_step(struct run_kernel *kernel);

#endif
