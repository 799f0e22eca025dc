/* The state of the consumer that writes a perf.data. */
#ifndef INJECT_OUTPUT_PERF_DATA_H
#define INJECT_OUTPUT_PERF_DATA_H

#include "format/writer.h"
#include "inject/output/attrs.h"
#include "inject/output/output.h"

struct perf_data {
	struct writer writer;
	struct attrs attrs;
	bool can_refute; /* the trace may show that a file is not the one that ran */
	VEC(const struct code_file *) unproven; /* hit, with a build ID that was not recorded */
	uint64_t latest, latest_at_round;	/* of all records */
};

/* These pass the recording's own records on, under the output's events: see struct consumer. */
void passthrough_record(struct output *output, const struct entry *entry);
MUST_CHECK int passthrough_sample(struct output *output, const struct entry *entry,
				  uint64_t replace, const struct sample *changes);

#endif
