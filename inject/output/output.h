/* The output as the samplers see it. Only the worker whose turn it is may use it. */
#ifndef INJECT_OUTPUT_OUTPUT_H
#define INJECT_OUTPUT_OUTPUT_H

#include "format/writer.h"
#include "inject/code/file.h"
#include "inject/input/ingest.h"
#include "inject/output/layout.h"
#include "inject/stats.h"

struct output {
	const struct plan *plan;
	struct stats *stats;
	struct writer writer;
	struct layout layout;
	const struct filter *filter; /* NULL if all samples pass */
	struct filter_outcome filter_outcome;
	bool is_stream; /* no file is left for perf to read */
	uint64_t to_skip;
	uint64_t counts[SAMPLE_KIND_COUNT];
	bool can_refute; /* the trace may show that a file is not the one that ran */
	VEC(const struct code_file *) unproven; /* hit, with a build ID that was not recorded */

	uint64_t first_time, last_time;	  /* of the samples made */
	uint64_t latest, latest_at_round; /* of all records */
};

/* Close it whether or not this succeeds. */
MUST_CHECK int output_open(struct output *output, const struct plan *plan,
			   const struct ingest *ingest, struct stats *stats);
MUST_CHECK int output_finish(struct output *output, const struct header *input);
MUST_CHECK int output_publish(struct output *output);
void output_close(struct output *output);

/* False if the options leave it out. */
static inline bool output_put_sample(struct output *output, enum sample_kind kind,
				     const struct sample *sample)
{
	if (output->to_skip) {
		output->to_skip--;
		return false;
	}
	if (output->filter && !filter_passes(output->filter, &output->filter_outcome, sample->time,
					     sample->cpu, sample->pid, sample->tid))
		return false;
	output->counts[kind]++;
	output->first_time = min64(output->first_time, sample->time);
	output->last_time = max64(output->last_time, sample->time);
	writer_put_sample(&output->writer, output->layout.events[kind], sample);
	return true;
}

/* Counts a gap that lost trace, and writes an error record if asked to. `place` says where. */
void output_put_loss(struct output *output, enum gap_reason reason, const struct sample *place);

void output_list_file(struct output *output, struct code_file *file);

/* Lists the file's build ID once. One that was not recorded waits for the end of the trace. */
static inline void output_hit_file(struct output *output, struct code_file *file)
{
	if (!file->hit)
		output_list_file(output, file);
}

/* Ends a round if perf's promise holds, given that nothing later is older than `watermark`. */
void output_end_round(struct output *output, uint64_t watermark);

#endif
