#include "inject/time_span.h"

#include "format/record.h"

static uint64_t earlier(uint64_t known, uint64_t time)
{
	return known && (known < time || !time) ? known : time;
}

void time_span_add_record(struct time_span *span, uint32_t type, uint64_t time)
{
	span->records.first = earlier(span->records.first, time);
	span->records.last = max64(span->records.last, time);
	if (type == RECORD_ITRACE_START)
		span->trace_start = earlier(span->trace_start, time);
	else if (type == RECORD_AUX)
		span->trace_end = max64(span->trace_end, time);
}

void time_span_add_timestamp(struct time_span *span, uint64_t time)
{
	span->first_timestamp = earlier(span->first_timestamp, time);
}

struct interval time_span_interval(const struct time_span *span, bool trusts_timestamps)
{
	struct interval interval = { span->records.first,
				     span->trace_end ? span->trace_end : span->records.last };
	/* A timestamp is the better witness, as a snapshot or a wrap drops what came first. */
	const uint64_t starts[] = { span->trace_start,
				    trusts_timestamps ? span->first_timestamp : 0 };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (starts[i] >= span->records.first && starts[i] <= interval.last)
			interval.first = starts[i];
	}
	return interval;
}
