/* A quick first pass over a file's records, for what cannot be known while streaming. */
#ifndef INJECT_INPUT_PRESCAN_H
#define INJECT_INPUT_PRESCAN_H

#include "inject/input/ingest.h"
#include "inject/time_span.h"

struct prescan {
	bool done; /* never for a pipe */
	uint64_t trace_bytes;
	uint64_t etm_bytes, etm_instructions; /* an estimate, if one was asked for */
	struct time_span span;
	size_t buffer_counts[2];      /* with AUX records: if they follow CPUs; if threads */
	size_t unannounced_counts[2]; /* of those, the ones that start without a record */
};

/* Also starts each AUX buffer's `activity`. */
MUST_CHECK int prescan_take(struct prescan *prescan, struct ingest *ingest, bool estimates);

#endif
