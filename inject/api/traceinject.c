/* The public functions. Each that calls the engine does so in the conversion's scope. */
#include "inject/traceinject.h"

#include <errno.h>
#include <locale.h>

#include "base/io.h"
#include "base/scope.h"
#include "format/destination.h"
#include "inject/api/settings_parse.h"
#include "inject/conversion/overwrite.h"
#include "inject/summary/json.h"
#include "inject/summary/text.h"

/* The engine's state lasts only for the run. This is what is kept of it. */
struct ti_conversion {
	struct scope scope;
	struct ti_settings given;
	struct settings settings;
	bool has_run;
	struct ti_error error;
	struct ti_stats stats;
	char *text_summary, *json_summary;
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
	free(conversion);
}

/* In the C locale, since the caller's may write a comma for the decimal point. */
static char *render(void (*print)(const struct report *report, FILE *out),
		    const struct report *report)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!plain || !out)
		give_up("out of memory");
	callers = uselocale(plain);
	print(report, out);
	uselocale(callers);
	freelocale(plain);
	if (ferror(out) || fclose(out) || !text)
		give_up("out of memory");
	return text;
}

/* It is opened first, so that a wrong path fails the run before the work is done. */
static int open_summary(const struct settings *settings, struct destination *summary)
{
	if (!settings->summary)
		return 0;
	if (refuse_to_overwrite(settings, settings->summary) ||
	    destination_open_text(summary, settings->summary)) {
		destination_close(summary);
		return -1;
	}
	summary->is_held = true;
	return 0;
}

static int write_summary(const struct ti_conversion *conversion, struct destination *summary)
{
	const char *json = conversion->json_summary;

	if (format_is_dump(conversion->settings.format))
		fflush(conversion->settings.dump_file); /* both may go to one place */
	if (write_all(summary->fd, json, strlen(json)))
		return fail_as(FAILURE_OUTPUT, "%s: %s", summary->name, strerror(errno));
	return destination_publish(summary);
}

/* Both files are complete before either replaces an earlier one. */
static int publish(const struct ti_conversion *conversion, struct conversion *engine,
		   struct destination *summary, bool failed)
{
	if (summary->name && write_summary(conversion, summary))
		return -1;
	if (!failed && (conversion_publish(engine) || sum_publish(engine->sum)))
		return -1;
	return summary->name ? destination_release(summary) : 0;
}

static struct ti_stats stats_of(const struct report *report)
{
	const struct stats *stats = &report->conversion->stats;

	return (struct ti_stats){
		.trace_bytes = stats->trace_bytes,
		.instructions = stats->instructions,
		.spe_records = stats->spe_records,
		.samples = report->samples,
		.gaps = stats_losses(stats),
		.missing_files = report->missing.count,
		.loss_percent = percent_of(report->losses.bytes, report->losses.whole),
		.input_was_cut = conversion_input_was_cut(report->conversion),
	};
}

static void convert(struct ti_conversion *conversion, struct conversion *engine)
{
	struct destination summary = { 0 };
	struct report report;
	bool failed = open_summary(&conversion->settings, &summary) ||
		      sum_open(engine->sum, &conversion->settings) || conversion_run(engine);

	report_gather(&report, engine);
	failed = failed || report_judge(&report) || conversion_finish(engine) ||
		 sum_write(engine->sum) || check_cancelled();
	conversion->json_summary = render(summary_print_json, &report);
	if (publish(conversion, engine, &summary, failed) && !failed) {
		failed = true;
		free(conversion->json_summary); /* it lacks this error */
		conversion->json_summary = render(summary_print_json, &report);
	}
	destination_close(&summary);
	if (failed)
		keep_error(conversion);
	conversion->text_summary =
		render(failed ? summary_print_missing : summary_print_text, &report);
	conversion->stats = stats_of(&report);
	report_free(&report);
}

enum ti_error_code ti_conversion_run(struct ti_conversion *conversion)
{
	struct conversion *engine;
	struct sum sum = { 0 };
	struct scope *outer;

	if (conversion->has_run || conversion->error.code)
		return conversion->error.code;
	conversion->has_run = true;
	outer = scope_enter(&conversion->scope);
	engine = xzalloc(sizeof(*engine));
	conversion_init(engine, &conversion->settings, &sum);
	convert(conversion, engine);
	conversion_free(engine);
	sum_close(&sum);
	free(engine);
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

const struct ti_error *ti_conversion_error(const struct ti_conversion *conversion)
{
	return conversion->error.code ? &conversion->error : NULL;
}

const char *ti_conversion_note(const struct ti_conversion *conversion, size_t index)
{
	return index < conversion->scope.note_count ? conversion->scope.notes[index] : NULL;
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
