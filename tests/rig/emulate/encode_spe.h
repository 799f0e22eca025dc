/*
 * Samples a run as a user-only SPE recording. Each CPU has a copy of the run; the copies move to
 * the next CPU at each turn, and their threads take turns. A turn is one AUX record.
 * spe_model.h says what in a record is true and what is made up.
 */
#ifndef TESTS_RIG_EMULATE_ENCODE_SPE_H
#define TESTS_RIG_EMULATE_ENCODE_SPE_H

#include "tests/rig/emulate/cache.h"
#include "tests/rig/emulate/run.h"
#include "tests/rig/write/spe_scene.h"

struct run_spe_options {
	struct spe_options spe; /* a zero clock becomes one of 2 ns a tick */
	bool switch_records;
	bool newer_core;	  /* records state calls and returns, and the previous target */
	uint32_t interval;	  /* mean instructions per record; 0 samples every one */
	uint64_t turn_records;	  /* 0 means 4096 */
	uint64_t records;	  /* stop at this many, with threads starting over as need be */
	struct accesses accesses; /* of the run's program, if misses are to follow from them */
	/* May damage the bytes of each turn. */
	void (*damage)(struct blob *bytes);
};

/* Returns the number of records. */
uint64_t run_to_spe(const struct run *run, struct run_spe_options options);

#endif
