#include "inject/input/task_queue.h"

enum {
	BATCH_SIZE = 128 << 10,
	/* A merge holds several rounds in memory, so it ends a longer round by itself. */
	MAX_ROUND_WEIGHT = 4 << 20,
	FRAGMENT_WEIGHT = 512,
};

/*
 * Entries of these types, which no record has, let the merge go on to their time. It moves at the
 * end of a batch, so that must not depend on when bytes arrive.
 */
#define MERGE_STEP UINT32_MAX
#define MERGE_STEP_ENDING_BATCH (UINT32_MAX - 1)

void task_queue_init(struct task_queue *queue, struct ingest *ingest, const struct plan *plan,
		     const struct prescan *prescan, struct stats *stats)
{
	*queue = (struct task_queue){
		.plan = plan,
		.aux_match = {
			.ingest = ingest,
			.stats = stats,
			.samples_need_code = plan->samples_need_code,
			.watermark = watermark_new(ingest, prescan, plan->etm_is_dated || plan->spe_is_dated),
		},
		.stream_order = stream_order_new(plan, &ingest->trace_ids, stats),
		.reads_ahead = prescan->done && plan->merges && plan->etm_is_dated,
	};
}

void task_queue_free(struct task_queue *queue)
{
	if (queue->records)
		task_free(queue->records);
	if (queue->piece)
		task_free(queue->piece);
	record_queue_free(&queue->held);
	stream_order_free(queue->stream_order);
	watermark_free(queue->aux_match.watermark);
	aux_match_free(&queue->aux_match);
}

static struct task *current_batch(struct task_queue *queue)
{
	if (!queue->records) {
		queue->records = xzalloc(sizeof(*queue->records));
		queue->records->kind = TASK_RECORDS;
	}
	return queue->records;
}

static void collect(struct task_queue *queue, struct entry *entry)
{
	if (entry->record.type == RECORD_FINISHED_ROUND)
		entry->view.time = min64(min64(entry->view.time, queue->trace_watermark),
					 stream_order_watermark(queue->stream_order));
	entry_put(&current_batch(queue)->bytes, entry);
	queue->record_bytes += entry->record.size;
}

static bool is_merge_step(const struct entry *entry)
{
	return !entry->record.size;
}

static bool is_due(const struct task_queue *queue, const struct entry *entry)
{
	return !queue->reads_ahead || !is_merge_step(entry) ||
	       entry->view.time <= queue->trace_watermark;
}

static void hand_on(struct task_queue *queue, struct entry *entry)
{
	if (!is_merge_step(entry)) {
		collect(queue, entry);
		return;
	}
	stream_order_release(queue->stream_order, entry->view.time);
	if (entry->record.type == MERGE_STEP_ENDING_BATCH)
		current_batch(queue)->watermark = stream_order_watermark(queue->stream_order);
}

static int hand_on_or_hold(struct task_queue *queue, struct entry *entry)
{
	if (!record_queue_is_empty(&queue->held) || !is_due(queue, entry))
		return record_queue_push(&queue->held, entry);
	hand_on(queue, entry);
	return 0;
}

static int step_merge(struct task_queue *queue, uint32_t type)
{
	uint64_t *oldest = &queue->round_times[queue->rounds++ % MERGE_PATIENCE];
	struct entry step = { .record = { .type = type, .bytes = (const uint8_t *)"" },
			      .view.time = *oldest };

	*oldest = watermark_latest(queue->aux_match.watermark);
	queue->round_weight = 0;
	return hand_on_or_hold(queue, &step);
}

static int add_to_round(struct task_queue *queue, uint64_t weight, uint32_t step_type)
{
	queue->round_weight += weight;
	if (!queue->plan->merges || queue->round_weight < MAX_ROUND_WEIGHT)
		return 0;
	queue->trace_watermark = watermark_of_trace(queue->aux_match.watermark);
	return step_merge(queue, step_type);
}

static int on_record(struct task_queue *queue, struct entry *entry)
{
	bool is_round = entry->record.type == RECORD_FINISHED_ROUND;
	bool is_merged = entry->record.type == RECORD_SAMPLE &&
			 plan_extension(queue->plan, entry->origin.event);

	if (is_round)
		queue->trace_watermark = watermark_of_trace(queue->aux_match.watermark);
	if (hand_on_or_hold(queue, entry))
		return -1;
	if (is_round && queue->plan->merges)
		return step_merge(queue, MERGE_STEP_ENDING_BATCH);
	return add_to_round(queue, is_merged ? sizeof(*entry) + entry->record.size : 0,
			    MERGE_STEP_ENDING_BATCH);
}

static int on_trace(struct task_queue *queue, struct fragment_data *fragment_data)
{
	uint64_t weight = FRAGMENT_WEIGHT + fragment_data->embedded.size;

	if (stream_order_add(queue->stream_order, fragment_data))
		return -1;
	return add_to_round(queue, weight, MERGE_STEP);
}

static bool would_wait(const struct reader *reader)
{
	return !reader_size(reader) && !reader_has_record_ready(reader);
}

/* These give 1 if they got further, 0 if that would mean waiting, or -1. */
static int match_next(struct task_queue *queue, bool may_wait)
{
	struct ingest *ingest = queue->aux_match.ingest;
	struct fragment_data fragment_data;
	struct entry entry;

	switch (aux_match_next(&queue->aux_match, &entry, &fragment_data)) {
	case MATCH_RECORD:
		return on_record(queue, &entry) ? -1 : 1;
	case MATCH_TRACE:
		return on_trace(queue, &fragment_data) ? -1 : 1;
	case MATCH_ENDED:
		queue->all_matched = true;
		queue->trace_watermark = FOREVER;
		return 1;
	case MATCH_NEEDS_INPUT:
		if (!may_wait && would_wait(ingest->reader))
			return 0;
		return ingest_read(ingest) ? -1 : 1;
	default:
		return -1;
	}
}

static int advance(struct task_queue *queue, bool may_wait)
{
	struct entry entry;
	int is_holding = record_queue_peek(&queue->held, &entry);

	if (is_holding < 0)
		return -1;
	if (is_holding && is_due(queue, &entry)) {
		record_queue_pop(&queue->held);
		hand_on(queue, &entry);
		return 1;
	}
	if (!queue->all_matched)
		return is_holding && check_cancelled() ? -1 : match_next(queue, may_wait);
	queue->ended = true;
	stream_order_release(queue->stream_order, FOREVER);
	return 1;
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
		result = stream_order_next(queue->stream_order, &queue->piece);
		if (result > 0)
			queue->piece->watermark = stream_order_watermark(queue->stream_order);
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
