/*
 * Converts many recordings, several at a time: each to a file in a folder, or all into one sum.
 * Each has a scope of its own, so that its failure is not the others'.
 */
#ifndef INJECT_ARCHIVE_ARCHIVE_H
#define INJECT_ARCHIVE_ARCHIVE_H

#include "base/scope.h"
#include "inject/archive/answers.h"
#include "inject/archive/inputs.h"
#include "inject/archive/totals.h"

enum file_status {
	FILE_NOT_REACHED,
	FILE_CONVERTED,
	FILE_UP_TO_DATE,
	FILE_FAILED,
	FILE_STATUS_COUNT
};

struct file_result {
	enum file_status status;
	uint64_t output_bytes;
	char *failure; /* names the file */
	char *json;    /* the rest of its object in the summary, if one is written */
};

struct archive {
	const struct settings *settings;
	const struct ti_settings *given;
	struct sum *sum;
	struct inputs inputs;
	struct scope *scope;
	double seconds;
	uint64_t recipe; /* see stamp.h */
	struct answers answers;
	int shard_claim; /* or -1 */

	atomic_size_t next;	  /* of the recordings */
	atomic_int spare_threads; /* that no recording is left for */
	struct file_result *results;

	pthread_mutex_t lock; /* guards the rest, and is held for the caller's on_progress */
	size_t counts[FILE_STATUS_COUNT];
	uint64_t bytes_read;
	struct totals totals;
};

void archive_init(struct archive *archive, const struct settings *settings,
		  const struct ti_settings *given, struct sum *sum);

/* In this order. Neither fails for one bad recording. The sum is open by the time of the second. */
MUST_CHECK int archive_open(struct archive *archive);
MUST_CHECK int archive_run(struct archive *archive);

/* Fails if any recording has. */
MUST_CHECK int archive_judge(const struct archive *archive);

void archive_free(struct archive *archive);

#endif
