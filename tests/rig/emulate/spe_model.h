/*
 * What SPE would say about an instruction of a run. The address, the kind of operation and the
 * outcome of a branch are true. A run has no data addresses, caches or timing. With the program's
 * `accesses`, a load or store has the address and the misses of one that its instruction made.
 * Otherwise those are made up, in plausible shares and the same on every call of the program.
 */
#ifndef TESTS_RIG_EMULATE_SPE_MODEL_H
#define TESTS_RIG_EMULATE_SPE_MODEL_H

#include "tests/rig/emulate/cache.h"
#include "tests/rig/emulate/run.h"
#include "tests/rig/write/spe_writer.h"

struct spe_model {
	const struct run *run;
	bool states_calls; /* as newer cores do; older ones say only conditional and indirect */
	struct rig_span *files; /* by mapping */
	struct accesses accesses;
	uint64_t random_state;
};

struct spe_model spe_model_of(const struct run *run, bool states_calls);
/* The step's instruction of that index, with no thread, time or previous target. */
struct spe_op spe_model_op(struct spe_model *model, struct run_step step, uint32_t index);

#endif
