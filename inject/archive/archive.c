#include "inject/archive/archive.h"

#include <unistd.h>

#include "base/readable.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "base/thread.h"
#include "format/directory.h"
#include "inject/archive/ownership.h"
#include "inject/summary/json.h"

enum {
	/* Sharing the work on less gains nothing while other recordings wait. */
	SMALL_RECORDING_SIZE = 4 << 20
};

/* A recording of the list, while a thread has it. */
struct turn {
	struct archive *archive;
	const struct recording *recording;
	struct file_result *result;
	struct settings settings;
	uint64_t bytes_read;
};

void archive_init(struct archive *archive, const struct settings *settings)
{
	*archive = (struct archive){ .settings = settings,
				     .scope = scope_current(),
				     .shard_claim = -1,
				     .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!settings->operands.count)
		archive->only = job_new(settings, NULL);
}

int archive_open(struct archive *archive)
{
	const struct settings *settings = archive->settings;

	if (inputs_find(&archive->inputs, settings))
		return -1;
	archive->results = xcalloc(archive->inputs.recordings.count, sizeof(*archive->results));
	return settings_fill_folder(settings)
		       ? folder_open(&archive->folder, settings, &archive->inputs)
		       : 0;
}

static int report_progress(void *context, uint64_t done, uint64_t total)
{
	struct turn *turn = context;
	struct archive *archive = turn->archive;
	const struct callbacks *callbacks = &archive->settings->callbacks;

	(void)total; /* `done` may go past the file's size, if that is compressed */
	done = max64(turn->bytes_read, min64(done, turn->recording->size));
	pthread_mutex_lock(&archive->lock);
	archive->bytes_read += done - turn->bytes_read;
	turn->bytes_read = done;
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

static void add_findings(struct archive *archive, struct cursor findings)
{
	pthread_mutex_lock(&archive->lock);
	totals_add_findings(&archive->totals, findings);
	pthread_mutex_unlock(&archive->lock);
}

static void add_to_totals(const struct turn *turn, const struct report *report, bool has_failed)
{
	struct archive *archive = turn->archive;
	struct buffer findings = findings_of(report, has_failed);

	add_findings(archive, buffer_cursor(&findings));
	buffer_free(&findings);
	pthread_mutex_lock(&archive->lock);
	if (!has_failed)
		totals_add_work(&archive->totals, report, turn->recording->size,
				turn->result->output_bytes);
	pthread_mutex_unlock(&archive->lock);
}

/* `stamp` is NULL if the recording goes into the aggregate. */
static enum file_status convert(struct turn *turn, struct stamp *stamp)
{
	struct job *job = job_new(&turn->settings, stamp ? NULL : &turn->archive->aggregate);
	int result = stamp ? folder_make(stamp, job) : job_run(job);

	if (stamp && !result)
		turn->result->output_bytes = recording_size(stamp->output);
	if (result <= 0 && turn->settings.given->summary)
		turn->result->json = print_to_text(print_json, &job->report);
	if (result <= 0)
		add_to_totals(turn, &job->report, result);
	job_free(job);
	return result > 0 ? FILE_UP_TO_DATE : result ? FILE_FAILED : FILE_CONVERTED;
}

static enum file_status convert_if_allowed(struct turn *turn, struct stamp *stamp)
{
	const struct ti_settings *given = turn->settings.given;
	const char *path = turn->recording->path;
	const char *veto =
		given->on_recording_start ? given->on_recording_start(given->context, path) : NULL;
	enum file_status status;

	if (veto) {
		error_set("%s", veto);
		return FILE_FAILED;
	}
	status = convert(turn, stamp);
	if (given->on_recording_end)
		given->on_recording_end(given->context, path);
	return status;
}

static enum file_status update_output(struct turn *turn)
{
	struct archive *archive = turn->archive;
	char *output = output_path_of(archive->settings, turn->recording);
	struct stamp stamp;
	int is_current = folder_check(&archive->folder, turn->recording, output, &stamp);
	enum file_status status = is_current > 0 ? FILE_UP_TO_DATE : FILE_FAILED;

	turn->settings.output = output;
	if (is_current == 0)
		status = convert_if_allowed(turn, &stamp);
	if (status == FILE_UP_TO_DATE)
		add_findings(archive, stamp.stored.findings);
	stamp_close(&stamp);
	free(output);
	return status;
}

static struct settings settings_of(struct turn *turn, size_t index)
{
	struct archive *archive = turn->archive;
	struct settings settings = *archive->settings;

	settings.input = turn->recording->path;
	settings.callbacks = (struct callbacks){ .on_progress = report_progress, .context = turn };
	settings.spare_threads = &archive->spare_threads;
	if (turn->recording->size < SMALL_RECORDING_SIZE &&
	    archive->inputs.recordings.count - index > settings.threads)
		settings.threads = 1;
	return settings;
}

static void keep_outcome(struct turn *turn, const struct scope *scope)
{
	const char *path = turn->recording->path;
	const char *cause = scope->cause ? scope->cause : "the conversion failed";

	if (turn->result->status == FILE_FAILED)
		turn->result->failure =
			starts_with(cause, path) ? xstrdup(cause) : xprintf("%s: %s", path, cause);
	for (size_t i = 0; i < scope->note_count; i++)
		note("%s", scope->notes[i]);
	report_progress(turn, turn->recording->size, 0);
	pthread_mutex_lock(&turn->archive->lock);
	turn->archive->counts[turn->result->status]++;
	pthread_mutex_unlock(&turn->archive->lock);
}

/* It has a scope of its own, so that its failure is not the others'. */
static void take_recording(struct archive *archive, size_t index)
{
	struct turn turn = { .archive = archive,
			     .recording = &archive->inputs.recordings.items[index],
			     .result = &archive->results[index] };
	struct scope scope;

	turn.settings = settings_of(&turn, index);
	scope_init_inside(&scope, archive->scope);
	scope.subject = turn.recording->path;
	scope_enter(&scope);
	turn.result->status = settings_fill_folder(archive->settings)
				      ? update_output(&turn)
				      : convert_if_allowed(&turn, NULL);
	scope_enter(archive->scope);
	keep_outcome(&turn, &scope);
	scope_free(&scope);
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

static void run_threads(struct archive *archive)
{
	unsigned allowed = archive->settings->threads;
	size_t count = min64(allowed, max64(archive->inputs.recordings.count, 1));
	VEC(pthread_t) threads = { 0 };
	double start = stopwatch_now();
	pthread_t thread;

	archive->spare_threads = (int)(allowed - count);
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
}

static int add_up(struct archive *archive)
{
	if (claim_for_shard(archive->settings, &archive->shard_claim))
		return -1;
	run_threads(archive);
	if (check_cancelled() || (archive->counts[FILE_FAILED] && !archive->counts[FILE_CONVERTED]))
		return -1;
	return aggregate_write(&archive->aggregate);
}

int archive_run(struct archive *archive)
{
	const struct settings *settings = archive->settings;

	if (archive->only)
		return job_run(archive->only);
	if (settings->format->adds_up && aggregate_open(&archive->aggregate, settings))
		return -1;
	if (!archive->inputs.recordings.count && !settings->shard_count)
		return fail_as(FAILURE_INPUT, "%s%s: there is no recording among the %zu files",
			       settings->operands.items[0],
			       settings->operands.count > 1 ? ", ..." : "",
			       archive->inputs.other_files);
	if (search_check_settings(&settings->code))
		return -1;
	if (settings->format->adds_up)
		return add_up(archive);
	run_threads(archive);
	if (archive->counts[FILE_CONVERTED])
		wait_for_file_clock();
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

int archive_publish(struct archive *archive)
{
	return archive->only ? job_publish(archive->only) : aggregate_publish(&archive->aggregate);
}

struct ti_stats archive_stats(const struct archive *archive)
{
	return archive->only ? report_stats(&archive->only->report) : archive->totals.stats;
}

void archive_free(struct archive *archive)
{
	for (size_t i = 0; archive->results && i < archive->inputs.recordings.count; i++) {
		free(archive->results[i].failure);
		free(archive->results[i].json);
	}
	free(archive->results);
	job_free(archive->only);
	aggregate_close(&archive->aggregate);
	if (archive->shard_claim >= 0)
		close(archive->shard_claim);
	folder_close(&archive->folder);
	totals_free(&archive->totals);
	inputs_free(&archive->inputs);
}
