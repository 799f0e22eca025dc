#include "inject/input/stream_order.h"

#include "base/heap.h"

enum {
	/* Once so many bytes describe waiting fragments, more go to disk, in parts of this size. */
	MAX_WAITING_BYTES = 2 << 20,
	SPILL_SIZE = 4 << 10,
	/* A timestamp follows each sync point, so after this much without one, none will come. */
	MAX_UNDATED_BYTES = 64 << 10,
};

/* The fragments of one AUX buffer. */
struct backlog {
	struct aux_buffer *buffer;
	struct splitter *splitter; /* at the oldest fragment */
	struct spill_queue waiting;
	uint64_t time;		/* its pieces to come are no older */
	uint64_t next_time;	/* the same, once the splitter's pieces have gone */
	uint64_t late_before;	/* the oldest fragment's trace is late if it is older */
	uint64_t undated_bytes; /* of that fragment, while it has had no timestamp */
	bool has_timestamp;
};

struct stream_order {
	const struct plan *plan;
	struct splitting *splitting;
	VEC(struct backlog *) backlogs;
	struct backlog *spare; /* mostly one is freed just before the next is needed */
	struct heap turns; /* their times and indexes. Only the first is sure to be up to date */
	uint64_t limit;	   /* trace after this time waits */
	uint64_t waiting_bytes;
	struct scratch scratch;
};

struct stream_order *stream_order_new(const struct plan *plan, struct splitting *splitting)
{
	struct stream_order *order = xzalloc(sizeof(*order));

	order->plan = plan;
	order->splitting = splitting;
	order->limit = plan->merges ? 0 : FOREVER;
	return order;
}

static void free_backlog(struct backlog *backlog)
{
	if (!backlog)
		return;
	splitter_free(backlog->splitter);
	spill_queue_free(&backlog->waiting);
	free(backlog);
}

void stream_order_free(struct stream_order *order)
{
	for (size_t i = 0; i < order->backlogs.count; i++)
		free_backlog(order->backlogs.items[i]);
	free_backlog(order->spare);
	vec_free(&order->backlogs);
	vec_free(&order->turns.list);
	scratch_free(&order->scratch);
	free(order);
}

/* After the backlog at `index` has changed or gone. */
static void line_up(struct stream_order *order, size_t index)
{
	struct backlog **backlogs = order->backlogs.items;

	if (index < order->backlogs.count)
		heap_push(&order->turns, (struct heap_key){ backlogs[index]->time, index }, NULL);
	while (order->turns.list.count) {
		struct heap_key first = order->turns.list.items[0].when;

		if (first.order < order->backlogs.count &&
		    backlogs[first.order]->time == first.time)
			break;
		heap_pop(&order->turns);
	}
}

static void start_fragment(struct stream_order *order, struct backlog *backlog,
			   const struct fragment_data *data)
{
	const struct fragment *fragment = &data->fragment;

	splitter_start(backlog->splitter, data);
	/* SPE records stand alone, so they never wait. */
	if (fragment->kind == TRACE_SPE)
		backlog->time = 0;
	else
		backlog->time = order->splitting->in_step ? fragment->since : fragment->view.time;
	backlog->next_time = backlog->time;
	backlog->undated_bytes = 0;
	backlog->has_timestamp = false;
}

static int put_waiting(struct stream_order *order, struct spill_queue *waiting,
		       struct fragment_data *data)
{
	size_t before = waiting->tail.size;

	put_bytes(&waiting->tail, &order->limit, sizeof(order->limit));
	fragment_data_put(&waiting->tail, data);
	order->waiting_bytes += waiting->tail.size - before;
	if (order->waiting_bytes < MAX_WAITING_BYTES)
		return 0;
	return spill_queue_limit(waiting, &order->scratch, SPILL_SIZE);
}

static int start_waiting(struct stream_order *order, struct backlog *backlog)
{
	struct spill_queue *waiting = &backlog->waiting;
	struct fragment_data data;
	size_t next;

	if (spill_queue_fetch(waiting) < 0)
		return -1;
	memcpy(&backlog->late_before, waiting->head.bytes + waiting->taken, sizeof(order->limit));
	next = fragment_data_get(&waiting->head, waiting->taken + sizeof(order->limit), &data);
	order->waiting_bytes -= next - waiting->taken;
	waiting->taken = next;
	start_fragment(order, backlog, &data);
	return 0;
}

static struct backlog *take_backlog(struct stream_order *order)
{
	struct backlog *backlog = order->spare;

	order->spare = NULL;
	if (!backlog) {
		backlog = xzalloc(sizeof(*backlog));
		backlog->splitter = splitter_new(order->splitting);
	}
	return backlog;
}

int stream_order_add(struct stream_order *order, struct fragment_data *data)
{
	struct aux_buffer *buffer = data->buffer;

	if (buffer->backlog)
		return put_waiting(order, &buffer->backlog->waiting, data);
	buffer->backlog = take_backlog(order);
	buffer->backlog->buffer = buffer;
	buffer->backlog->late_before = order->limit;
	start_fragment(order, buffer->backlog, data);
	*vec_add(&order->backlogs) = buffer->backlog;
	line_up(order, order->backlogs.count - 1);
	return 0;
}

void stream_order_release(struct stream_order *order, uint64_t time)
{
	order->limit = max64(order->limit, time);
}

uint64_t stream_order_watermark(const struct stream_order *order)
{
	return min64(order->limit, heap_earliest(&order->turns));
}

/* Such trace has its AUX record's time, and would wait for that in memory once it is decoded. */
static void note_undated_piece(struct backlog *backlog, const struct task *task)
{
	backlog->undated_bytes += task_size(task);
	if (!backlog->has_timestamp && backlog->undated_bytes >= MAX_UNDATED_BYTES)
		backlog->next_time = task->piece.fragment.view.time;
}

static void date_piece(struct stream_order *order, struct backlog *backlog, struct task *task)
{
	struct piece *piece = &task->piece;
	uint64_t time;

	if (!order->splitting->in_step || task->kind != TASK_ETM)
		return;
	if (!piece->first_timestamp || !plan_dates_unit(order->plan, piece->unit)) {
		note_undated_piece(backlog, task);
		return;
	}
	backlog->has_timestamp = true;
	time = min64(time_from_ticks(&piece->fragment.clock, piece->first_timestamp),
		     piece->fragment.view.time);
	piece->earliest = max64(piece->earliest, time);
	backlog->next_time = max64(backlog->next_time, time);
	if (time < backlog->late_before) {
		order->splitting->stats->late_fragments++;
		backlog->late_before = 0;
	}
}

static int end_fragment(struct stream_order *order, size_t index)
{
	struct backlog **backlogs = order->backlogs.items, *backlog = backlogs[index];

	if (!spill_queue_is_empty(&backlog->waiting))
		return start_waiting(order, backlog);
	backlogs[index] = backlogs[--order->backlogs.count];
	backlog->buffer->backlog = NULL;
	free_backlog(order->spare);
	order->spare = backlog;
	return 0;
}

int stream_order_next(struct stream_order *order, struct task **task)
{
	*task = NULL;
	while (!*task && heap_has_due(&order->turns, order->limit)) {
		size_t index = order->turns.list.items[0].when.order;
		struct backlog *backlog = order->backlogs.items[index];

		if (splitter_next(backlog->splitter, task))
			return -1;
		if (*task)
			date_piece(order, backlog, *task);
		if (!splitter_has_pieces(backlog->splitter))
			backlog->time = backlog->next_time;
		if (splitter_is_done(backlog->splitter) && end_fragment(order, index))
			return -1;
		heap_pop(&order->turns);
		line_up(order, index);
	}
	return *task != NULL;
}
