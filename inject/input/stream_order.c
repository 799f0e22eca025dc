#include "inject/input/stream_order.h"

#include "base/heap.h"

enum {
	/* Once so many bytes describe waiting fragments, more go to disk, in parts of this size. */
	MAX_WAITING_BYTES = 2 << 20,
	SPILL_SIZE = 4 << 10,
};

/* The fragments of one AUX buffer. */
struct backlog {
	struct aux_buffer *buffer;
	struct splitter splitter; /* at the oldest fragment */
	struct spill_queue waiting;
	uint64_t time;	      /* its pieces to come are no older */
	uint64_t next_time;   /* the same, once the splitter's pieces have gone */
	uint64_t late_before; /* the oldest fragment's trace is late if it is older */
};

struct stream_order {
	const struct plan *plan;
	struct splitting splitting;
	VEC(struct backlog *) backlogs;
	struct heap turns; /* their times and indexes. Only the first is sure to be up to date */
	uint64_t limit;	   /* trace after this time waits */
	uint64_t waiting_bytes;
	struct scratch scratch;
};

struct stream_order *stream_order_new(const struct plan *plan, struct trace_ids *trace_ids,
				      struct stats *stats)
{
	struct stream_order *order = xzalloc(sizeof(*order));

	order->plan = plan;
	order->splitting = (struct splitting){ .trace_ids = trace_ids,
					       .stats = stats,
					       .in_step = plan->merges && plan->etm_is_dated };
	order->limit = plan->merges ? 0 : FOREVER;
	return order;
}

static void free_backlog(struct backlog *backlog)
{
	spill_queue_free(&backlog->waiting);
	backlog->buffer->backlog = NULL;
	free(backlog);
}

void stream_order_free(struct stream_order *order)
{
	for (size_t i = 0; i < order->backlogs.count; i++) {
		splitter_close(&order->backlogs.items[i]->splitter);
		free_backlog(order->backlogs.items[i]);
	}
	vec_free(&order->backlogs);
	vec_free(&order->turns.list);
	buffer_free(&order->splitting.frames);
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
			   const struct fragment_data *fragment_data)
{
	const struct fragment *fragment = &fragment_data->fragment;

	splitter_open(&backlog->splitter, &order->splitting, fragment_data);
	/* SPE records stand alone, so they never wait. */
	if (fragment->kind == TRACE_ETM)
		backlog->time = order->splitting.in_step ? fragment->since : fragment->view.time;
	backlog->next_time = backlog->time;
}

static int put_waiting(struct stream_order *order, struct spill_queue *waiting,
		       struct fragment_data *fragment_data)
{
	size_t before = waiting->tail.size;

	put_bytes(&waiting->tail, &order->limit, sizeof(order->limit));
	fragment_data_put(&waiting->tail, fragment_data);
	order->waiting_bytes += waiting->tail.size - before;
	if (order->waiting_bytes < MAX_WAITING_BYTES || waiting->tail.size < SPILL_SIZE)
		return 0;
	return spill_queue_spill(waiting, &order->scratch);
}

static int start_waiting(struct stream_order *order, struct backlog *backlog)
{
	struct spill_queue *waiting = &backlog->waiting;
	struct fragment_data fragment_data;
	size_t next;

	if (spill_queue_fetch(waiting))
		return -1;
	memcpy(&backlog->late_before, waiting->head.bytes + waiting->taken, sizeof(order->limit));
	next = fragment_data_get(&waiting->head, waiting->taken + sizeof(order->limit),
				 &fragment_data);
	order->waiting_bytes -= next - waiting->taken;
	waiting->taken = next;
	start_fragment(order, backlog, &fragment_data);
	return 0;
}

int stream_order_add(struct stream_order *order, struct fragment_data *fragment_data)
{
	struct aux_buffer *buffer = fragment_data->buffer;

	if (buffer->backlog)
		return put_waiting(order, &buffer->backlog->waiting, fragment_data);
	buffer->backlog = xzalloc(sizeof(*buffer->backlog));
	buffer->backlog->buffer = buffer;
	buffer->backlog->late_before = order->limit;
	start_fragment(order, buffer->backlog, fragment_data);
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

uint64_t stream_order_bytes(const struct stream_order *order)
{
	return order->splitting.bytes_read;
}

static void date_piece(struct stream_order *order, struct backlog *backlog, struct piece *piece)
{
	uint64_t time = min64(time_from_ticks(&piece->fragment.clock, piece->first_timestamp),
			      piece->fragment.view.time);

	backlog->next_time = max64(backlog->next_time, time);
	if (time < backlog->late_before) {
		order->splitting.stats->late_fragments++;
		backlog->late_before = 0;
	}
}

static struct task *take_piece(struct stream_order *order, struct backlog *backlog)
{
	struct task *task = *queue_front(&backlog->splitter.pieces);

	queue_pop(&backlog->splitter.pieces);
	if (task->piece.first_timestamp && plan_dates_unit(order->plan, task->piece.unit))
		date_piece(order, backlog, &task->piece);
	if (queue_is_empty(&backlog->splitter.pieces))
		backlog->time = backlog->next_time;
	return task;
}

static int end_fragment(struct stream_order *order, size_t index)
{
	struct backlog **backlogs = order->backlogs.items, *backlog = backlogs[index];
	bool has_more = !spill_queue_is_empty(&backlog->waiting);

	splitter_close(&backlog->splitter);
	if (has_more && !start_waiting(order, backlog))
		return 0;
	backlogs[index] = backlogs[--order->backlogs.count];
	free_backlog(backlog);
	return has_more ? -1 : 0;
}

int stream_order_next(struct stream_order *order, struct task **task)
{
	*task = NULL;
	while (!*task && heap_has_due(&order->turns, order->limit)) {
		size_t index = order->turns.list.items[0].when.order;
		struct backlog *backlog = order->backlogs.items[index];
		struct splitter *splitter = &backlog->splitter;

		if (splitter_fill(splitter))
			return -1;
		if (!queue_is_empty(&splitter->pieces))
			*task = take_piece(order, backlog);
		if (splitter->finished && queue_is_empty(&splitter->pieces) &&
		    end_fragment(order, index))
			return -1;
		heap_pop(&order->turns);
		line_up(order, index);
	}
	return *task != NULL;
}
