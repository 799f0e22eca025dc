/* Keeps a folder with an output for each recording up to date. */
#ifndef INJECT_ARCHIVE_FOLDER_H
#define INJECT_ARCHIVE_FOLDER_H

#include "inject/archive/job.h"
#include "inject/archive/stamp.h"

/* All zeros may be closed too. */
struct folder {
	const struct settings *settings;
	uint64_t recipe; /* see stamp.h */
	struct answers answers;
};

MUST_CHECK int folder_open(struct folder *folder, const struct settings *settings,
			   const struct inputs *inputs);
void folder_close(struct folder *folder);

/*
 * Opens the output's stamp, which the caller closes. Gives 1 if the output is up to date; 0 if this
 * run, and no other, may now make it; or -1.
 */
MUST_CHECK int folder_check(struct folder *folder, const struct recording *recording,
			    const char *output, struct stamp *stamp);

/*
 * Runs the job, and publishes and stamps its output. Gives 1 if the earlier output stays instead,
 * because code that it was made with is gone.
 */
MUST_CHECK int folder_make(struct stamp *stamp, struct job *job);

#endif
