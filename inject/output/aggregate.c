#include "inject/output/aggregate.h"

#include "base/escape.h"
#include "base/readable.h"
#include "inject/output/consumer.h"

int aggregate_open(struct aggregate *aggregate, const struct settings *settings)
{
	*aggregate = (struct aggregate){ .consumer = consumer_for(settings),
					 .settings = settings,
					 .lock = PTHREAD_MUTEX_INITIALIZER };
	return aggregate->consumer->open_aggregate ? aggregate->consumer->open_aggregate(aggregate)
						   : 0;
}

int aggregate_write(struct aggregate *aggregate)
{
	aggregate->is_written =
		!aggregate->consumer->write || aggregate->consumer->write(aggregate) == 0;
	return aggregate->is_written ? 0 : -1;
}

void aggregate_print_text(const struct aggregate *aggregate, FILE *out)
{
	if (aggregate->is_written && aggregate->consumer->print_text)
		aggregate->consumer->print_text(aggregate, out);
}

void aggregate_print_json(const struct aggregate *aggregate, struct json *json)
{
	if (aggregate->consumer && aggregate->consumer->print_json)
		aggregate->consumer->print_json(aggregate, json);
}

int aggregate_publish(struct aggregate *aggregate)
{
	if (aggregate->consumer && aggregate->consumer->publish)
		return aggregate->consumer->publish(aggregate);
	return aggregate->destination ? destination_release(aggregate->destination) : 0;
}

void aggregate_close(struct aggregate *aggregate)
{
	if (aggregate->consumer && aggregate->consumer->close_aggregate)
		aggregate->consumer->close_aggregate(aggregate);
}

void aggregate_count_recording(struct aggregate *aggregate, bool has_trace, bool is_converted)
{
	pthread_mutex_lock(&aggregate->lock);
	aggregate->recordings++;
	aggregate->with_trace += has_trace;
	aggregate->converted += is_converted;
	pthread_mutex_unlock(&aggregate->lock);
}

static const char *why_empty(const struct aggregate *aggregate)
{
	if (!aggregate->recordings)
		return "this shard has no recordings";
	if (!aggregate->with_trace && aggregate->converted)
		return "the input is an output of traceinject, which has no trace left; use the "
		       "original recording";
	if (!aggregate->with_trace)
		return "the input holds no Arm trace";
	if (filter_is_set(&aggregate->settings->filter))
		return "nothing in the trace passes the filters";
	if (aggregate->settings->itrace.period && needs_of(aggregate->settings).chains)
		return "the trace is shorter than the period of --itrace";
	return aggregate->settings->min_duration
		       ? "no call lasts as long as --min-duration"
		       : "the trace holds nothing that this format counts";
}

int aggregate_report_empty(const struct aggregate *aggregate, const char *cause)
{
	const struct settings *settings = aggregate->settings;
	const char *before = cause && aggregate->with_trace ? "" : "there is nothing to write: ";

	cause = before[0] ? why_empty(aggregate) : cause;
	if (!settings->shard_count || !settings->format->adds_up ||
	    (aggregate->recordings && !aggregate->with_trace))
		return fail_as(FAILURE_LOSS, "%s%s", before, cause);
	note("%s%s", before, cause);
	return 0;
}

void aggregate_print_count(FILE *out, uint64_t count, const char *noun)
{
	print_label(out, "Wrote");
	print_number(out, count);
	fprintf(out, " %s%s", noun, count == 1 ? "" : "s");
}

void aggregate_suggest(const struct aggregate *aggregate, const char *command, FILE *out)
{
	if (aggregate->destination->is_stream)
		return;
	print_label(out, "Next");
	fprintf(out, "%s ", command);
	print_shell_word(out, aggregate->settings->output);
	fputc('\n', out);
}
