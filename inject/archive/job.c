#include "inject/archive/job.h"

struct job *job_new(const struct settings *settings, struct sum *sum)
{
	struct job *job = xzalloc(sizeof(*job));

	job->settings = *settings;
	job->settings.filter = filter_copy(&settings->filter); /* it learns the recording's span */
	conversion_init(&job->conversion, &job->settings, sum ? sum : &job->own_sum);
	job->report.conversion = &job->conversion;
	return job;
}

int job_run(struct job *job)
{
	struct conversion *conversion = &job->conversion;
	bool has_own_sum = conversion->sum == &job->own_sum;
	bool failed = (has_own_sum && sum_open(&job->own_sum, &job->settings)) ||
		      conversion_run(conversion);

	report_gather(&job->report, conversion);
	if (failed || report_judge(&job->report) || conversion_finish(conversion))
		return -1;
	return has_own_sum && (sum_write(&job->own_sum) || check_cancelled()) ? -1 : 0;
}

int job_publish(struct job *job)
{
	return conversion_publish(&job->conversion) || sum_publish(&job->own_sum) ? -1 : 0;
}

void job_free(struct job *job)
{
	if (!job)
		return;
	report_free(&job->report);
	conversion_free(&job->conversion);
	sum_close(&job->own_sum);
	filter_free(&job->settings.filter);
	free(job);
}
