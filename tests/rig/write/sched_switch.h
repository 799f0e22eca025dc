/* The sched:sched_switch tracepoint, as `perf record -e sched:sched_switch` writes it. */
#ifndef TESTS_RIG_WRITE_SCHED_SWITCH_H
#define TESTS_RIG_WRITE_SCHED_SWITCH_H

#include "tests/rig/write/scene.h"

struct sched_switch {
	unsigned event;
	unsigned common_size; /* of the fields that precede its own; kernels differ */
};

/* Adds the event and the tracing data that describes it. Call it before the first record. */
struct sched_switch scene_add_sched_switch(struct scene *scene, unsigned common_size);
/* Records that the current thread gives way to another. */
void scene_sched_switch(struct scene *scene, struct sched_switch tracepoint, int next_tid);

#endif
