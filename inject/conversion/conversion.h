/* One conversion, from opening the input to publishing the output. */
#ifndef INJECT_CONVERSION_CONVERSION_H
#define INJECT_CONVERSION_CONVERSION_H

#include "inject/conversion/planning.h"
#include "inject/output/output.h"

/* What is not reached stays all zeros, so that a failed run has a summary too. */
struct conversion {
	struct settings *settings;
	struct aggregate *aggregate; /* it is open by the time of the run */
	double seconds;		     /* that conversion_run() took */
	struct reader *reader;
	struct sideband sideband;
	struct ingest ingest;
	struct prescan prescan;
	struct plan plan;
	struct stats stats;
	struct output output;
};

void conversion_init(struct conversion *conversion, struct settings *settings,
		     struct aggregate *aggregate);

/* In this order: decode; complete the recording's part of the aggregate. */
MUST_CHECK int conversion_run(struct conversion *conversion);
MUST_CHECK int conversion_finish(struct conversion *conversion);

/* Removes an output that was not published. */
void conversion_free(struct conversion *conversion);

#endif
