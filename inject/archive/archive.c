#include "inject/archive/archive.h"

#include <errno.h>

#include "base/io.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "base/thread.h"
#include "format/destination.h"
#include "inject/archive/stamp.h"
#include "inject/summary/json.h"

enum {
	/* Sharing the work on less gains nothing while other recordings wait. */
	SMALL_RECORDING_SIZE = 4 << 20
};

/* One recording's conversion. */
struct job {
	struct archive *archive;
	const struct recording *recording;
	struct file_result *result;
	struct settings settings;
	struct stamp stamp; /* if it has an output of its own */
	struct sum own_sum; /* likewise */
	uint64_t bytes_read;
};

static int make_output_folder(const struct archive *archive)
{
	const char *folder = archive->settings->output;
	char *first = archive_output_path(archive, 0);
	bool is_input = is_same_file(first, archive->inputs.recordings.items[0].path);

	free(first);
	if (is_input)
		return fail_as(
			FAILURE_OUTPUT,
			"%s: the recordings lie here, and are never overwritten; name another folder",
			folder);
	return make_folders(folder) ? fail_as(FAILURE_OUTPUT, "%s: %s", folder, strerror(errno))
				    : 0;
}

int archive_open(struct archive *archive)
{
	const struct settings *settings = archive->settings;
	const struct inputs *inputs = &archive->inputs;

	archive->scope = scope_current();
	if (inputs_find(&archive->inputs, settings))
		return -1;
	archive->results = xcalloc(inputs->recordings.count + 1, sizeof(*archive->results));
	if (inputs_refuse_to_overwrite(inputs, settings->output, false) ||
	    (settings_fill_folder(settings) && inputs->recordings.count &&
	     make_output_folder(archive)))
		return -1;
	return settings->summary ? inputs_refuse_to_overwrite(inputs, settings->summary, false) : 0;
}

char *archive_output_path(const struct archive *archive, size_t index)
{
	const char *folder = archive->settings->output;

	if (format_adds_up(archive->settings->format))
		return NULL;
	return xprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
		       archive->inputs.recordings.items[index].relative);
}

static int report_progress(void *context, uint64_t done, uint64_t total)
{
	struct job *job = context;
	struct archive *archive = job->archive;
	const struct callbacks *callbacks = &archive->settings->callbacks;

	(void)total; /* `done` may go past the file's size, if that is compressed */
	done = max64(job->bytes_read, min64(done, job->recording->size));
	pthread_mutex_lock(&archive->lock);
	archive->bytes_read += done - job->bytes_read;
	job->bytes_read = done;
	if (callbacks->on_progress &&
	    callbacks->on_progress(callbacks->context, archive->bytes_read,
				   max64(archive->inputs.bytes, 1)))
		archive->scope->is_cancelled = true;
	pthread_mutex_unlock(&archive->lock);
	return 0;
}

static void print_json(const void *report, FILE *out)
{
	summary_put_details(&(struct json){ .out = out, .depth = ARCHIVE_FILE_DEPTH }, report);
}

static int prepare_output(struct job *job)
{
	const char *output = job->settings.output;

	if (inputs_refuse_to_overwrite(&job->archive->inputs, output, true))
		return -1;
	if (make_folders_above(output))
		return fail_as(FAILURE_OUTPUT, "%s: %s", output, strerror(errno));
	stamp_remove(&job->stamp);
	destination_remove_leftover(output);
	return sum_open(&job->own_sum, &job->settings);
}

static int publish_output(struct job *job, const struct report *report, struct conversion *engine)
{
	if (sum_write(&job->own_sum) || check_cancelled() || conversion_publish(engine) ||
	    sum_publish(&job->own_sum))
		return -1;
	/* The right code may have turned up by the next run. */
	return report_lacks_code(report) ? 0 : stamp_write(&job->stamp, job->settings.output);
}

static enum file_status convert(struct job *job)
{
	struct archive *archive = job->archive;
	struct conversion *engine = xzalloc(sizeof(*engine));
	bool has_output = job->stamp.path, failed;
	struct report report;

	conversion_init(engine, &job->settings, has_output ? &job->own_sum : archive->sum);
	failed = (has_output && prepare_output(job)) || conversion_run(engine);
	report_gather(&report, engine);
	failed = failed || report_judge(&report) || conversion_finish(engine) ||
		 (has_output && publish_output(job, &report, engine));
	if (archive->settings->summary)
		job->result->json = print_to_text(print_json, &report);
	if (has_output && !failed)
		job->result->output_bytes = file_state_of(job->settings.output).size;

	pthread_mutex_lock(&archive->lock);
	totals_add_missing(&archive->totals, &report);
	if (!failed)
		totals_add(&archive->totals, &report, job->recording->size,
			   job->result->output_bytes);
	pthread_mutex_unlock(&archive->lock);

	report_free(&report);
	conversion_free(engine);
	sum_close(&job->own_sum);
	free(engine);
	return failed ? FILE_FAILED : FILE_CONVERTED;
}

static struct settings settings_of(struct job *job, size_t index, const char *output)
{
	struct archive *archive = job->archive;
	struct settings settings = *archive->settings;

	settings.input = job->recording->path;
	settings.output = output ? output : settings.output;
	settings.filter = filter_copy(&settings.filter);
	settings.callbacks = (struct callbacks){ .on_progress = report_progress, .context = job };
	settings.spare_threads = &archive->spare_threads;
	if (job->recording->size < SMALL_RECORDING_SIZE &&
	    archive->inputs.recordings.count - index > settings.threads)
		settings.threads = 1;
	return settings;
}

static void keep_outcome(struct job *job, const struct scope *scope)
{
	const char *path = job->recording->path;
	const char *cause = scope->cause ? scope->cause : "the conversion failed";

	if (job->result->status == FILE_FAILED)
		job->result->failure =
			starts_with(cause, path) ? xstrdup(cause) : xprintf("%s: %s", path, cause);
	for (size_t i = 0; i < scope->note_count; i++)
		note("%s", scope->notes[i]);
	report_progress(job, job->recording->size, 0);
	pthread_mutex_lock(&job->archive->lock);
	job->archive->counts[job->result->status]++;
	pthread_mutex_unlock(&job->archive->lock);
}

static void take_recording(struct archive *archive, size_t index)
{
	struct job job = { .archive = archive,
			   .recording = &archive->inputs.recordings.items[index],
			   .result = &archive->results[index] };
	char *output = archive_output_path(archive, index);
	struct scope scope;

	job.settings = settings_of(&job, index, output);
	if (output)
		job.stamp =
			stamp_new(archive->settings, job.recording->path, job.recording->relative);
	scope_init_inside(&scope, archive->scope);
	scope_enter(&scope);
	job.result->status =
		output && stamp_is_current(&job.stamp, output) ? FILE_UP_TO_DATE : convert(&job);
	scope_enter(archive->scope);
	keep_outcome(&job, &scope);
	scope_free(&scope);
	stamp_free(&job.stamp);
	filter_free(&job.settings.filter);
	free(output);
}

/* When no recording is left, the thread's place goes to those that are still under way. */
static void *take_recordings(void *context)
{
	struct archive *archive = context;

	for (size_t index; !scope_is_cancelled(archive->scope) &&
			   (index = archive->next++) < archive->inputs.recordings.count;)
		take_recording(archive, index);
	archive->spare_threads++;
	return NULL;
}

int archive_run(struct archive *archive)
{
	const struct settings *settings = archive->settings;
	size_t count = min64(settings->threads, max64(archive->inputs.recordings.count, 1));
	VEC(pthread_t) threads = { 0 };
	double start = stopwatch_now();
	pthread_t thread;

	if (!archive->inputs.recordings.count && !settings->shard_count)
		return fail_as(FAILURE_INPUT, "%s%s: there is no recording among the %zu files",
			       settings->operands.items[0],
			       settings->operands.count > 1 ? ", ..." : "",
			       archive->inputs.other_files);
	if (search_check_settings(&settings->code))
		return -1;
	archive->spare_threads = (int)(settings->threads - count);
	notes_sort(true);
	while (threads.count + 1 < count && thread_start(&thread, take_recordings, archive))
		*vec_add(&threads) = thread;
	take_recordings(archive);
	for (size_t i = 0; i < threads.count; i++)
		pthread_join(threads.items[i], NULL);
	notes_sort(false);
	vec_free(&threads);
	totals_sort(&archive->totals);
	archive->seconds = stopwatch_now() - start;
	return check_cancelled();
}

int archive_judge(const struct archive *archive)
{
	size_t failed = archive->counts[FILE_FAILED], count = archive->inputs.recordings.count;

	if (!failed)
		return 0;
	return fail("%zu of %zu recordings failed%s", failed, count,
		    failed < count && format_adds_up(archive->settings->format)
			    ? "; the output holds the others"
			    : "");
}

void archive_free(struct archive *archive)
{
	for (size_t i = 0; archive->results && i < archive->inputs.recordings.count; i++) {
		free(archive->results[i].failure);
		free(archive->results[i].json);
	}
	free(archive->results);
	totals_free(&archive->totals);
	inputs_free(&archive->inputs);
}
