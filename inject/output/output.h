/*
 * The output as the samplers see it. It filters and counts what they make, and hands that to the
 * consumer in batches.
 */
#ifndef INJECT_OUTPUT_OUTPUT_H
#define INJECT_OUTPUT_OUTPUT_H

#include "inject/output/block_counts.h"
#include "inject/output/consumer.h"
#include "inject/output/record_counts.h"
#include "inject/stats.h"

/* What one thread keeps from batch to batch. */
struct worker {
	void *state;			  /* the consumer's */
	struct function_cache *functions; /* once it has followed calls */
	struct block_counts block_counts;
	struct record_counts record_counts;
};

/* What one thread has made of a stretch of trace. */
struct batch {
	const struct output *output;
	struct output *in_turn;	  /* the same, if all that comes before has been committed */
	struct worker *worker;	  /* of the thread that adds to it */
	const struct query *when; /* the times and the horizon of the trace that is being added */
	struct buffer bytes;	  /* the consumer's */
	VEC(struct code_file *) files; /* that ran */
	/* These need no order, so they stay over many commits. */
	struct range_counts range_counts;
	struct batch_counts {
		uint64_t samples[SAMPLE_KIND_COUNT];
		uint64_t first_time, last_time;
		struct filter_outcome filter_outcome;
		uint64_t chains, cut_chains;
		bool used_trace_time, counted_without_time;
	} counts;
};

struct output {
	/* These do not change once it is open. */
	const struct plan *plan;
	const struct consumer *consumer;
	struct needs needs;
	struct aggregate *aggregate;
	const struct filter *filter; /* NULL if all samples pass */
	bool is_stream;		     /* no file is left for perf to read */
	struct names *names;	     /* the consumer's, if it needs calls */

	/* For the thread that commits. */
	void *state; /* the consumer's */
	struct stats *stats;
	struct batch batch;   /* for what is made in its turn */
	struct worker worker; /* likewise */
	bool has_failed;
	uint64_t to_skip; /* until it is 0, all is made in its turn */
	uint64_t counts[SAMPLE_KIND_COUNT];
	uint64_t first_time, last_time; /* of the samples */
	struct filter_outcome filter_outcome;
	struct range_counts range_counts;
	double write_seconds; /* spent in writing, or in the caller's callbacks */
};

/* Close it whether or not this succeeds. */
MUST_CHECK int output_open(struct output *output, const struct plan *plan,
			   const struct ingest *ingest, struct aggregate *aggregate,
			   struct stats *stats);
MUST_CHECK int output_finish(struct output *output, const struct header *input);
void output_close(struct output *output);

/* For any thread. */

struct worker *worker_new(const struct output *output) NEVER_NULL;
void worker_free(const struct output *output, struct worker *worker);
struct batch *batch_new(const struct output *output) NEVER_NULL;
void batch_free(struct batch *batch);

/* The batch's bytes, to add to. If it is in its turn, it may commit them first. */
struct buffer *batch_room(struct batch *batch) NEVER_NULL;

/* Whether the filters let what happened at that place pass. */
bool batch_keeps(struct batch *batch, const struct sample *place);

/* The part of batch_put_sample() that only a filter or a batch in its turn needs. */
bool batch_admits(struct batch *batch, const struct sample *sample);

/* False if the settings leave it out. */
static inline bool batch_put_sample(struct batch *batch, enum sample_kind kind,
				    const struct sample *sample)
{
	const struct output *output = batch->output;
	struct batch_counts *counts = &batch->counts;

	if ((batch->in_turn || output->filter) && !batch_admits(batch, sample))
		return false;
	counts->samples[kind]++;
	counts->first_time = min64(counts->first_time, sample->time);
	counts->last_time = max64(counts->last_time, sample->time);
	if (output->consumer->add_sample)
		output->consumer->add_sample(batch, kind, sample);
	return true;
}

/* These three are as in struct consumer. */
void batch_put_range(struct batch *batch, uint64_t first, const struct sample *sample);
void batch_put_spe_record(struct batch *batch, const struct spe_record *record,
			  const struct site *site, const struct sample *sample);
void batch_put_loss(struct batch *batch, enum gap_reason reason, const struct sample *place);

static inline void batch_count_chain(struct batch *batch, bool is_cut)
{
	batch->counts.chains++;
	batch->counts.cut_chains += is_cut;
}

static inline void batch_hit_file(struct batch *batch, struct code_file *file)
{
	if (!batch->files.count || *vec_last(&batch->files) != file)
		*vec_add(&batch->files) = file;
}

/*
 * For the thread that commits. Each first commits the output's own batch. After a failure they do
 * nothing, and `has_failed` is set.
 */

/* Empties the batch. Only the second also takes all of its range counts. */
void output_commit(struct output *output, struct batch *batch);
void output_commit_last(struct output *output, struct batch *batch);
/* After the worker's last batch. */
void output_merge_worker(struct output *output, struct worker *worker);
void output_take_piece(struct output *output, const struct decoded_piece *decoded);
void output_take_sample(struct output *output, const struct entry *entry, uint64_t replace,
			const struct sample *changes);
void output_take_record(struct output *output, const struct entry *entry);
void output_end_round(struct output *output, uint64_t watermark);
void output_flush(struct output *output);

/* Whether one of the recording's own samples survives --strip and the filters. */
bool output_keeps_sample(struct output *output, const struct entry *entry);

static inline bool output_strips(const struct output *output)
{
	return output->plan->settings->given->strip && plan_makes_samples(output->plan);
}

#endif
