#include "inject/output/output.h"

#include <errno.h>

#include "format/feature_check.h"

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
static void copy_new_features(struct output *output, const struct header *input)
{
	struct header *header = &output->writer.header;

	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		if (header->has_feature[feature] || !feature_is_kept(input, feature))
			continue;
		header_copy_feature(header, input, feature);
		if (feature == FEATURE_GROUP_DESC && output->layout.leader)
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

static int open_writer(struct output *output, const struct reader *reader)
{
	const struct settings *settings = output->plan->settings;
	unsigned helpers = settings->zstd_level ? settings->threads : 1;
	struct writer_options how = {
		.path = settings->dump ? "/dev/null" : settings->output,
		.kcore = reader_kcore_directory(reader),
		.zstd_level = settings->zstd_level,
		.threads = settings->threads > 1 ? helpers : 0,
		.keep_unknown = settings->keep_unknown,
	};

	return writer_open(&output->writer, &how);
}

int output_open(struct output *output, const struct plan *plan, const struct ingest *ingest,
		struct stats *stats)
{
	const struct header *input = reader_header(ingest->reader);
	const struct settings *settings = plan->settings;
	struct header *header = &output->writer.header;

	*output = (struct output){
		.plan = plan,
		.stats = stats,
		.filter = filter_is_set(&settings->filter) ? &settings->filter : NULL,
		.to_skip = settings->itrace.skip,
		.first_time = FOREVER,
		.can_refute = ingest->aux_info.has[TRACE_ETM] && !settings->no_code_check,
	};
	if (open_writer(output, ingest->reader))
		return -1;
	output->is_stream = output->writer.destination.is_stream;
	header->big_endian = input->big_endian;
	layout_make(&output->layout, plan, &ingest->aux_info, input, header);
	copy_new_features(output, input);
	if (plan->adds_branch_stacks)
		header_reset_feature(header, FEATURE_BRANCH_STACK);
	describe_events(header);
	return writer_start(&output->writer);
}

static void put_build_id(struct output *output, const struct code_file *file)
{
	const struct build_id_entry entry = { file->id, file->mode, file_listed_name(file) };

	writer_put_build_id(&output->writer, &entry);
}

static void list_unproven_files(struct output *output)
{
	for (size_t i = 0; i < output->unproven.count; i++) {
		if (!file_is_refuted(output->unproven.items[i]))
			put_build_id(output, output->unproven.items[i]);
	}
}

int output_finish(struct output *output, const struct header *input)
{
	struct header *header = &output->writer.header;

	if (output->plan->settings->dump && (fflush(stdout) || ferror(stdout)))
		return fail("standard output: %s", strerror(errno));
	output->writer.destination.is_held = true;
	list_unproven_files(output);
	copy_new_features(output, input);
	describe_events(header);
	if (output->plan->timed && output->last_time && !output->writer.destination.is_stream)
		header_cover_times(header, output->first_time, output->last_time);
	return writer_finish(&output->writer);
}

int output_publish(struct output *output)
{
	return destination_release(&output->writer.destination);
}

void output_close(struct output *output)
{
	layout_free(&output->layout);
	vec_free(&output->unproven);
	writer_close(&output->writer);
}

void output_put_loss(struct output *output, enum gap_reason reason, const struct sample *place)
{
	const struct trace_error error = {
		.code = reason,
		.cpu = place->cpu,
		.pid = place->pid,
		.tid = place->tid,
		.ip = place->ip,
		.time = place->time,
		.message = gap_reason_name(reason),
	};
	struct buffer record = { .big_endian = output->writer.header.big_endian };

	output->stats->gaps[reason]++;
	if (!output->plan->settings->itrace.letters['e'])
		return;
	put_trace_error(&record, &error);
	batch_writer_put_plain(&output->writer.batches, record.bytes, record.size);
	buffer_free(&record);
}

void output_list_file(struct output *output, struct code_file *file)
{
	file->hit = true;
	if (!file->id.size || file->id_is_listed)
		return;
	if (file_id_was_recorded(file) || !output->can_refute)
		put_build_id(output, file);
	else
		*vec_add(&output->unproven) = file;
}

/* At a round, perf delivers everything up to the latest time that it had seen at the one before. */
void output_end_round(struct output *output, uint64_t watermark)
{
	if (output->latest_at_round > watermark)
		return;
	output->latest_at_round = max64(output->latest, output->last_time);
	writer_put_round(&output->writer);
}
