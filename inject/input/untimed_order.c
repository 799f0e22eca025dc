#include "inject/input/untimed_order.h"

enum {
	MAX_HELD_BYTES = 1 << 20
};

void untimed_order_free(struct untimed_order *untimed_order)
{
	for (size_t i = 0; i < untimed_order->exits.count; i++) {
		buffer_free(untimed_order->exits.items[i]);
		free(untimed_order->exits.items[i]);
	}
	vec_free(&untimed_order->exits);
	table_free(&untimed_order->exits_by_tid, NULL);
	buffer_free(&untimed_order->trace);
}

/* Lets go of the trace from before `round`. It then counts as having happened just before `now`. */
static int release_trace(struct untimed_order *untimed_order, uint64_t round, uint64_t now)
{
	struct buffer *held = &untimed_order->trace;
	size_t offset = 0, next;
	struct entry entry;

	for (; offset < held->size; offset = next) {
		next = entry_get(held, offset, &entry);
		if (entry.round >= round)
			break;
		entry.view.time = now - 1;
		if (record_queue_push(untimed_order->record_queue, &entry))
			return -1;
	}
	held->size -= offset;
	if (offset)
		memmove(held->bytes, held->bytes + offset, held->size);
	return 0;
}

static int release_exit(struct untimed_order *untimed_order, struct buffer *held)
{
	struct entry entry;
	int result;

	if (!held->size)
		return 0;
	entry_get(held, 0, &entry);
	result = record_queue_push(untimed_order->record_queue, &entry);
	buffer_free(held);
	return result;
}

static void hold_exit(struct untimed_order *untimed_order, const struct entry *entry, uint32_t tid)
{
	struct buffer *held = xzalloc(sizeof(*held));

	entry_put(held, entry);
	*vec_add(&untimed_order->exits) = held;
	table_put(&untimed_order->exits_by_tid, tid, held);
}

static int push_task(struct untimed_order *untimed_order, const struct entry *entry)
{
	struct task_record task;
	struct buffer *earlier;

	if (parse_task(&entry->record, &task))
		return -1;
	earlier = table_get(&untimed_order->exits_by_tid, task.tid);
	if (earlier && earlier->size &&
	    (release_trace(untimed_order, UINT64_MAX, entry->view.time) ||
	     release_exit(untimed_order, earlier)))
		return -1;
	if (entry->record.type == RECORD_FORK)
		return record_queue_push(untimed_order->record_queue, entry);
	hold_exit(untimed_order, entry, task.tid);
	return 0;
}

int untimed_order_push(struct untimed_order *untimed_order, const struct entry *entry,
		       bool overturns)
{
	uint64_t now = entry->view.time;

	if ((overturns || untimed_order->trace.size > MAX_HELD_BYTES) &&
	    release_trace(untimed_order, UINT64_MAX, now))
		return -1;
	switch (entry->record.type) {
	case RECORD_AUX:
	case RECORD_AUXTRACE:
		entry_put(&untimed_order->trace, entry);
		return 0;
	case RECORD_FORK:
	case RECORD_EXIT:
		return push_task(untimed_order, entry);
	case RECORD_FINISHED_ROUND:
		/* Every buffer has been copied again since the trace of the round before. */
		if (release_trace(untimed_order, entry->round, now))
			return -1;
		break;
	default:
		break;
	}
	return record_queue_push(untimed_order->record_queue, entry);
}

int untimed_order_end(struct untimed_order *untimed_order, uint64_t now)
{
	int result = release_trace(untimed_order, UINT64_MAX, now);

	for (size_t i = 0; !result && i < untimed_order->exits.count; i++)
		result = release_exit(untimed_order, untimed_order->exits.items[i]);
	return result;
}
