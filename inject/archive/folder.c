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
	return stamp_lock(stamp) ? -1 : is_current(folder, stamp);
}

/* A file cannot take the place of a directory. */
static void remove_unfit_directory(const struct settings *settings)
{
	char *kcore = xprintf("%s/kcore_dir", settings->input);

	if (!settings_write_recording(settings) || access(kcore, F_OK))
		directory_remove_kcore_recording(settings->output);
	free(kcore);
}

static int make_output(const struct stamp *stamp, struct job *job)
{
	if (refuse_if_foreign(stamp))
		return -1;
	if (make_folders_above(stamp->output))
		return fail_as(FAILURE_OUTPUT, "%s: %s", stamp->output, strerror(errno));
	remove_unfit_directory(&job->settings);
	/* A file may have come to that name during the conversion. */
	return job_run(job) || refuse_if_foreign(stamp) || job_publish(job) ? -1 : 0;
}

int folder_make(struct stamp *stamp, struct job *job)
{
	struct dependencies *dependencies = scope_current()->dependencies = dependencies_new();
	struct buffer findings = { 0 };
	int result = make_output(stamp, job);

	scope_current()->dependencies = NULL;
	if (!result) {
		findings = findings_of(&job->report, false);
		result = stamp_write(stamp, dependencies, &findings);
	}
	buffer_free(&findings);
	dependencies_free(dependencies);
	return result;
}
