#include "inject/output/perf_data.h"

#include "format/header.h"
#include "inject/code/save.h"
#include "inject/output/provenance.h"

static struct needs needs(const struct settings *settings)
{
	(void)settings;
	return (struct needs){ .samples = true, .call_stacks = true };
}

static bool feature_is_kept(const struct header *input, unsigned feature)
{
	if (!input->has_feature[feature] || feature == FEATURE_AUXTRACE ||
	    feature == FEATURE_COMPRESSED || feature == FEATURE_DIR_FORMAT)
		return false;
	if (feature_is_sound(input, feature))
		return true;
	if (input->features[feature].size)
		note("header feature %u would keep perf from reading the later ones and is left out",
		     feature);
	return false;
}

/* A pipe may bring features at any time, so this is done again at the end. */
static void copy_new_features(struct perf_data *perf, const struct header *input)
{
	struct header *header = &perf->writer.header;

	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		if (header->has_feature[feature] || !feature_is_kept(input, feature))
			continue;
		header_copy_feature(header, input, feature);
		if (feature == FEATURE_GROUP_DESC && perf->attrs.leader)
			header_shift_groups(header);
	}
}

/* EVENT_DESC repeats the attrs, so it must also shrink with them. */
static void describe_events(struct header *header)
{
	bool has_names = header->has_feature[FEATURE_EVENT_DESC];

	for (size_t i = 0; i < header->events.count; i++)
		has_names |= header->events.items[i]->name != NULL;
	if (has_names)
		header_describe_events(header);
}

/* Where samples are made in parallel, committing is a thread's job already. */
static unsigned writer_threads(const struct plan *plan)
{
	const struct settings *settings = plan->settings;

	if (settings->threads <= 1)
		return 0;
	if (settings->given->compression_level)
		return settings->threads;
	return plan->merges || (!plan->has_etm && !plan->has_spe);
}

static int open_output(struct output *output, const struct ingest *ingest)
{
	const struct header *input = reader_header(ingest->reader);
	const struct plan *plan = output->plan;
	const struct writer_options options = {
		.path = plan->settings->output,
		.kcore = reader_kcore_directory(ingest->reader),
		.zstd_level = (int)plan->settings->given->compression_level,
		.threads = writer_threads(plan),
		.keep_unknown = plan->settings->given->keep_unknown,
		.write_seconds = &output->write_seconds,
	};
	struct perf_data *perf = output->state = xzalloc(sizeof(*perf));
	struct header *header = &perf->writer.header;

	perf->can_refute = plan->has_etm && !plan->settings->given->no_code_check;
	if (writer_open(&perf->writer, &options))
		return -1;
	output->is_stream = perf->writer.destination.is_stream;
	header->big_endian = input->big_endian;
	attrs_make(&perf->attrs, plan, &ingest->aux_info, input, header);
	copy_new_features(perf, input);
	provenance_put(header, input, plan->settings, NULL);
	if (plan->adds_branch_stacks)
		header_reset_feature(header, FEATURE_BRANCH_STACK);
	describe_events(header);
	return writer_start(&perf->writer);
}

static void add_sample(struct batch *batch, enum sample_kind kind, const struct sample *sample)
{
	const struct perf_data *perf = batch->output->state;

	batch->bytes.size += sample_encode(perf->attrs.events[kind], sample,
					   buffer_room(&batch->bytes, sample_max_size(sample)));
}

static void add_loss(struct batch *batch, enum gap_reason reason, const struct sample *place)
{
	const struct perf_data *perf = batch->output->state;
	const struct trace_error error = {
		.code = reason,
		.cpu = place->cpu,
		.pid = place->pid,
		.tid = place->tid,
		.ip = place->ip,
		.time = place->time,
		.message = gap_reason_name(reason),
	};

	if (!batch->output->plan->settings->itrace.letters['e'])
		return;
	batch->bytes.big_endian = perf->writer.header.big_endian;
	put_trace_error(&batch->bytes, &error);
}

static int check_writer(const struct perf_data *perf)
{
	return parcel_writer_has_failed(&perf->writer.parcels) ? -1 : 0;
}

static int commit(struct output *output, const struct buffer *batch)
{
	struct perf_data *perf = output->state;

	writer_put_records(&perf->writer, batch->bytes, batch->size);
	return check_writer(perf);
}

static int take_sample(struct output *output, const struct entry *entry, uint64_t replace,
		       const struct sample *changes)
{
	return passthrough_sample(output, entry, replace, changes) ? -1
								   : check_writer(output->state);
}

static int take_record(struct output *output, const struct entry *entry)
{
	passthrough_record(output, entry);
	return check_writer(output->state);
}

static struct build_id listed_id(const struct output *output, const struct code_file *file)
{
	return output->plan->settings->given->save_code ? file_saved_id(file) : file->id;
}

static void put_build_id(struct output *output, const struct code_file *file)
{
	struct perf_data *perf = output->state;
	const struct build_id_entry entry = { listed_id(output, file), file->mode,
					      file_listed_name(file) };

	writer_put_build_id(&perf->writer, &entry);
}

/* A build ID that was not recorded waits for the end of the trace. */
static void take_file(struct output *output, const struct code_file *file)
{
	struct perf_data *perf = output->state;

	if (!listed_id(output, file).size || file->id_is_listed || file->may_be_unrelated)
		return;
	if (file_id_was_recorded(file) || !perf->can_refute)
		put_build_id(output, file);
	else
		*vec_add(&perf->unproven) = file;
}

/* At a round, perf delivers everything up to the latest time that it had seen at the one before. */
static void end_round(struct output *output, uint64_t watermark)
{
	struct perf_data *perf = output->state;

	if (perf->latest_at_round > watermark)
		return;
	perf->latest_at_round = max64(perf->latest, output->last_time);
	writer_put_round(&perf->writer);
}

static int flush(struct output *output)
{
	return parcel_writer_flush(&((struct perf_data *)output->state)->writer.parcels);
}

static int finish(struct output *output, const struct header *input)
{
	struct perf_data *perf = output->state;
	struct header *header = &perf->writer.header;

	for (size_t i = 0; i < perf->unproven.count; i++) {
		if (!file_is_refuted(perf->unproven.items[i]))
			put_build_id(output, perf->unproven.items[i]);
	}
	copy_new_features(perf, input);
	provenance_put(header, input, output->plan->settings, output->stats);
	perf->writer.feature_sent[FEATURE_COMMAND_LINE] = false;
	describe_events(header);
	if (output->plan->timed && output->last_time && !output->is_stream)
		header_cover_times(header, output->first_time, output->last_time);
	perf->writer.destination.is_held = true;
	output->aggregate->destination = &perf->writer.destination;
	return writer_finish(&perf->writer);
}

static void close_output(struct output *output)
{
	struct perf_data *perf = output->state;

	attrs_free(&perf->attrs);
	vec_free(&perf->unproven);
	writer_close(&perf->writer);
	free(perf);
}

const struct consumer perf_data_consumer = {
	.needs = needs,
	.open = open_output,
	.add_sample = add_sample,
	.add_loss = add_loss,
	.commit = commit,
	.take_sample = take_sample,
	.take_record = take_record,
	.take_file = take_file,
	.end_round = end_round,
	.flush = flush,
	.finish = finish,
	.close = close_output,
};
