/*
 * Adds the trace of a path to what `perf record --kcore -a` recorded meanwhile in the same machine.
 * The cs_etm event, its metadata and its AUX records are made here. All other records are perf's.
 */
#ifndef TESTS_RIG_EMULATE_ENCODE_SYSTEM_H
#define TESTS_RIG_EMULATE_ENCODE_SYSTEM_H

#include "tests/rig/emulate/system_path.h"
#include "tests/rig/write/scene.h"

struct system_etm_options {
	/* Gives the path, the unit, and pipe, raw, return_stack and cycle_threshold. */
	struct scene_options scene;
	bool no_kernel;
	bool no_user;
	bool no_thread_ids;
	bool no_timestamps;
	bool per_task;	    /* as without -a: only while a task-clock counter is scheduled in */
	bool one_cpu;	    /* as with -C 0 */
	uint64_t aux_size;  /* an AUX record ends after about this many bytes */
	uint64_t sink_size; /* not 0: a formatted sink wraps, and keeps so many of the last bytes */
};

/* Returns a flag for each step of the path: whether the trace holds it. */
bool *system_to_etm(struct system_path path, const char *recording,
		    struct system_etm_options options);

#endif
