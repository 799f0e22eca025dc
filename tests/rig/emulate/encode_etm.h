/*
 * Encodes a run as an ETM recording, which is of user code only unless it is given a kernel:
 *
 *	struct run *run = run_program("loops", NULL);
 *
 *	run_to_etm(run, (struct run_etm_options){ .scene = { .unit = UNIT_ETE, .raw = true } });
 *
 * Threads take turns on the CPUs, and move to the next CPU at each turn. A turn is one AUX record.
 * It ends at a branch or system call and loses nothing, so every instruction of the run is in the
 * trace once. tracer.h says how long things take.
 */
#ifndef TESTS_RIG_EMULATE_ENCODE_ETM_H
#define TESTS_RIG_EMULATE_ENCODE_ETM_H

#include "tests/rig/emulate/run.h"
#include "tests/rig/write/scene.h"

/* Thread T of the run's copy P has the ID RUN_FIRST_PID + P * run->thread_count + T. */
enum {
	RUN_FIRST_PID = 1000
};

enum run_build_ids {
	BUILD_IDS_IN_TABLE,
	BUILD_IDS_IN_MMAP2,
	BUILD_IDS_NOWHERE
};

struct run_etm_options {
	/*
	 * A per-CPU recording gets context IDs unless it has VMIDs or switch records. A zero clock
	 * becomes one of 2 ns a tick.
	 */
	struct scene_options scene;
	bool switch_records;
	enum run_build_ids build_ids;
	uint64_t aux_size;   /* a turn ends after about this many bytes; 0 means 1 MiB */
	uint64_t turn_steps; /* or steps; 0 means 20000, or no limit for a lone thread on one CPU */
	uint64_t timestamp_period; /* in ticks; 0 means 4096 */
	uint64_t
		timestamp_atoms; /* not 0: in its place, one after so many atoms and each address */
	uint64_t timestamp_bytes; /* the fewest that one takes */
	uint64_t idle_records;	  /* after each turn, so many AUX records in which nothing ran */
	const struct run *kernel; /* see kernel.h; its image is written to `vmlinux` */
	uint64_t syscall_period;  /* in instructions, with a kernel; 0 means 3000 */
	unsigned processes;	  /* copies of the run, as many at a time as there are CPUs */
	uint64_t max_steps;	  /* cuts every thread short */
	uint64_t size; /* stop at about this much trace, with threads starting over as need be */
};

struct run_etm_totals {
	uint64_t instructions;
	uint64_t aux_records;
	uint64_t packet_bytes;
};

struct run_etm_totals run_to_etm(const struct run *run, struct run_etm_options options);

#endif
