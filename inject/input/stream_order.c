#include "inject/input/stream_order.h"

struct backlog {
	struct aux_buffer *buffer;
	struct splitter splitter; /* at the oldest fragment */
	QUEUE(struct fragment_data) waiting;
	uint64_t time;	    /* its pieces to come are no older */
	uint64_t next_time; /* the same, once the splitter's pieces have gone */
};

void stream_order_init(struct stream_order *stream_order, const struct plan *plan,
		       struct trace_ids *trace_ids, struct stats *stats)
{
	*stream_order = (struct stream_order){
		.plan = plan,
		.splitting = { .trace_ids = trace_ids,
			       .stats = stats,
			       .in_step = plan->merges && plan->etm_is_dated },
		.limit = plan->merges ? 0 : FOREVER,
	};
}

static void free_backlog(struct backlog *backlog)
{
	for (size_t i = backlog->waiting.first; i < backlog->waiting.count; i++)
		fragment_data_free(&backlog->waiting.items[i]);
	vec_free(&backlog->waiting);
	backlog->buffer->backlog = NULL;
	free(backlog);
}

void stream_order_free(struct stream_order *stream_order)
{
	for (size_t i = 0; i < stream_order->backlogs.count; i++) {
		splitter_close(&stream_order->backlogs.items[i]->splitter);
		free_backlog(stream_order->backlogs.items[i]);
	}
	vec_free(&stream_order->backlogs);
	buffer_free(&stream_order->splitting.frames);
}

static void start_fragment(struct stream_order *stream_order, struct backlog *backlog,
			   const struct fragment_data *fragment_data)
{
	const struct fragment *fragment = &fragment_data->fragment;

	splitter_open(&backlog->splitter, &stream_order->splitting, fragment_data);
	/* SPE records stand alone, so they never wait. */
	if (fragment->kind == TRACE_ETM)
		backlog->time =
			stream_order->splitting.in_step ? fragment->since : fragment->view.time;
	backlog->next_time = backlog->time;
}

void stream_order_add(struct stream_order *stream_order, const struct fragment_data *fragment_data)
{
	struct aux_buffer *buffer = fragment_data->buffer;

	if (buffer->backlog) {
		*vec_add(&buffer->backlog->waiting) = *fragment_data;
		return;
	}
	buffer->backlog = xzalloc(sizeof(*buffer->backlog));
	buffer->backlog->buffer = buffer;
	*vec_add(&stream_order->backlogs) = buffer->backlog;
	start_fragment(stream_order, buffer->backlog, fragment_data);
}

void stream_order_end_round(struct stream_order *stream_order, uint64_t time)
{
	uint64_t *oldest = &stream_order->round_times[stream_order->rounds++ % MERGE_PATIENCE];

	stream_order->limit = max64(stream_order->limit, *oldest);
	*oldest = time;
}

static size_t find_earliest(const struct stream_order *stream_order)
{
	struct backlog *const *backlogs = stream_order->backlogs.items;
	size_t earliest = 0;

	for (size_t i = 1; i < stream_order->backlogs.count; i++) {
		if (backlogs[i]->time < backlogs[earliest]->time)
			earliest = i;
	}
	return earliest;
}

uint64_t stream_order_watermark(const struct stream_order *stream_order)
{
	if (!stream_order->backlogs.count)
		return stream_order->limit;
	return min64(stream_order->limit,
		     stream_order->backlogs.items[find_earliest(stream_order)]->time);
}

static void note_progress(const struct stream_order *stream_order, struct backlog *backlog,
			  const struct task *task)
{
	const struct piece *piece = &task->piece;

	if (stream_order->splitting.in_step && task->kind == TASK_ETM &&
	    plan_dates_unit(stream_order->plan, piece->unit)) {
		uint64_t ticks = piece->first_timestamp;
		uint64_t time = min64(time_from_ticks(&piece->fragment.clock, ticks),
				      piece->fragment.view.time);

		if (ticks)
			backlog->next_time = max64(backlog->next_time, time);
	}
	if (queue_is_empty(&backlog->splitter.pieces))
		backlog->time = backlog->next_time;
}

static void end_fragment(struct stream_order *stream_order, size_t index)
{
	struct backlog **backlogs = stream_order->backlogs.items, *backlog = backlogs[index];

	splitter_close(&backlog->splitter);
	if (queue_is_empty(&backlog->waiting)) {
		backlogs[index] = backlogs[--stream_order->backlogs.count];
		free_backlog(backlog);
		return;
	}
	start_fragment(stream_order, backlog, queue_front(&backlog->waiting));
	queue_pop(&backlog->waiting);
}

int stream_order_next(struct stream_order *stream_order, struct task **task)
{
	*task = NULL;
	while (!*task && stream_order->backlogs.count) {
		size_t index = find_earliest(stream_order);
		struct backlog *backlog = stream_order->backlogs.items[index];
		struct splitter *splitter = &backlog->splitter;

		if (backlog->time > stream_order->limit)
			return 0;
		if (splitter_fill(splitter))
			return -1;
		if (!queue_is_empty(&splitter->pieces)) {
			*task = *queue_front(&splitter->pieces);
			queue_pop(&splitter->pieces);
			note_progress(stream_order, backlog, *task);
		}
		if (splitter->finished && queue_is_empty(&splitter->pieces))
			end_fragment(stream_order, index);
	}
	return *task != NULL;
}
