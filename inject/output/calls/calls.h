/* What --format=folded, functions and timeline have in common. */
#ifndef INJECT_OUTPUT_CALLS_CALLS_H
#define INJECT_OUTPUT_CALLS_CALLS_H

#include "format/text_output.h"
#include "inject/stacks/ledger.h"
#include "inject/stacks/root.h"

/* A format's aggregate starts with this. */
struct calls_aggregate {
	struct labels labels;
	struct text_output output;
	bool has_calls, has_records, lacks_time; /* some recording does */
	uint64_t lines;
};

/* Steps of an aggregate. The first makes its state, of that size, and the second ends its write().
 */
MUST_CHECK int calls_open_aggregate(struct aggregate *aggregate, size_t size);
MUST_CHECK int calls_finish_aggregate(struct aggregate *aggregate);
void calls_close_aggregate(struct aggregate *aggregate);

/* With the aggregate's lock, for a recording that has shown any function. */
void calls_count_recording(struct calls_aggregate *aggregate, const struct plan *plan);

/* These begin the summary's line on what was written, and add one on how to open that. */
void calls_print_lines(const struct calls_aggregate *aggregate, const char *noun, FILE *out);
void calls_suggest_viewer(const struct aggregate *aggregate, FILE *out);

/* Sets the output's names. `timed_by` is what needs ETM's times, for a message; or NULL. */
MUST_CHECK int calls_open(struct output *output, const struct ingest *ingest, const char *timed_by);

/* Steps of a consumer. SPE and BRBE show no calls, so each record is a stack of one frame. */
void calls_add_spe_record(struct batch *batch, const struct spe_record *record,
			  const struct site *site, const struct sample *place);
int calls_commit(struct output *output, const struct buffer *batch);
int calls_take_sample(struct output *output, const struct entry *entry, uint64_t replace,
		      const struct sample *changes);
int calls_take_record(struct output *output, const struct entry *entry);
void calls_close(struct output *output);

/* For ETM trace without trace time: the cause, as a clause. */
const char *calls_why_undated(const struct plan *plan);

#endif
