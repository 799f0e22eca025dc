#include "inject/archive/job.h"

struct job *job_new(const struct settings *settings, struct aggregate *aggregate)
{
	struct job *job = xzalloc(sizeof(*job));

	job->settings = *settings;
	job->settings.filter = filter_copy(&settings->filter); /* it learns the recording's span */
	conversion_init(&job->conversion, &job->settings,
			aggregate ? aggregate : &job->own_aggregate);
	job->report.conversion = &job->conversion;
	return job;
}

int job_run(struct job *job)
{
	struct conversion *conversion = &job->conversion;
	bool has_own_aggregate = conversion->aggregate == &job->own_aggregate;
	bool failed = (has_own_aggregate && aggregate_open(&job->own_aggregate, &job->settings)) ||
		      conversion_run(conversion);

	report_gather(&job->report, conversion);
	if (failed || report_judge(&job->report) || conversion_finish(conversion))
		return -1;
	return has_own_aggregate && (aggregate_write(&job->own_aggregate) || check_cancelled()) ? -1
												: 0;
}

int job_publish(struct job *job)
{
	return aggregate_publish(&job->own_aggregate);
}

void job_free(struct job *job)
{
	if (!job)
		return;
	report_free(&job->report);
	conversion_free(&job->conversion);
	aggregate_close(&job->own_aggregate);
	filter_free(&job->settings.filter);
	free(job);
}
