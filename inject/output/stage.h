/*
 * What is done with one kind of task: ETM trace, SPE trace or the recording's own records. The
 * functions are called in this order, each with the stage's own state.
 */
#ifndef INJECT_OUTPUT_STAGE_H
#define INJECT_OUTPUT_STAGE_H

#include "inject/output/output.h"

/* As a number of parts: commit() makes all, and no later task is stitched until then. */
#define IN_TURN SIZE_MAX

struct stage {
	/* On any thread, as if nothing came before the task. It sets the task's `work`. */
	int (*decode)(void *state, struct task *task);

	/*
	 * In order. It joins the task to the one before, and works out the state that the next
	 * starts from. It sets the number of parts, unless that comes as IN_TURN.
	 */
	int (*stitch)(void *state, struct task *task, size_t *parts);

	/* On any thread, for each part. Several may run at once. */
	void (*sample)(const void *state, const struct task *task, size_t part,
		       struct batch *batch);

	/* In order, after the task's parts. Later tasks may be stitched meanwhile. */
	int (*commit)(void *state, struct task *task, bool in_turn);

	/* On any thread, and at any point after decode(). */
	void (*release)(struct task *task);
};

#endif
