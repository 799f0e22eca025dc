/* A line on a terminal that shows how a long run is going. */
#ifndef INJECT_CLI_PROGRESS_H
#define INJECT_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
	bool enabled, shown;
	double start, last_shown;
};

/* It stays silent unless `wanted` and standard error is a terminal. */
void progress_start(struct progress *progress, bool wanted);
/* In bytes. `total` is 0 if it is not known. */
void progress_update(struct progress *progress, uint64_t done, uint64_t total);
void progress_clear(struct progress *progress);

#endif
