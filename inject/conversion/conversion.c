#include "inject/conversion/conversion.h"

#include "inject/cli/interrupt.h"
#include "inject/conversion/overwrite.h"
#include "inject/conversion/pool.h"

void conversion_init(struct conversion *conversion, struct settings *settings)
{
	*conversion = (struct conversion){ .settings = settings };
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
	struct filter *filter = &conversion->settings->filter;
	struct prescan *prescan = &conversion->prescan;

	if ((aux_info_has_trace(&conversion->ingest.aux_info) || filter->times_are_shares) &&
	    prescan_take(prescan, &conversion->ingest,
			 itrace_is_automatic(&conversion->settings->itrace)))
		return -1;
	if (!filter->times_are_shares)
		return 0;
	if (!prescan->done)
		return fail("--time with percentages needs a file: a pipe's length is not known");
	filter_set_span(filter, prescan->first_time, prescan->last_time);
	return 0;
}

static int open_input(struct conversion *conversion)
{
	const struct settings *settings = conversion->settings;

	if (!settings->dump && refuse_to_overwrite(settings, settings->output))
		return -1;
	conversion->reader = reader_open(settings->input);
	/* Only a live recording, which has no size, is lost by stopping. */
	if (!conversion->reader || reader_size(conversion->reader))
		interrupt_stop_deferring();
	return conversion->reader ? 0 : -1;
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
				  !aux_info_has_trace(&ingest->aux_info) &&
					  (!plan->has_brbe || plan->arch_is_unknown));
}

static int show_progress(void *progress, uint64_t bytes)
{
	progress_update(progress, bytes);
	return 0;
}

static int process(struct conversion *conversion)
{
	struct stages *stages = stages_new(&conversion->ingest, &conversion->output);
	struct task_queue queue;
	int result;

	task_queue_init(&queue, &conversion->ingest, &conversion->plan, &conversion->prescan,
			&conversion->stats);
	conversion->progress.total = reader_size(conversion->reader);
	result = pool_run(conversion->settings->threads, &queue, stages,
			  (struct pool_watcher){ show_progress, &conversion->progress });
	progress_clear(&conversion->progress);
	task_queue_free(&queue);
	stages_free(stages);
	return result;
}

int conversion_run(struct conversion *conversion)
{
	const struct settings *settings = conversion->settings;

	progress_start(&conversion->progress, !settings->quiet && !settings->dump);
	if (open_input(conversion) || study_input(conversion) ||
	    output_open(&conversion->output, &conversion->plan, &conversion->ingest,
			&conversion->stats))
		return -1;
	return process(conversion);
}

int conversion_finish(struct conversion *conversion)
{
	return output_finish(&conversion->output, reader_header(conversion->reader));
}

int conversion_publish(struct conversion *conversion)
{
	return output_publish(&conversion->output);
}
