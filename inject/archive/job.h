/* One recording on its way to an output of its own, or into an aggregate of many. */
#ifndef INJECT_ARCHIVE_JOB_H
#define INJECT_ARCHIVE_JOB_H

#include "inject/summary/report.h"

struct job {
	struct settings settings;
	struct aggregate own_aggregate;
	struct conversion conversion;
	struct report report; /* of as much as was done */
};

/* It takes a copy of the settings. `sum` is open, or NULL for an output of its own. */
struct job *job_new(const struct settings *settings, struct aggregate *aggregate) NEVER_NULL;

/* The first completes the output or adds to the aggregate. The second replaces an earlier output.
 */
MUST_CHECK int job_run(struct job *job);
MUST_CHECK int job_publish(struct job *job);

/* Removes an output that was not published. `job` may be NULL. */
void job_free(struct job *job);

#endif
