#include "inject/output/output.h"

enum {
	FULL_BATCH_SIZE = 256 << 10,
	FULL_BATCH_RANGES = 12 << 10, /* which the CPU's cache still holds */
};

const struct consumer *consumer_for(const struct settings *settings)
{
	/* With nowhere to write to, the trace is for the library's caller. */
	return settings->output || settings->format->medium == MEDIUM_DUMP
		       ? settings->format->consumer
		       : &callback_consumer;
}

struct needs needs_of(const struct settings *settings)
{
	return consumer_for(settings)->needs(settings);
}

static void start_worker(const struct output *output, struct worker *worker)
{
	worker->state = output->consumer->new_worker ? output->consumer->new_worker(output) : NULL;
}

static void end_worker(const struct output *output, struct worker *worker)
{
	if (worker->state)
		output->consumer->free_worker(worker->state);
	free(worker->functions);
	block_counts_empty(&worker->block_counts, NULL);
	record_counts_free(&worker->record_counts);
}

static void free_contents(struct batch *batch)
{
	buffer_free(&batch->bytes);
	vec_free(&batch->files);
	range_counts_free(&batch->range_counts);
}

int output_open(struct output *output, const struct plan *plan, const struct ingest *ingest,
		struct aggregate *aggregate, struct stats *stats)
{
	const struct settings *settings = plan->settings;
	const struct consumer *consumer = consumer_for(settings);

	*output = (struct output){
		.plan = plan,
		.consumer = consumer,
		.needs = needs_of(settings),
		.filter = filter_is_set(&settings->filter) ? &settings->filter : NULL,
		.is_stream = true,
		.aggregate = aggregate,
		.stats = stats,
		.batch = { .output = output,
			   .in_turn = output,
			   .worker = &output->worker,
			   .counts.first_time = FOREVER },
		.to_skip = needs_of(settings).samples ? settings->itrace.skip : 0,
		.first_time = FOREVER,
	};
	output->needs.spe_records |=
		output->needs.calls && !plan->has_etm && !output->needs.record_counts;
	if (consumer->open && consumer->open(output, ingest))
		return -1;
	start_worker(output, &output->worker);
	return 0;
}

int output_finish(struct output *output, const struct header *input)
{
	block_counts_empty(&output->worker.block_counts, &output->range_counts);
	record_counts_flush(&output->worker.record_counts);
	return output->consumer->finish ? output->consumer->finish(output, input) : 0;
}

void output_close(struct output *output)
{
	if (output->consumer->close)
		output->consumer->close(output);
	end_worker(output, &output->worker);
	free_contents(&output->batch);
	range_counts_free(&output->range_counts);
}

struct worker *worker_new(const struct output *output)
{
	struct worker *worker = xzalloc(sizeof(*worker));

	start_worker(output, worker);
	return worker;
}

void worker_free(const struct output *output, struct worker *worker)
{
	end_worker(output, worker);
	free(worker);
}

struct batch *batch_new(const struct output *output)
{
	struct batch *batch = xzalloc(sizeof(*batch));

	batch->output = output;
	batch->counts.first_time = FOREVER;
	return batch;
}

void batch_free(struct batch *batch)
{
	free_contents(batch);
	free(batch);
}

bool batch_keeps(struct batch *batch, const struct sample *place)
{
	const struct filter *filter = batch->output->filter;

	return !filter || filter_passes(filter, &batch->counts.filter_outcome, place->time,
					place->cpu, place->pid, place->tid);
}

struct buffer *batch_room(struct batch *batch)
{
	if (batch->in_turn && batch->bytes.size >= FULL_BATCH_SIZE)
		output_commit(batch->in_turn, batch);
	return &batch->bytes;
}

bool batch_admits(struct batch *batch, const struct sample *sample)
{
	if (batch->in_turn && batch->output->to_skip) {
		batch->in_turn->to_skip--;
		return false;
	}
	if (!batch_keeps(batch, sample))
		return false;
	batch_room(batch);
	return true;
}

void batch_put_range(struct batch *batch, uint64_t first, const struct sample *sample)
{
	if (!batch_keeps(batch, sample))
		return;
	batch_room(batch);
	batch->output->consumer->add_range(batch, first, sample);
}

void batch_put_spe_record(struct batch *batch, const struct spe_record *record,
			  const struct site *site, const struct sample *sample)
{
	if (!batch_keeps(batch, sample))
		return;
	batch_room(batch);
	batch->output->consumer->add_spe_record(batch, record, site, sample);
}

void batch_put_loss(struct batch *batch, enum gap_reason reason, const struct sample *place)
{
	if (!batch->output->consumer->add_loss)
		return;
	batch_room(batch);
	batch->output->consumer->add_loss(batch, reason, place);
}

static void add_counts(struct output *output, const struct batch_counts *counts)
{
	struct stats *stats = output->stats;

	for (unsigned kind = 0; kind < SAMPLE_KIND_COUNT; kind++)
		output->counts[kind] += counts->samples[kind];
	output->first_time = min64(output->first_time, counts->first_time);
	output->last_time = max64(output->last_time, counts->last_time);
	filter_outcome_add(&output->filter_outcome, &counts->filter_outcome);
	stats->chains += counts->chains;
	stats->cut_chains += counts->cut_chains;
	stats->used_trace_time |= counts->used_trace_time;
	stats->counted_without_time |= counts->counted_without_time;
}

static void take_files(struct output *output, const struct batch *batch)
{
	for (size_t i = 0; i < batch->files.count; i++) {
		struct code_file *file = batch->files.items[i];

		if (file->hit)
			continue;
		file->hit = true;
		if (output->consumer->take_file)
			output->consumer->take_file(output, file);
	}
}

/* Returns whether the output can go on. */
static bool hand_over(struct output *output, struct batch *batch)
{
	take_files(output, batch);
	if (batch->bytes.size && !output->has_failed &&
	    output->consumer->commit(output, &batch->bytes))
		output->has_failed = true;
	batch->bytes.size = batch->files.count = 0;
	return !output->has_failed;
}

void output_commit(struct output *output, struct batch *batch)
{
	hand_over(output, &output->batch);
	hand_over(output, batch);
	add_counts(output, &batch->counts);
	batch->counts = (struct batch_counts){ .first_time = FOREVER };
	if (batch->range_counts.count >= FULL_BATCH_RANGES)
		range_counts_merge(&output->range_counts, &batch->range_counts);
}

void output_commit_last(struct output *output, struct batch *batch)
{
	output_commit(output, batch);
	range_counts_merge(&output->range_counts, &batch->range_counts);
}

void output_merge_worker(struct output *output, struct worker *worker)
{
	block_counts_empty(&worker->block_counts, &output->range_counts);
	if (output->needs.record_counts)
		record_counts_merge(&output->worker.record_counts, &worker->record_counts);
	if (output->consumer->merge_worker)
		output->consumer->merge_worker(output, worker->state);
}

void output_take_piece(struct output *output, const struct decoded_piece *decoded)
{
	if (output->consumer->take_piece && hand_over(output, &output->batch))
		output->has_failed = output->consumer->take_piece(output, decoded);
}

void output_take_sample(struct output *output, const struct entry *entry, uint64_t replace,
			const struct sample *changes)
{
	if (output->consumer->take_sample && hand_over(output, &output->batch))
		output->has_failed = output->consumer->take_sample(output, entry, replace, changes);
}

void output_take_record(struct output *output, const struct entry *entry)
{
	if (output->consumer->take_record && hand_over(output, &output->batch))
		output->has_failed = output->consumer->take_record(output, entry);
}

void output_end_round(struct output *output, uint64_t watermark)
{
	output_commit(output, &output->batch);
	if (output->consumer->end_round && !output->has_failed)
		output->consumer->end_round(output, watermark);
}

void output_flush(struct output *output)
{
	if (output->consumer->flush && hand_over(output, &output->batch))
		output->has_failed = output->consumer->flush(output);
}

bool output_keeps_sample(struct output *output, const struct entry *entry)
{
	const struct origin *origin = &entry->origin;

	return !output_strips(output) &&
	       (!output->filter ||
		filter_passes(output->filter, &output->filter_outcome, origin->time, origin->cpu,
			      origin->pid, origin->tid));
}
