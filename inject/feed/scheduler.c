#include "inject/feed/scheduler.h"

#include "decode/etm/packet/packet.h"

struct backlog {
	struct stream *stream;
	struct cutter cutter; /* at the oldest fragment */
	QUEUE(struct consignment) waiting;
	uint64_t time;	    /* its pieces to come are no older */
	uint64_t next_time; /* the same, once the cutter's pieces have gone */
};

void scheduler_init(struct scheduler *scheduler, const struct plan *plan, struct units *units,
		    struct tally *tally)
{
	*scheduler = (struct scheduler){
		.plan = plan,
		.cutting = { .units = units,
			     .tally = tally,
			     .in_step = plan->merges && plan->etm_is_dated },
		.limit = plan->merges ? 0 : FOREVER,
	};
}

static void free_backlog(struct backlog *backlog)
{
	for (size_t i = backlog->waiting.first; i < backlog->waiting.count; i++)
		consignment_free(&backlog->waiting.items[i]);
	vec_free(&backlog->waiting);
	backlog->stream->backlog = NULL;
	free(backlog);
}

void scheduler_free(struct scheduler *scheduler)
{
	for (size_t i = 0; i < scheduler->backlogs.count; i++) {
		cutter_close(&scheduler->backlogs.items[i]->cutter);
		free_backlog(scheduler->backlogs.items[i]);
	}
	vec_free(&scheduler->backlogs);
	buffer_free(&scheduler->cutting.frames);
}

static void start_fragment(struct scheduler *scheduler, struct backlog *backlog,
			   const struct consignment *consignment)
{
	const struct fragment *fragment = &consignment->fragment;

	cutter_open(&backlog->cutter, &scheduler->cutting, consignment);
	/* SPE records stand alone, so they never wait. */
	if (fragment->kind == TRACE_ETM)
		backlog->time = scheduler->cutting.in_step ? fragment->since : fragment->view.time;
	backlog->next_time = backlog->time;
}

void scheduler_add(struct scheduler *scheduler, const struct consignment *consignment)
{
	struct stream *stream = consignment->stream;

	if (stream->backlog) {
		*vec_add(&stream->backlog->waiting) = *consignment;
		return;
	}
	stream->backlog = xzalloc(sizeof(*stream->backlog));
	stream->backlog->stream = stream;
	*vec_add(&scheduler->backlogs) = stream->backlog;
	start_fragment(scheduler, stream->backlog, consignment);
}

void scheduler_end_round(struct scheduler *scheduler, uint64_t time)
{
	uint64_t *oldest = &scheduler->round_times[scheduler->rounds++ % MERGE_PATIENCE];

	scheduler->limit = max64(scheduler->limit, *oldest);
	*oldest = time;
}

static size_t find_earliest(const struct scheduler *scheduler)
{
	struct backlog *const *backlogs = scheduler->backlogs.items;
	size_t earliest = 0;

	for (size_t i = 1; i < scheduler->backlogs.count; i++) {
		if (backlogs[i]->time < backlogs[earliest]->time)
			earliest = i;
	}
	return earliest;
}

uint64_t scheduler_floor(const struct scheduler *scheduler)
{
	if (!scheduler->backlogs.count)
		return scheduler->limit;
	return min64(scheduler->limit, scheduler->backlogs.items[find_earliest(scheduler)]->time);
}

static void note_progress(const struct scheduler *scheduler, struct backlog *backlog,
			  const struct task *task)
{
	const struct piece *piece = &task->piece;

	if (scheduler->cutting.in_step && task->kind == TASK_ETM &&
	    plan_dates_unit(scheduler->plan, piece->unit)) {
		uint64_t ticks = packet_first_timestamp(piece->unit, task->bytes.bytes,
							task_trace_size(task));
		uint64_t time = min64(time_from_ticks(&piece->fragment.clock, ticks),
				      piece->fragment.view.time);

		if (ticks)
			backlog->next_time = max64(backlog->next_time, time);
	}
	if (queue_is_empty(&backlog->cutter.pieces))
		backlog->time = backlog->next_time;
}

static void end_fragment(struct scheduler *scheduler, size_t index)
{
	struct backlog **backlogs = scheduler->backlogs.items, *backlog = backlogs[index];

	cutter_close(&backlog->cutter);
	if (queue_is_empty(&backlog->waiting)) {
		backlogs[index] = backlogs[--scheduler->backlogs.count];
		free_backlog(backlog);
		return;
	}
	start_fragment(scheduler, backlog, queue_front(&backlog->waiting));
	queue_pop(&backlog->waiting);
}

int scheduler_next(struct scheduler *scheduler, struct task **task)
{
	*task = NULL;
	while (!*task && scheduler->backlogs.count) {
		size_t index = find_earliest(scheduler);
		struct backlog *backlog = scheduler->backlogs.items[index];
		struct cutter *cutter = &backlog->cutter;

		if (backlog->time > scheduler->limit)
			return 0;
		if (cutter_fill(cutter))
			return -1;
		if (!queue_is_empty(&cutter->pieces)) {
			*task = *queue_front(&cutter->pieces);
			queue_pop(&cutter->pieces);
			note_progress(scheduler, backlog, *task);
		}
		if (cutter->finished && queue_is_empty(&cutter->pieces))
			end_fragment(scheduler, index);
	}
	return *task != NULL;
}
