/*
 * What is done with a task. Preparing it is the bulk of the work, and needs no other task.
 * Completing it makes its samples, one task at a time and in order.
 */
#ifndef INJECT_CONVERSION_STAGES_H
#define INJECT_CONVERSION_STAGES_H

#include "inject/conversion/doubts.h"
#include "inject/conversion/recorded_samples.h"
#include "inject/etm/stage.h"
#include "inject/spe/stage.h"

struct stages {
	struct sideband *sideband;
	struct output *output;
	struct etm_stage etm;
	struct spe_stage spe;
	struct sample_stage samples;
	struct doubts doubts;
};

struct stages *stages_new(const struct ingest *ingest, struct output *output) NEVER_NULL;
void stages_free(struct stages *stages);

/* One thread does these three with a task. `cache` is that thread's. */
void stages_prepare(const struct stages *stages, struct task *task);
MUST_CHECK int stages_complete(struct stages *stages, struct task *task);
void stages_release(struct task *task);

/* After the last task. */
MUST_CHECK int stages_finish(struct stages *stages);

#endif
