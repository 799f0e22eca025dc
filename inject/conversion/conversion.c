#include "inject/conversion/conversion.h"

#include "base/stopwatch.h"
#include "format/destination.h"
#include "inject/code/perf_map.h"
#include "inject/code/save.h"
#include "inject/conversion/stages.h"
#include "inject/output/provenance.h"

void conversion_init(struct conversion *conversion, struct settings *settings,
		     struct aggregate *aggregate)
{
	*conversion = (struct conversion){ .settings = settings, .aggregate = aggregate };
	sideband_init(&conversion->sideband, &settings->code);
}

void conversion_free(struct conversion *conversion)
{
	if (conversion->output.plan)
		output_close(&conversion->output);
	if (conversion->ingest.reader)
		ingest_close(&conversion->ingest);
	if (conversion->reader)
		reader_close(conversion->reader);
	sideband_free(&conversion->sideband);
}

/* It is a second pass over the input, so it is taken only if something needs it. */
static int take_prescan(struct conversion *conversion)
{
	struct settings *settings = conversion->settings;
	struct filter *filter = &settings->filter;
	struct prescan *prescan = &conversion->prescan;
	const struct needs needs = needs_of(settings);
	bool picks_period = needs.chains ? !settings->itrace.letters['i']
					 : needs.samples && itrace_is_automatic(&settings->itrace);

	if ((aux_info_has_trace(&conversion->ingest.aux_info) || filter_needs_span(filter)) &&
	    prescan_take(prescan, &conversion->ingest, picks_period))
		return -1;
	if (!filter_needs_span(filter))
		return 0;
	if (!prescan->done)
		return fail_as(
			FAILURE_SETTINGS,
			filter->times_are_shares
				? "--time with percentages needs a file: a pipe's length is not known"
				: "--time from the start needs a file: a pipe's records come in no order of time");
	if (filter->times_are_relative && !prescan->span.records.first)
		return fail_as(FAILURE_SETTINGS,
			       "--time from the start needs times, and %s has none",
			       reader_name(conversion->reader));
	return 0;
}

static int report_progress(void *context, uint64_t bytes)
{
	const struct conversion *conversion = context;
	const struct callbacks *callbacks = &conversion->settings->callbacks;

	if (callbacks->on_progress &&
	    callbacks->on_progress(callbacks->context, bytes, reader_size(conversion->reader)))
		return fail_cancelled();
	return check_cancelled();
}

static int open_input(struct conversion *conversion)
{
	const struct settings *settings = conversion->settings;

	if (check_cancelled() ||
	    (settings_have_output(settings) && destination_check_path(settings->output)))
		return -1;
	conversion->reader = reader_open(settings->input);
	return conversion->reader ? report_progress(conversion, 0) : -1;
}

static int study_input(struct conversion *conversion)
{
	struct ingest *ingest = &conversion->ingest;
	const struct plan *plan = &conversion->plan;
	struct reader *reader = conversion->reader;

	if (ingest_open(ingest, reader, &conversion->sideband) || take_prescan(conversion))
		return -1;
	plan_make(&conversion->plan, conversion->settings, ingest, &conversion->prescan);
	ingest->skips_sideband = !aux_info_has_trace(&ingest->aux_info) && !plan->samples_need_code;
	return code_store_prepare(&conversion->sideband.store, reader_header(reader),
				  reader_kcore_directory(reader),
				  !aux_info_has_trace(&ingest->aux_info) && !plan->is_arm64 &&
					  (!plan->has_brbe || plan->arch_is_unknown));
}

static int process(struct conversion *conversion)
{
	uint64_t total = reader_size(conversion->reader);
	struct task_queue *queue = task_queue_new(&conversion->ingest, &conversion->plan,
						  &conversion->prescan, &conversion->stats);
	int result;

	notes_sort(true);
	result = stages_run(queue, &conversion->ingest, &conversion->output,
			    (struct watcher){ report_progress, conversion });
	notes_sort(false);
	if (!result)
		result = report_progress(conversion, total ? total : task_queue_progress(queue));
	task_queue_free(queue);
	return result;
}

int conversion_run(struct conversion *conversion)
{
	double start = stopwatch_now();
	bool failed = open_input(conversion) || study_input(conversion) ||
		      output_open(&conversion->output, &conversion->plan, &conversion->ingest,
				  conversion->aggregate, &conversion->stats);

	conversion->stats.serial_seconds = conversion->stats.busy_seconds = stopwatch_now() - start;
	failed = failed || process(conversion) || code_store_check(&conversion->sideband.store);
	conversion->stats.input_was_cut = conversion->reader && reader_was_cut(conversion->reader);
	conversion->seconds = stopwatch_now() - start;
	return failed ? -1 : 0;
}

int conversion_finish(struct conversion *conversion)
{
	const char *cache = conversion->settings->given->save_code;
	const struct header *header = reader_header(conversion->reader);
	const struct plan *plan = &conversion->plan;

	aggregate_count_recording(conversion->aggregate,
				  plan->has_etm || plan->has_spe || plan->has_brbe,
				  provenance_is_there(header));
	anonymous_files_add_up(&conversion->sideband.store);
	if (cache && save_code(&conversion->sideband.store, cache, conversion->settings->input))
		return -1;
	return output_finish(&conversion->output, header);
}
