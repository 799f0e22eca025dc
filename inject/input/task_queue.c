#include "inject/input/task_queue.h"

enum {
	BATCH_SIZE = 128 << 10,
	/* A merge holds several rounds in memory, so it ends a longer round by itself. */
	MAX_ROUND_WEIGHT = 4 << 20,
	FRAGMENT_WEIGHT = 512,
};

void task_queue_init(struct task_queue *queue, struct ingest *ingest, const struct plan *plan,
		     const struct prescan *prescan, struct stats *stats)
{
	const struct aux_info *aux_info = &ingest->aux_info;
	struct cursor cpus =
		buffer_cursor(&reader_header(ingest->reader)->features[FEATURE_CPU_COUNT]);

	*queue = (struct task_queue){
		.aux_match = {
			.ingest = ingest,
			.stats = stats,
			.samples_need_code = plan->samples_need_code,
			.watermark = {
				.prescan = prescan,
				.buffers = &ingest->buffers,
				.has_trace = aux_info_has_trace(aux_info),
				.follows_buffers = plan->etm_is_dated || plan->spe_is_dated,
				.cpu_count = max64(max64(aux_info->etm.unit_count, aux_info->spe.cpu_count), take32(&cpus)),
			},
		},
	};
	stream_order_init(&queue->stream_order, plan, &ingest->trace_ids, stats);
}

void task_queue_free(struct task_queue *queue)
{
	if (queue->records)
		task_free(queue->records);
	if (queue->piece)
		task_free(queue->piece);
	stream_order_free(&queue->stream_order);
	aux_match_free(&queue->aux_match);
}

static void collect(struct task_queue *queue, const struct entry *entry)
{
	if (!queue->records) {
		queue->records = xzalloc(sizeof(*queue->records));
		queue->records->kind = TASK_RECORDS;
	}
	entry_put(&queue->records->bytes, entry);
	queue->record_bytes += entry->record.size;
}

/* Returns whether the round has ended. */
static bool add_to_round(struct task_queue *queue, uint64_t weight)
{
	queue->round_weight += weight;
	if (queue->round_weight < MAX_ROUND_WEIGHT)
		return false;
	queue->round_weight = 0;
	stream_order_end_round(&queue->stream_order, queue->aux_match.watermark.latest);
	return true;
}

/* A merge moves on at the end of a batch, so that must not depend on when bytes arrive. */
static void on_record(struct task_queue *queue, struct entry *entry)
{
	bool is_round = entry->record.type == RECORD_FINISHED_ROUND;
	bool is_held = entry->record.type == RECORD_SAMPLE &&
		       plan_extension(queue->stream_order.plan, entry->origin.event);

	if (is_round)
		entry->view.time =
			min64(entry->view.time, stream_order_watermark(&queue->stream_order));
	collect(queue, entry);
	if (queue->stream_order.plan->merges &&
	    add_to_round(queue, is_round  ? MAX_ROUND_WEIGHT
				: is_held ? sizeof(*entry) + entry->record.size
					  : 0))
		queue->records->watermark = stream_order_watermark(&queue->stream_order);
}

static bool would_wait(const struct reader *reader)
{
	return !reader_size(reader) && !reader_has_record_ready(reader);
}

/* Gives 1 if it got further, 0 if that would mean waiting, or -1. */
static int advance(struct task_queue *queue, bool may_wait)
{
	struct ingest *ingest = queue->aux_match.ingest;
	struct fragment_data fragment_data;
	struct entry entry;

	switch (aux_match_next(&queue->aux_match, &entry, &fragment_data)) {
	case MATCH_RECORD:
		on_record(queue, &entry);
		return 1;
	case MATCH_TRACE:
		stream_order_add(&queue->stream_order, &fragment_data);
		add_to_round(queue, FRAGMENT_WEIGHT + fragment_data.embedded.size);
		return 1;
	case MATCH_ENDED:
		queue->ended = true;
		queue->stream_order.limit = FOREVER;
		return 1;
	case MATCH_NEEDS_INPUT:
		if (!may_wait && would_wait(ingest->reader))
			return 0;
		return ingest_read(ingest) ? -1 : 1;
	default:
		return -1;
	}
}

static bool has_full_batch(const struct task_queue *queue)
{
	return queue->records &&
	       (queue->records->watermark || queue->records->bytes.size >= BATCH_SIZE);
}

int task_queue_next(struct task_queue *queue, bool may_wait, struct task **task)
{
	struct task **first;
	int result = 1;

	while (result > 0 && !queue->piece && !has_full_batch(queue)) {
		result = stream_order_next(&queue->stream_order, &queue->piece);
		if (result > 0)
			queue->piece->watermark = stream_order_watermark(&queue->stream_order);
		else if (!result && !queue->ended)
			result = advance(queue, may_wait && !queue->records);
	}
	if (result < 0)
		return -1;
	first = queue->records ? &queue->records : &queue->piece;
	*task = *first;
	*first = NULL;
	return *task != NULL;
}
