#include "inject/conversion.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inject/workers.h"

void conversion_init(struct conversion *conversion, struct options *options)
{
	*conversion = (struct conversion){ .options = options };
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

static bool identify(const char *path, int standard_fd, struct stat *status)
{
	return (strcmp(path, "-") ? stat(path, status) : fstat(standard_fd, status)) == 0 &&
	       (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode));
}

int refuse_to_overwrite(const char *input, const char *output)
{
	struct stat in, out;

	if (output && identify(input, STDIN_FILENO, &in) && identify(output, STDOUT_FILENO, &out) &&
	    in.st_dev == out.st_dev && in.st_ino == out.st_ino)
		return fail("%s: this is the input, which is never overwritten", output);
	return 0;
}

/* A directory's records are in a file inside it. */
static int protect_input(const struct conversion *conversion)
{
	const struct options *options = conversion->options;
	const char *output = options->dump ? NULL : options->output;

	return refuse_to_overwrite(options->input, output) ||
			       refuse_to_overwrite(reader_name(conversion->reader), output)
		       ? -1
		       : 0;
}

/* It is a second pass over the input, so it is taken only if something needs it. */
static int take_survey(struct conversion *conversion)
{
	struct filter *filter = &conversion->options->filter;
	struct survey *survey = &conversion->survey;

	if ((traces_exist(&conversion->intake.traces) || filter->times_are_shares) &&
	    survey_take(survey, &conversion->intake))
		return -1;
	if (!filter->times_are_shares)
		return 0;
	if (!survey->done)
		return fail("--time with percentages needs a file: a pipe's length is not known");
	filter_set_span(filter, survey->first_time, survey->last_time);
	return 0;
}

static int study_input(struct conversion *conversion)
{
	struct intake *intake = &conversion->intake;
	const struct plan *plan = &conversion->plan;
	struct reader *reader = conversion->reader = reader_open(conversion->options->input);

	if (!reader || protect_input(conversion) ||
	    intake_open(intake, reader, &conversion->timeline) || take_survey(conversion))
		return -1;
	plan_make(&conversion->plan, conversion->options, intake, &conversion->survey);
	intake->skips_timeline = !traces_exist(&intake->traces) && !plan->samples_need_code;
	return library_prepare(&conversion->timeline.library, reader_header(reader),
			       reader_kcore_directory(reader),
			       !traces_exist(&intake->traces) && !plan->has_brbe);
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
	if (study_input(conversion) || output_open(&conversion->output, &conversion->plan,
						   &conversion->intake, &conversion->tally))
		return -1;
	return process(conversion);
}

int conversion_publish(struct conversion *conversion)
{
	if (conversion->options->dump && (fflush(stdout) || ferror(stdout)))
		return fail("standard output: %s", strerror(errno));
	return output_finish(&conversion->output, reader_header(conversion->reader));
}
