/*
 * Scripts a recording as `perf record -j` would write it on a core with BRBE: ordinary samples
 * with branch stacks, and no AUX data. It is a scene, so scene.h gives its processes and
 * mappings, and scene_finish() ends it.
 */
#ifndef TESTS_RIG_WRITE_BRBE_SCENE_H
#define TESTS_RIG_WRITE_BRBE_SCENE_H

#include "tests/rig/write/scene.h"

/* Zero is `perf record -j any,u -e cycles:u`, in perf.data. Its records carry no event ID. */
struct brbe_options {
	uint64_t filter; /* PERF_SAMPLE_BRANCH_* */
	bool kernel;	 /* the event does not exclude the kernel */
	bool exclude_user;
	bool pipe;
	uint64_t more_fields; /* PERF_SAMPLE_* */
};

enum {
	BRBE_SAMPLE_PERIOD = 100000
};

/* Uninitialised reserved bits, as the 2022 prototype of the driver left them. */
#define BRBE_RUBBISH (0x9fbfbfbfULL << RIG_BRANCH_NOT_TAKEN)
#define BRBE_TYPE(name) RIG_BRANCH_FLAG(TYPE, PERF_BR_##name)
#define BRBE_NEW_TYPE(value) (BRBE_TYPE(EXTEND_ABI) | RIG_BRANCH_FLAG(NEW_TYPE, value))

/* An entry with these flags, and the prediction and privilege that the driver would add. */
struct rig_branch brbe_entry(uint64_t from, uint64_t to, uint64_t flags);

struct rig_event brbe_event(struct brbe_options options);
struct scene *brbe_scene_new(struct brbe_options options);
/* The same, in which process 100, "app", has started. */
struct scene *brbe_app(struct brbe_options options);

/* A sample of the current thread, 1000 ns after the last one. Entries are newest first. */
void brbe_sample(struct scene *scene, uint64_t ip, const struct rig_branch *entries, size_t count);
#define BRBE_SAMPLE(scene, ip, ...)                                        \
	brbe_sample(scene, ip, (const struct rig_branch[]){ __VA_ARGS__ }, \
		    COUNT_OF(((const struct rig_branch[]){ __VA_ARGS__ })))

#endif
