/* The public functions. Each that calls the engine does so in the conversion's scope. */
#include "inject/traceinject.h"

#include <errno.h>
#include <string.h>

#include "base/io.h"
#include "base/readable.h"
#include "base/scope.h"
#include "format/destination.h"
#include "inject/api/settings_parse.h"
#include "inject/archive/archive.h"
#include "inject/archive/summary.h"
#include "inject/output/locator.h"

/* The engine's state lasts only for the run. This is what is kept of it. */
struct ti_conversion {
	struct scope scope;
	struct ti_settings given;
	struct settings settings;
	bool has_run;
	struct ti_error error;
	struct ti_stats stats;
	char *text_summary, *json_summary;
	VEC(char *) failures;
};

const char *ti_version(void)
{
	return TRACEINJECT_VERSION;
}

static void on_fatal(void *context, const char *cause)
{
	struct ti_conversion *conversion = context;

	ti_conversion_abandon(conversion);
	if (conversion->given.on_fatal)
		conversion->given.on_fatal(conversion->given.context, cause);
}

static void keep_error(struct ti_conversion *conversion)
{
	static const enum ti_error_code codes[] = {
		[FAILURE_NONE] = TI_OK,
		[FAILURE_OTHER] = TI_ERROR_OTHER,
		[FAILURE_SETTINGS] = TI_ERROR_SETTINGS,
		[FAILURE_INPUT] = TI_ERROR_INPUT,
		[FAILURE_OUTPUT] = TI_ERROR_OUTPUT,
		[FAILURE_LOSS] = TI_ERROR_LOSS,
		[FAILURE_CANCELLED] = TI_ERROR_CANCELLED,
	};
	const struct scope *scope = &conversion->scope;

	/* A failure that left no cause must not read as a success. */
	error_set("the conversion failed");
	conversion->error = (struct ti_error){ codes[scope->failure], scope->cause, scope->offset };
}

struct ti_conversion *ti_conversion_new(const struct ti_settings *settings, size_t size)
{
	struct ti_conversion *conversion = calloc(1, sizeof(*conversion));
	struct scope *outer;

	if (!conversion)
		return NULL;
	scope_init(&conversion->scope);
	conversion->scope.on_fatal = on_fatal;
	conversion->scope.fatal_context = conversion;
	outer = scope_enter(&conversion->scope);
	if (settings_copy(&conversion->given, settings, size) ||
	    settings_parse(&conversion->settings, &conversion->given))
		keep_error(conversion);
	conversion->scope.scratch_directory = conversion->given.temp_dir;
	scope_enter(outer);
	return conversion;
}

void ti_conversion_free(struct ti_conversion *conversion)
{
	if (!conversion)
		return;
	settings_free(&conversion->settings);
	scope_free(&conversion->scope);
	free(conversion->text_summary);
	free(conversion->json_summary);
	for (size_t i = 0; i < conversion->failures.count; i++)
		free(conversion->failures.items[i]);
	vec_free(&conversion->failures);
	free(conversion);
}

/* It is opened first, so that a wrong path fails the run before the work is done. */
static int open_summary(const struct settings *settings, struct destination *summary)
{
	if (!settings->given->summary)
		return 0;
	if (destination_open_text(summary, settings->given->summary)) {
		destination_close(summary);
		return -1;
	}
	summary->is_held = true;
	return 0;
}

static int write_summary(const struct ti_conversion *conversion, struct destination *summary)
{
	const char *json = conversion->json_summary;

	if (conversion->settings.format->medium == MEDIUM_DUMP)
		fflush(conversion->settings.given->dump_file); /* both may go to one place */
	/* A reader that has had enough, as `head` does, is no reason to throw the output away. */
	if (write_all(summary->fd, json, strlen(json)) && errno != EPIPE)
		return fail_as(FAILURE_OUTPUT, "%s: %s", summary->name, strerror(errno));
	return destination_publish(summary);
}

/* Both files are complete before either replaces an earlier one. `archive` is NULL without one. */
static int publish(const struct ti_conversion *conversion, struct destination *summary,
		   struct archive *archive)
{
	if (summary->name && (write_summary(conversion, summary) || destination_check(summary)))
		return -1;
	if (archive && archive_publish(archive))
		return -1;
	return summary->name ? destination_release(summary) : 0;
}

static void keep_failures(struct ti_conversion *conversion, const struct archive *archive)
{
	for (size_t i = 0; archive->results && i < archive->inputs.recordings.count; i++) {
		if (archive->results[i].failure)
			*vec_add(&conversion->failures) = xstrdup(archive->results[i].failure);
	}
}

static void convert(struct ti_conversion *conversion, struct archive *archive)
{
	struct destination summary = { 0 };
	bool has_output = !archive_open(archive) && !open_summary(archive->settings, &summary) &&
			  !archive_run(archive);
	bool failed = archive_judge(archive) || !has_output;

	conversion->json_summary = print_to_text(archive_print_json, archive);
	if (publish(conversion, &summary, has_output ? archive : NULL) && !failed) {
		failed = true;
		free(conversion->json_summary); /* it lacks this error */
		conversion->json_summary = print_to_text(archive_print_json, archive);
	}
	destination_close(&summary);
	if (failed)
		keep_error(conversion);
	conversion->text_summary = print_to_text(archive_print_text, archive);
	conversion->stats = archive_stats(archive);
	keep_failures(conversion, archive);
}

enum ti_error_code ti_conversion_run(struct ti_conversion *conversion)
{
	struct settings *settings = &conversion->settings;
	struct archive archive;
	struct scope *outer;

	if (conversion->has_run || conversion->error.code)
		return conversion->error.code;
	conversion->has_run = true;
	outer = scope_enter(&conversion->scope);
	settings->code.shared = shared_code_new(&settings->code);
	archive_init(&archive, settings);
	convert(conversion, &archive);
	archive_free(&archive);
	shared_code_free(settings->code.shared);
	scope_enter(outer);
	return conversion->error.code;
}

void ti_conversion_cancel(struct ti_conversion *conversion)
{
	conversion->scope.is_cancelled = true;
}

void ti_conversion_abandon(struct ti_conversion *conversion)
{
	ti_conversion_cancel(conversion);
	destination_remove_drafts(&conversion->scope);
}

void ti_conversion_add_note(struct ti_conversion *conversion, const char *text)
{
	struct scope *outer = scope_enter(&conversion->scope);

	note("%s", text);
	scope_enter(outer);
}

const struct ti_location *ti_locate(struct ti_locator *locator, uint64_t address)
{
	return locator_find(locator, address);
}

const struct ti_error *ti_conversion_error(const struct ti_conversion *conversion)
{
	return conversion->error.code ? &conversion->error : NULL;
}

const char *ti_conversion_note(const struct ti_conversion *conversion, size_t index)
{
	return index < conversion->scope.note_count ? conversion->scope.notes[index] : NULL;
}

const char *ti_conversion_failure(const struct ti_conversion *conversion, size_t index)
{
	return index < conversion->failures.count ? conversion->failures.items[index] : NULL;
}

const struct ti_stats *ti_conversion_stats(const struct ti_conversion *conversion)
{
	return &conversion->stats;
}

const char *ti_conversion_summary(const struct ti_conversion *conversion, enum ti_summary_form form)
{
	return form == TI_SUMMARY_TEXT	 ? conversion->text_summary
	       : form == TI_SUMMARY_JSON ? conversion->json_summary
					 : NULL;
}
