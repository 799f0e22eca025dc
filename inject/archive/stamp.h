/*
 * A stamp says what an output was made from, and how. Each output has a file of its own for that,
 * so that a run can be killed at any time and several can share a folder. It is also the lock that
 * lets one run at a time make that output.
 */
#ifndef INJECT_ARCHIVE_STAMP_H
#define INJECT_ARCHIVE_STAMP_H

#include "base/bytes.h"
#include "base/dependencies.h"
#include "inject/archive/answers.h"
#include "inject/archive/inputs.h"

struct stamp {
	char *path;
	const char *output;
	uint64_t recipe;      /* a hash of the release, the settings and the recording's state */
	char *source;	      /* where the recording lies */
	uint64_t fingerprint; /* of its content */
	int lock;	      /* or -1 */

	/* What the file says. All zeros unless it is whole, and in this release's form. */
	struct stored_stamp {
		struct buffer bytes;
		uint64_t output_size, output_state, recipe, fingerprint;
		const char *source;
		struct cursor output_start, dependencies;
		struct cursor findings, code; /* as they were given to stamp_write() */
	} stored;
};

/* The part of the recipe that all recordings of a run share. */
uint64_t stamp_recipe(const struct settings *settings);

/* Open it before the recording is read, so that a change meanwhile shows next time. */
void stamp_open(struct stamp *stamp, const char *folder, const char *output, uint64_t recipe,
		const struct recording *recording);
void stamp_close(struct stamp *stamp);

/* Waits for any other run that is making the output, and reads the stamp anew. */
MUST_CHECK int stamp_lock(struct stamp *stamp, const struct recording *recording);

/* The first leaves the code out of it. */
bool stamp_has_same_recipe(const struct stamp *stamp);
bool stamp_is_current(const struct stamp *stamp, struct answers *answers);

/* Whether the output was made from another recording, which is no longer where it was. */
bool stamp_is_of_lost_recording(const struct stamp *stamp);

/* Depends again on the stamped files below that folder. False if one is gone. */
bool stamp_renew_files(const struct stamp *stamp, const char *folder);

/* Whether that file is what is left of the stamped output after it was cut or zeroed. */
bool stamp_knows_remains(const struct stamp *stamp, const char *file);

/* Under the lock, once the output has its name. */
MUST_CHECK int stamp_write(struct stamp *stamp, const struct dependencies *dependencies,
			   struct cursor findings, struct cursor code);

#endif
