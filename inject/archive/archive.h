/*
 * A run over a list of recordings, several at a time: each to a file in a folder, or all into one
 * aggregate. A recording whose output the user has named is a list of one.
 */
#ifndef INJECT_ARCHIVE_ARCHIVE_H
#define INJECT_ARCHIVE_ARCHIVE_H

#include "base/scope.h"
#include "inject/archive/folder.h"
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
	struct inputs inputs;
	struct scope *scope;
	double seconds;

	/* Where the outputs go: one of these three. */
	struct job *only; /* its failure, progress and summary are the run's own */
	struct folder folder;
	struct aggregate aggregate;
	int shard_claim; /* on the aggregate, or -1 */

	atomic_size_t next;	  /* of the recordings */
	atomic_int spare_threads; /* that no recording is left for */
	struct file_result *results;

	pthread_mutex_t lock; /* guards the rest, and is held for the caller's on_progress */
	size_t counts[FILE_STATUS_COUNT];
	uint64_t bytes_read;
	struct totals totals;
};

void archive_init(struct archive *archive, const struct settings *settings);

/*
 * In this order: find the recordings; convert them, which fails unless there is an output; fail if
 * any of many recordings has; let the output replace an earlier one.
 */
MUST_CHECK int archive_open(struct archive *archive);
MUST_CHECK int archive_run(struct archive *archive);
MUST_CHECK int archive_judge(const struct archive *archive);
MUST_CHECK int archive_publish(struct archive *archive);

struct ti_stats archive_stats(const struct archive *archive);

void archive_free(struct archive *archive);

#endif
