/* What the reports on many recordings add up to. */
#ifndef INJECT_ARCHIVE_TOTALS_H
#define INJECT_ARCHIVE_TOTALS_H

#include "inject/summary/report.h"

enum {
	ARCHIVE_FILE_DEPTH = 3 /* of a recording's fields in the JSON summary */
};

/* A file of code that some recordings lack, or that could not be saved. */
struct wanted_code {
	char *path, *reason;
	struct build_id id;
	uint64_t recordings, lost_bytes;
};

struct wanted_list {
	VEC(struct wanted_code *) list;
	struct table by_identity;
};

/* All zeros is an empty one. */
struct totals {
	/* Of those that were converted. */
	struct ti_stats stats;
	uint64_t input_bytes, output_bytes;

	/* Of those that are up to date too. */
	uint64_t lost_bytes, whole_bytes; /* as in struct losses */
	uint64_t with_losses, with_warnings;
	struct wanted_list unsaved;

	struct wanted_list missing; /* of those that failed too */
};

/* What a recording lacks and has lost, in a form that its stamp can keep. */
struct buffer findings_of(const struct report *report, bool has_failed);
void totals_add_findings(struct totals *totals, struct cursor findings);

/* For one that was converted. */
void totals_add_work(struct totals *totals, const struct report *report, uint64_t input_bytes,
		     uint64_t output_bytes);

/* Puts the greatest loss first. */
void totals_sort(struct totals *totals);
void totals_free(struct totals *totals);

#endif
