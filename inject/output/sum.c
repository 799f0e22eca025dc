#include "inject/output/sum.h"

#include "inject/output/consumer.h"

int sum_open(struct sum *sum, const struct settings *settings)
{
	*sum = (struct sum){ .steps = consumer_for(settings)->sum,
			     .settings = settings,
			     .lock = PTHREAD_MUTEX_INITIALIZER };
	return sum->steps ? sum->steps->open(sum) : 0;
}

int sum_write(struct sum *sum)
{
	sum->is_written = !sum->steps || sum->steps->write(sum) == 0;
	return sum->is_written ? 0 : -1;
}

void sum_print_text(const struct sum *sum, FILE *out)
{
	if (sum->steps && sum->is_written && sum->steps->print_text)
		sum->steps->print_text(sum, out);
}

void sum_print_json(const struct sum *sum, struct json *json)
{
	if (sum->steps && sum->steps->print_json)
		sum->steps->print_json(sum, json);
}

int sum_publish(struct sum *sum)
{
	return sum->steps ? sum->steps->publish(sum) : 0;
}

void sum_close(struct sum *sum)
{
	if (sum->steps)
		sum->steps->close(sum);
}

void sum_count_recording(struct sum *sum, bool has_trace, bool is_converted)
{
	pthread_mutex_lock(&sum->lock);
	sum->recordings++;
	sum->with_trace += has_trace;
	sum->converted += is_converted;
	pthread_mutex_unlock(&sum->lock);
}

static const char *why_empty(const struct sum *sum)
{
	if (!sum->recordings)
		return "this shard has no recordings";
	if (!sum->with_trace && sum->converted)
		return "the input is an output of traceinject, which has no trace left; use the "
		       "original recording";
	if (!sum->with_trace)
		return "the input holds no Arm trace";
	if (filter_is_set(&sum->settings->filter))
		return "nothing in the trace passes the filters";
	return sum->settings->min_duration ? "no call lasts as long as --min-duration"
					   : "the trace holds nothing that this format counts";
}

int sum_report_empty(const struct sum *sum, const char *cause)
{
	const struct settings *settings = sum->settings;
	const char *before = cause && sum->with_trace ? "" : "there is nothing to write: ";

	cause = before[0] ? why_empty(sum) : cause;
	if (!settings->shard_count || !settings->format->adds_up ||
	    (sum->recordings && !sum->with_trace))
		return fail_as(FAILURE_LOSS, "%s%s", before, cause);
	note("%s%s", before, cause);
	return 0;
}
