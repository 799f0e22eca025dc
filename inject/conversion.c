#include "inject/conversion.h"

#include <errno.h>

#include "inject/cli/interrupt.h"
#include "inject/cli/overwrite.h"
#include "inject/workers.h"

void conversion_init(struct conversion *conversion, struct options *options)
{
	*conversion = (struct conversion){ .options = options };
	options->filter.outcome = &conversion->filter_outcome;
	timeline_init(&conversion->timeline, &options->code);
}

void conversion_free(struct conversion *conversion)
{
	if (conversion->output.plan)
		output_close(&conversion->output);
	if (conversion->intake.reader)
		intake_close(&conversion->intake);
	if (conversion->reader)
		reader_close(conversion->reader);
	timeline_free(&conversion->timeline);
}

/* It is a second pass over the input, so it is taken only if something needs it. */
static int take_survey(struct conversion *conversion)
{
	struct filter *filter = &conversion->options->filter;
	struct survey *survey = &conversion->survey;

	if ((traces_exist(&conversion->intake.traces) || filter->times_are_shares) &&
	    survey_take(survey, &conversion->intake,
			itrace_is_automatic(&conversion->options->itrace)))
		return -1;
	if (!filter->times_are_shares)
		return 0;
	if (!survey->done)
		return fail("--time with percentages needs a file: a pipe's length is not known");
	filter_set_span(filter, survey->first_time, survey->last_time);
	return 0;
}

static int open_input(struct conversion *conversion)
{
	const struct options *options = conversion->options;

	if (!options->dump && refuse_to_overwrite(options, options->output))
		return -1;
	conversion->reader = reader_open(options->input);
	/* Only a live recording, which has no size, is lost by stopping. */
	if (!conversion->reader || reader_size(conversion->reader))
		interrupt_stop_deferring();
	return conversion->reader ? 0 : -1;
}

static int study_input(struct conversion *conversion)
{
	struct intake *intake = &conversion->intake;
	const struct plan *plan = &conversion->plan;
	struct reader *reader = conversion->reader;

	if (intake_open(intake, reader, &conversion->timeline) || take_survey(conversion))
		return -1;
	plan_make(&conversion->plan, conversion->options, intake, &conversion->survey);
	intake->skips_timeline = !traces_exist(&intake->traces) && !plan->samples_need_code;
	return library_prepare(&conversion->timeline.library, reader_header(reader),
			       reader_kcore_directory(reader),
			       !traces_exist(&intake->traces) &&
				       (!plan->has_brbe || plan->arch_is_unknown));
}

static int process(struct conversion *conversion)
{
	struct stages *stages = stages_new(&conversion->intake, &conversion->output);
	struct feed feed;
	int result;

	feed_init(&feed, &conversion->intake, &conversion->plan, &conversion->survey,
		  &conversion->tally);
	conversion->progress.total = reader_size(conversion->reader);
	result = workers_run(conversion->options->threads, &feed, stages, &conversion->progress);
	progress_clear(&conversion->progress);
	feed_free(&feed);
	stages_free(stages);
	return result;
}

int conversion_run(struct conversion *conversion)
{
	const struct options *options = conversion->options;

	progress_start(&conversion->progress, !options->quiet && !options->dump);
	if (open_input(conversion) || study_input(conversion) ||
	    output_open(&conversion->output, &conversion->plan, &conversion->intake,
			&conversion->tally))
		return -1;
	return process(conversion);
}

int conversion_finish(struct conversion *conversion)
{
	if (conversion->options->dump && (fflush(stdout) || ferror(stdout)))
		return fail("standard output: %s", strerror(errno));
	conversion->output.writer.destination.is_held = true;
	return output_finish(&conversion->output, reader_header(conversion->reader));
}

int conversion_publish(struct conversion *conversion)
{
	return destination_release(&conversion->output.writer.destination);
}
