#include "inject/archive/folder.h"

#include <errno.h>
#include <unistd.h>

#include "base/io.h"
#include "base/protect.h"
#include "base/scope.h"
#include "format/directory.h"
#include "format/draft.h"
#include "inject/archive/ownership.h"
#include "inject/archive/totals.h"

static int make_output_folder(const struct settings *settings, const struct inputs *inputs)
{
	const char *folder = settings->output;
	const struct recording *recording = inputs->recordings.items;
	char *first = output_path_of(settings, recording);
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
static void sweep_output_folders(const struct settings *settings, const struct inputs *inputs)
{
	struct table swept = { 0 };

	for (size_t i = 0; i < inputs->recordings.count; i++) {
		char *output = output_path_of(settings, &inputs->recordings.items[i]);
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

int folder_open(struct folder *folder, const struct settings *settings, const struct inputs *inputs)
{
	*folder = (struct folder){
		.settings = settings,
		.recipe = stamp_recipe(settings),
		.answers = { .code = settings->code.shared, .lock = PTHREAD_MUTEX_INITIALIZER },
	};
	if (!inputs->recordings.count)
		return 0;
	if (make_output_folder(settings, inputs))
		return -1;
	sweep_output_folders(settings, inputs);
	return 0;
}

void folder_close(struct folder *folder)
{
	answers_free(&folder->answers);
}

static bool is_current(struct folder *folder, const struct stamp *stamp)
{
	bool result = stamp_is_current(stamp, &folder->answers);

	if (result)
		protect_path(stamp->output, "another output of this run");
	return result;
}

/* The first look needs no right to write. By the second, another run may have done the work. */
int folder_check(struct folder *folder, const struct recording *recording, const char *output,
		 struct stamp *stamp)
{
	stamp_open(stamp, folder->settings->output, output, folder->recipe, recording);
	if (recording->is_nested)
		return fail_as(FAILURE_INPUT,
			       "it lies in a directory that is a recording too, and so has no "
			       "place among the outputs; move it out of there");
	if (is_current(folder, stamp))
		return 1;
	return stamp_lock(stamp, recording) ? -1 : is_current(folder, stamp);
}

static int prepare_output(const struct stamp *stamp)
{
	if (refuse_if_foreign(stamp))
		return -1;
	if (stamp_is_of_lost_recording(stamp))
		return fail_as(FAILURE_OUTPUT,
			       "%s is all that is left of another recording, %s; move it, or name "
			       "another folder",
			       stamp->output, stamp->stored.source);
	if (make_folders_above(stamp->output))
		return fail_as(FAILURE_OUTPUT, "%s: %s", stamp->output, strerror(errno));
	return 0;
}

/* As the recording names it. */
static uint64_t key_of(const struct code_file *file)
{
	uint64_t key = table_hash(0, file->path, strlen(file->path) + 1);

	return file_id_was_recorded(file) ? table_hash(key, file->id.bytes, BUILD_ID_MAX) : key;
}

/* A file that was merely assumed may well be taken away because it was the wrong one. */
static struct buffer list_proven_code(const struct report *report)
{
	struct buffer keys = { 0 };

	for (size_t i = 0; i < report->used.count; i++) {
		const struct code_file *file = report->used.items[i];

		if (!file->assumption && !file->mismatches)
			put64(&keys, key_of(file));
	}
	return keys;
}

/* A file that the stamped output was made with, and that the job has looked for in vain. */
static const struct code_file *find_lost_code(const struct stamp *stamp, const struct job *job)
{
	const struct code_store *store = &job->conversion.sideband.store;
	const struct code_file *lost = NULL;
	struct table lacking = { 0 };

	for (size_t i = 0; i < store->files.count; i++) {
		struct code_file *file = store->files.items[i];

		if (file->loading.is_done && (!file->image || file->mismatches))
			table_put(&lacking, key_of(file), file);
	}
	for (struct cursor keys = stamp->stored.code; keys.left && !lost;)
		lost = table_get(&lacking, take64(&keys));
	table_free(&lacking, NULL);
	return lost && stamp_has_same_recipe(stamp) ? lost : NULL;
}

/* Programs get upgraded and deleted. What was made with them is then better than anything new. */
static int keep_output(struct stamp *stamp, const struct job *job, const struct code_file *lost)
{
	const char *store = job->settings.given->save_code;

	errors_forget();
	if (store && !stamp_renew_files(stamp, store))
		return fail_as(FAILURE_INPUT,
			       "%s is gone, and %s has lost files that only a conversion with it "
			       "can put back; %s stays as it is",
			       file_listed_name(lost), store, stamp->output);
	note("%s is no longer at hand, so the outputs that were made with it stay as they are",
	     file_listed_name(lost));
	return stamp_write(stamp, scope_current()->dependencies, stamp->stored.findings,
			   stamp->stored.code)
		       ? -1
		       : 1;
}

/* A file may have come to that name during the conversion. */
static int publish_output(struct stamp *stamp, struct job *job)
{
	struct buffer findings = findings_of(&job->report, false);
	struct buffer code = list_proven_code(&job->report);
	bool failed = refuse_if_foreign(stamp) || job_publish(job) ||
		      stamp_write(stamp, scope_current()->dependencies, buffer_cursor(&findings),
				  buffer_cursor(&code));

	buffer_free(&findings);
	buffer_free(&code);
	return failed ? -1 : 0;
}

static int make_output(struct stamp *stamp, struct job *job)
{
	const struct code_file *lost = NULL;
	bool failed = prepare_output(stamp) || job_run(job);

	if (!failed || scope_current()->failure == FAILURE_LOSS)
		lost = find_lost_code(stamp, job);
	if (lost)
		return keep_output(stamp, job, lost);
	return failed ? -1 : publish_output(stamp, job);
}

int folder_make(struct stamp *stamp, struct job *job)
{
	struct scope *scope = scope_current();
	int result;

	scope->dependencies = dependencies_new();
	scope->earlier_output = stamp->output;
	result = make_output(stamp, job);
	scope->earlier_output = NULL;
	dependencies_free(scope->dependencies);
	scope->dependencies = NULL;
	return result;
}
