/* When a recording's trace begins and ends. perf may write other records long before and after. */
#ifndef INJECT_TIME_SPAN_H
#define INJECT_TIME_SPAN_H

#include "inject/filter.h"

/* Times, or 0 where there has been none. */
struct time_span {
	struct interval records;
	uint64_t trace_start;	  /* of the first ITRACE_START record */
	uint64_t first_timestamp; /* in the trace */
	uint64_t trace_end;	  /* of the last AUX record */
};

void time_span_add_record(struct time_span *span, uint32_t type, uint64_t time);
void time_span_add_timestamp(struct time_span *span, uint64_t time);

/* Where the trace does not tell, that of all records. Zeros if they have no times. */
struct interval time_span_interval(const struct time_span *span, bool trusts_timestamps);

#endif
