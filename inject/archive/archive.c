#include "inject/archive/archive.h"

#include <errno.h>
#include <unistd.h>

#include "base/io.h"
#include "base/protect.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "base/thread.h"
#include "format/destination.h"
#include "format/directory.h"
#include "format/draft.h"
#include "inject/archive/ownership.h"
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
	char *output; /* of its own; or NULL, and then the next two are unused */
	struct stamp stamp;
	struct sum own_sum;
	uint64_t bytes_read;
};

void archive_init(struct archive *archive, const struct settings *settings,
		  const struct ti_settings *given, struct sum *sum)
{
	*archive = (struct archive){
		.settings = settings,
		.given = given,
		.sum = sum,
		.scope = scope_current(),
		.answers = { .code = settings->code.shared, .lock = PTHREAD_MUTEX_INITIALIZER },
		.shard_claim = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

static int make_output_folder(const struct archive *archive)
{
	const char *folder = archive->settings->output;
	const struct recording *recording = archive->inputs.recordings.items;
	char *first = output_path_of(archive->settings, recording);
	bool is_input = is_same_file(first, recording->path);

	free(first);
	if (is_input)
		return fail_as(
			FAILURE_OUTPUT,
			"%s: the recordings lie here, and are never overwritten; name another folder",
			folder);
	return make_folders(folder) ? fail_as(FAILURE_OUTPUT, "%s: %s", folder, strerror(errno))
				    : 0;
}

/* A killed run's draft may be of an output that is up to date, or whose recording is gone. */
static void sweep_output_folders(const struct archive *archive)
{
	struct table swept = { 0 };

	for (size_t i = 0; i < archive->inputs.recordings.count; i++) {
		char *output =
			output_path_of(archive->settings, &archive->inputs.recordings.items[i]);
		char *folder = folder_of(output);
		uint64_t key = table_hash(0, folder, strlen(folder));

		if (!table_get(&swept, key)) {
			table_put(&swept, key, &swept);
			drafts_sweep(folder);
		}
		free(folder);
		free(output);
	}
	table_free(&swept, NULL);
}

int archive_open(struct archive *archive)
{
	const struct settings *settings = archive->settings;

	if (inputs_find(&archive->inputs, settings))
		return -1;
	archive->results = xcalloc(archive->inputs.recordings.count + 1, sizeof(*archive->results));
	if (!settings_fill_folder(settings) || !archive->inputs.recordings.count)
		return 0;
	if (make_output_folder(archive))
		return -1;
	sweep_output_folders(archive);
	archive->recipe = stamp_recipe(settings);
	return 0;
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

/* A file cannot take the place of a directory. */
static void remove_unfit_directory(const struct job *job)
{
	char *kcore = xprintf("%s/kcore_dir", job->recording->path);

	if (!settings_write_recording(&job->settings) || access(kcore, F_OK))
		directory_remove_kcore_recording(job->output);
	free(kcore);
}

static int prepare_output(struct job *job)
{
	if (job->recording->is_nested)
		return fail_as(FAILURE_INPUT,
			       "it lies in a directory that is a recording too, and so has no "
			       "place among the outputs; move it out of there");
	if (refuse_if_foreign(&job->stamp))
		return -1;
	if (make_folders_above(job->output))
		return fail_as(FAILURE_OUTPUT, "%s: %s", job->output, strerror(errno));
	remove_unfit_directory(job);
	return sum_open(&job->own_sum, &job->settings);
}

/* A file may have come to that name during the conversion. */
static int publish_output(struct job *job, struct conversion *engine, const struct report *report)
{
	struct buffer findings;
	int result;

	if (sum_write(&job->own_sum) || check_cancelled() || refuse_if_foreign(&job->stamp) ||
	    conversion_publish(engine) || sum_publish(&job->own_sum))
		return -1;
	findings = findings_of(report, false);
	result = stamp_write(&job->stamp, scope_current()->dependencies, &findings);
	buffer_free(&findings);
	job->result->output_bytes = recording_size(job->output);
	return result;
}

static void add_to_totals(const struct job *job, const struct report *report, bool has_failed)
{
	struct archive *archive = job->archive;
	struct buffer findings = findings_of(report, has_failed);

	pthread_mutex_lock(&archive->lock);
	totals_add_findings(&archive->totals, buffer_cursor(&findings));
	if (!has_failed)
		totals_add_work(&archive->totals, report, job->recording->size,
				job->result->output_bytes);
	pthread_mutex_unlock(&archive->lock);
	buffer_free(&findings);
}

static enum file_status convert(struct job *job)
{
	struct conversion *engine = xzalloc(sizeof(*engine));
	struct report report;
	bool failed;

	conversion_init(engine, &job->settings, job->output ? &job->own_sum : job->archive->sum);
	failed = (job->output && prepare_output(job)) || conversion_run(engine);
	report_gather(&report, engine);
	failed = failed || report_judge(&report) || conversion_finish(engine) ||
		 (job->output && publish_output(job, engine, &report));
	if (job->settings.summary)
		job->result->json = print_to_text(print_json, &report);
	add_to_totals(job, &report, failed);
	report_free(&report);
	conversion_free(engine);
	sum_close(&job->own_sum);
	free(engine);
	return failed ? FILE_FAILED : FILE_CONVERTED;
}

static enum file_status convert_if_allowed(struct job *job)
{
	const struct ti_settings *given = job->archive->given;
	const char *path = job->recording->path;
	const char *veto =
		given->on_recording_start ? given->on_recording_start(given->context, path) : NULL;
	enum file_status status;

	if (veto) {
		error_set("%s", veto);
		return FILE_FAILED;
	}
	status = convert(job);
	if (given->on_recording_end)
		given->on_recording_end(given->context, path);
	return status;
}

static enum file_status keep_output(const struct job *job)
{
	struct archive *archive = job->archive;

	protect_path(job->output, "another output of this run");
	pthread_mutex_lock(&archive->lock);
	totals_add_findings(&archive->totals, job->stamp.stored.findings);
	pthread_mutex_unlock(&archive->lock);
	return FILE_UP_TO_DATE;
}

/* The first look needs no right to write. By the second, another run may have done the work. */
static enum file_status update_output(struct job *job)
{
	struct answers *answers = &job->archive->answers;
	struct scope *scope = scope_current();
	enum file_status status;

	if (stamp_is_current(&job->stamp, answers))
		return keep_output(job);
	if (stamp_lock(&job->stamp))
		return FILE_FAILED;
	if (stamp_is_current(&job->stamp, answers))
		return keep_output(job);
	scope->dependencies = dependencies_new();
	status = convert_if_allowed(job);
	dependencies_free(scope->dependencies);
	scope->dependencies = NULL;
	return status;
}

static enum file_status do_job(struct job *job)
{
	const struct archive *archive = job->archive;
	enum file_status status;

	if (!job->output)
		return convert_if_allowed(job);
	stamp_open(&job->stamp, archive->settings->output, job->output, archive->recipe,
		   job->recording);
	status = update_output(job);
	stamp_close(&job->stamp);
	return status;
}

static struct settings settings_of(struct job *job, size_t index)
{
	struct archive *archive = job->archive;
	struct settings settings = *archive->settings;

	settings.input = job->recording->path;
	settings.output = job->output ? job->output : settings.output;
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
	struct scope scope;

	job.output = output_path_of(archive->settings, job.recording);
	job.settings = settings_of(&job, index);
	scope_init_inside(&scope, archive->scope);
	scope.subject = job.recording->path;
	scope_enter(&scope);
	job.result->status = do_job(&job);
	scope_enter(archive->scope);
	keep_outcome(&job, &scope);
	scope_free(&scope);
	filter_free(&job.settings.filter);
	free(job.output);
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

static int claim_sum(struct archive *archive)
{
	const struct settings *settings = archive->settings;
	char *file =
		xprintf("%s%s", settings->output, is_folder(settings->output) ? "/index.csv" : "");
	bool is_claimed =
		settings->shard_count && settings->format->adds_up && !destination_is_stream(file);

	if (is_claimed)
		archive->shard_claim = claim_for_shard(settings, file);
	free(file);
	return is_claimed && archive->shard_claim < 0 ? -1 : 0;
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
	if (search_check_settings(&settings->code) || claim_sum(archive))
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
	if (settings_fill_folder(settings) && archive->counts[FILE_CONVERTED])
		wait_for_file_clock();
	archive->seconds = stopwatch_now() - start;
	return check_cancelled();
}

int archive_judge(const struct archive *archive)
{
	size_t failed = archive->counts[FILE_FAILED], count = archive->inputs.recordings.count;

	if (!failed)
		return 0;
	return fail("%zu of %zu recordings failed%s", failed, count,
		    failed < count && archive->settings->format->adds_up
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
	if (archive->shard_claim >= 0)
		close(archive->shard_claim);
	answers_free(&archive->answers);
	totals_free(&archive->totals);
	inputs_free(&archive->inputs);
}
