/* What makes a profile less sure although no trace was lost. */
#ifndef INJECT_CONVERSION_WARNINGS_H
#define INJECT_CONVERSION_WARNINGS_H

#include "inject/input/task.h"
#include "inject/output/output.h"

/* Zeros and the first two make a new one. */
struct warnings {
	struct sideband *sideband;
	struct output *output;
	struct table traced_until; /* by CPU: the time of the last AUX record with its trace */
};

void warnings_free(struct warnings *warnings);

/* In its turn, for the first piece that a source has in a fragment. */
void warnings_check_etm(struct warnings *warnings, const struct task *task);

/* After the last task, tells the user of all that were counted. */
void warnings_note(const struct warnings *warnings, bool is_pipe);

#endif
