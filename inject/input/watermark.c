#include "inject/input/watermark.h"

void watermark_free(struct watermark *watermark)
{
	vec_free(&watermark->running[0]);
	vec_free(&watermark->running[1]);
}

void watermark_start(struct watermark *watermark, struct aux_buffer *buffer)
{
	if (buffer->started || !watermark->follows_buffers ||
	    (watermark->prescan->done && !buffer->records_left))
		return;
	buffer->started = true;
	watermark->started[buffer->per_thread]++;
	*vec_add(&watermark->running[buffer->per_thread]) = buffer;
}

static bool all_have_started(const struct watermark *watermark, bool per_thread)
{
	size_t started = watermark->started[per_thread];

	if (watermark->prescan->done)
		return started >= watermark->prescan->buffer_counts[per_thread];
	return watermark->starts_are_announced ||
	       started >= (per_thread ? 1 : watermark->cpu_count);
}

static uint64_t oldest_trace_to_come(struct watermark *watermark)
{
	const struct aux_buffers *buffers = watermark->buffers;
	bool per_thread = buffers->filled.count && buffers->filled.items[0]->per_thread;
	struct aux_buffer **running = watermark->running[per_thread].items;
	size_t *count = &watermark->running[per_thread].count;
	uint64_t oldest = FOREVER;

	if (!buffers->filled.count || !all_have_started(watermark, per_thread) ||
	    !buffers->has_aux_records[buffers->filled.items[0]->kind])
		return 0;
	for (size_t i = *count; i--;) {
		if (watermark->prescan->done && !running[i]->records_left)
			running[i] = running[--*count];
		else
			oldest = min64(oldest, running[i]->since);
	}
	return oldest;
}

uint64_t watermark_end_round(struct watermark *watermark)
{
	/* The input promises that later records are no older than all before the last round. */
	uint64_t promised = watermark->latest_by_round[0], earlier = watermark->latest_by_round[1];

	watermark->latest_by_round[1] = promised;
	watermark->latest_by_round[0] = watermark->latest;
	if (watermark->follows_buffers)
		return min64(promised, oldest_trace_to_come(watermark));
	/* A sample may be dated a little before its AUX record, to stay ahead of an EXIT. */
	return watermark->has_trace ? earlier : promised;
}
