/*
 * Scripts an SPE recording as `perf record -e arm_spe//` would write it. It is a scene, so
 * scene.h gives its processes, mappings and AUXTRACE records:
 *
 *	struct scene *scene = spe_scene_new((struct spe_options){ .scene = SPE_PER_CPU(1) });
 *
 *	scene_process(scene, 100, "app");
 *	spe_sample(scene, (struct spe_op){ .pc = 0x1000, .operation = SPE_LOAD, .address = 0x80 });
 *	spe_finish(scene);
 *	ck_assert_str_eq(injected("--itrace=M", "time ip addr"), "1000 1000 80\n");
 */
#ifndef TESTS_RIG_WRITE_SPE_SCENE_H
#define TESTS_RIG_WRITE_SPE_SCENE_H

#include "tests/rig/write/scene.h"
#include "tests/rig/write/spe_writer.h"

enum {
	SPE_PMU_TYPE = 8
};

#define MIDR_OF(implementer, part) ((uint64_t)(implementer) << 24 | 0xf0000 | (part) << 4)
#define MIDR_NEOVERSE_N1 MIDR_OF(0x41, 0xd0c)

/* What perf record does by default. */
#define SPE_PER_CPU(count)                                                                \
	{                                                                                 \
		.cpus = (count), .per_cpu = true, .timestamps = true, .context_ids = true \
	}

struct spe_options {
	/* Zero is timeless and per-thread. With `vmids`, the thread is in CONTEXTIDR_EL2. */
	struct scene_options scene;
	bool version_2;
	const uint64_t *midrs; /* by CPU; NULL makes all a Neoverse N1. Version 1 has the first */
	uint64_t filterable_events; /* version 2 only */
	bool no_physical_addresses;
};

/* A CPU's block of version 2 metadata. */
struct spe_cpu {
	uint64_t cpu;
	uint64_t midr;
	bool lacks_spe;
	uint64_t filterable_events;
};

/* Writes the opening records at once. */
struct scene *spe_scene_new(struct spe_options options);
/* The same with no AUXTRACE_INFO, for a test that writes its own. */
struct scene *spe_scene_without_info(struct spe_options options);
/* The usual scene: timed and per-CPU, on one CPU, in which process 100, "app", has started. */
struct scene *spe_app(void);
/* Calls spe_aux() for each CPU that has bytes left, and then scene_finish(). */
void spe_finish(struct scene *scene);

/* The bytes of the current CPU that are in no AUX record yet. */
struct blob *spe_bytes(struct scene *scene);
/*
 * Fills in the thread and the timestamp, if the scene records them and the operation has none,
 * and moves the scene's time past it. That timestamp is the next multiple of 1000 ns, and suits
 * only the default clock.
 */
struct spe_op spe_now(struct scene *scene, struct spe_op op);
/* Appends the record of spe_now() to spe_bytes(). */
void spe_sample(struct scene *scene, struct spe_op op);
/* Moves spe_bytes() to the AUX buffer, and writes an AUX record with these PERF_AUX_FLAG_*. */
void spe_aux(struct scene *scene, uint64_t flags);

/* Turns a scene's trace event into an SPE one. */
void spe_make_event(struct rig_event *event, const struct spe_options *options);
void capture_spe_info_v1(struct capture *capture, bool per_cpu);
/* `words` follow each block's header: 4 today, 3 at first, and zeros make up any more. */
void capture_spe_info_v2(struct capture *capture, const struct spe_cpu *cpus, size_t count,
			 unsigned words);

#endif
