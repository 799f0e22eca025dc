#include "inject/feed/frontier.h"

void frontier_free(struct frontier *frontier)
{
	vec_free(&frontier->running[0]);
	vec_free(&frontier->running[1]);
}

void frontier_start(struct frontier *frontier, struct stream *stream)
{
	if (stream->started || !frontier->follows_streams ||
	    (frontier->survey->done && !stream->records_left))
		return;
	stream->started = true;
	frontier->started[stream->per_thread]++;
	*vec_add(&frontier->running[stream->per_thread]) = stream;
}

static bool all_have_started(const struct frontier *frontier, bool per_thread)
{
	size_t started = frontier->started[per_thread];

	if (frontier->survey->done)
		return started >= frontier->survey->stream_counts[per_thread];
	return frontier->starts_are_announced || started >= (per_thread ? 1 : frontier->cpu_count);
}

static uint64_t oldest_trace_to_come(struct frontier *frontier)
{
	const struct streams *streams = frontier->streams;
	bool per_thread = streams->fed.count && streams->fed.items[0]->per_thread;
	struct stream **running = frontier->running[per_thread].items;
	size_t *count = &frontier->running[per_thread].count;
	uint64_t oldest = FOREVER;

	if (!streams->fed.count || !all_have_started(frontier, per_thread) ||
	    !streams->has_aux_records[streams->fed.items[0]->kind])
		return 0;
	for (size_t i = *count; i--;) {
		if (frontier->survey->done && !running[i]->records_left)
			running[i] = running[--*count];
		else
			oldest = min64(oldest, running[i]->since);
	}
	return oldest;
}

uint64_t frontier_end_round(struct frontier *frontier)
{
	/* The input promises that later records are no older than all before the last round. */
	uint64_t promised = frontier->latest_by_round[0], earlier = frontier->latest_by_round[1];

	frontier->latest_by_round[1] = promised;
	frontier->latest_by_round[0] = frontier->latest;
	if (frontier->follows_streams)
		return min64(promised, oldest_trace_to_come(frontier));
	/* A sample may be dated a little before its AUX record, to stay ahead of an EXIT. */
	return frontier->has_trace ? earlier : promised;
}
