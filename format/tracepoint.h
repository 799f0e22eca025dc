/* Reads sched:sched_switch samples by the format in the recording's own tracing data. */
#ifndef FORMAT_TRACEPOINT_H
#define FORMAT_TRACEPOINT_H

#include "format/sample_view.h"

struct switch_format {
	bool found;
	bool big_endian;
	uint64_t config; /* of the tracepoint's events */
	uint32_t previous_tid_offset, next_tid_offset;
};

struct switch_format switch_format_find(const struct header *header);

static inline bool switch_format_describes(const struct switch_format *format,
					   const struct event *event)
{
	return format->found && event->type == EVENT_TYPE_TRACEPOINT &&
	       event->config == format->config;
}

/* False if the sample is too short to say. */
bool switch_format_read(const struct switch_format *format, const struct sample_view *sample,
			uint32_t *previous_tid, uint32_t *next_tid);

#endif
