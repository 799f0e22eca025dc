/* What both forms of the summary, and the verdict, draw from a run. */
#ifndef INJECT_SUMMARY_FINDINGS_H
#define INJECT_SUMMARY_FINDINGS_H

#include "inject/conversion.h"
#include "inject/summary/loss.h"

struct event_count {
	const char *name;
	uint64_t samples;
};

struct findings {
	const struct conversion *conversion;
	VEC(const struct code_file *) missing;		       /* the greatest loss first */
	VEC(const struct code_file *) assumed, from_code_dirs; /* that ran, by path */
	struct event_count events[PRODUCT_COUNT];
	size_t event_count;
	uint64_t samples;
	struct losses losses;
};

void findings_gather(struct findings *findings, const struct conversion *conversion);
void findings_free(struct findings *findings);

/* Fails a run that decoded nothing of its trace, or that --strict or --max-loss rejects. */
MUST_CHECK int findings_judge(const struct findings *findings);

#endif
