/* What makes a profile less sure although no trace was lost. */
#ifndef INJECT_CONVERSION_DOUBTS_H
#define INJECT_CONVERSION_DOUBTS_H

#include "inject/input/task.h"
#include "inject/output/output.h"

/* Zeros and the first two make a new one. */
struct doubts {
	struct sideband *sideband;
	struct output *output;
	struct table traced_until; /* by CPU: the time of the last AUX record with its trace */
};

void doubts_free(struct doubts *doubts);

/* In its turn, for the first piece that a source has in a fragment. */
void doubts_check_etm(struct doubts *doubts, const struct task *task);

/* After the last task, tells the user of all that were counted. */
void doubts_note(const struct stats *stats);

#endif
