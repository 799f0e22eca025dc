/* Passes the recording's own records on, in the layout of the output. */
#ifndef INJECT_OUTPUT_PASSTHROUGH_H
#define INJECT_OUTPUT_PASSTHROUGH_H

#include "inject/input/entry.h"
#include "inject/output/output.h"

/* For any record but a sample or a round. */
void passthrough_record(struct output *output, const struct entry *entry);

/* Whether the sample survives --strip and the filters. */
bool passthrough_keeps_sample(struct output *output, const struct entry *entry);

/* `replace` and `changes` are as for sample_rewrite(), or 0 and NULL. */
MUST_CHECK int passthrough_sample(struct output *output, const struct entry *entry,
				  uint64_t replace, const struct sample *changes);

#endif
