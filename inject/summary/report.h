/* What both forms of the summary, and the verdict, draw from a run. */
#ifndef INJECT_SUMMARY_REPORT_H
#define INJECT_SUMMARY_REPORT_H

#include "inject/conversion/conversion.h"
#include "inject/stats.h"

struct event_count {
	const char *name;
	uint64_t samples;
};

struct report {
	const struct conversion *conversion;
	VEC(const struct code_file *) missing; /* the greatest loss first */
	VEC(const struct code_file *)
	used, assumed, from_code_dirs, unsaved; /* that ran, by path */
	bool has_wrong_vmlinux;			/* by -k */
	struct event_count events[SAMPLE_KIND_COUNT];
	size_t event_count;
	uint64_t samples;
	struct losses losses;
	struct interval span; /* of the recording; zeros if it has no times */
};

void report_gather(struct report *report, const struct conversion *conversion);
void report_free(struct report *report);

struct ti_stats report_stats(const struct report *report);

/* Fails a run that decoded nothing of its trace, or that --strict or --max-loss rejects. */
MUST_CHECK int report_judge(const struct report *report);

#endif
