#include "inject/input/task_queue.h"

#include "inject/input/aux_match.h"
#include "inject/input/stream_order.h"

enum {
	/* How many rounds a merge stays behind the records. From a pipe, it waits no longer. */
	MERGE_PATIENCE = 8,
	BATCH_SIZE = 128 << 10,
	/* A merge holds several rounds in memory, so it ends a longer round by itself. */
	MAX_ROUND_WEIGHT = 4 << 20,
	FRAGMENT_WEIGHT = 512,
	/* Matching runs no further ahead for the sake of frames. */
	MAX_BYTES_AHEAD = 256 << 10,
};

/* Types of entries that have no record, and stand for something to do in its turn. */
enum {
	ADD_FRAGMENT,
	STEP_MERGE, /* to the entry's time */
	/* A merge moves on at the end of a batch, so that must not depend on when bytes arrive. */
	STEP_MERGE_AND_END_BATCH,
};

struct task_queue {
	const struct plan *plan;
	struct ingest *ingest;
	struct watermark *watermark;
	struct aux_match *aux_match;
	struct splitting splitting;
	struct stream_order *stream_order;
	uint64_t trace_watermark; /* of what is still to be matched */
	uint64_t round_weight;
	uint64_t round_times[MERGE_PATIENCE], rounds;

	/* In a file, matching may run ahead: for late trace, or to unpack frames in time. */
	bool is_file, awaits_late_trace;
	struct record_queue held;
	QUEUE(struct fragment_data) held_fragments;

	struct task *records; /* being collected */
	struct task *piece;   /* that comes after them */
	uint64_t record_bytes;
	bool all_matched, ended;
};

struct task_queue *task_queue_new(struct ingest *ingest, const struct plan *plan,
				  const struct prescan *prescan, struct stats *stats)
{
	struct task_queue *queue = xzalloc(sizeof(*queue));
	bool in_step = plan->merges && plan->etm_is_dated;

	queue->plan = plan;
	queue->ingest = ingest;
	queue->watermark = watermark_new(ingest, prescan, plan->etm_is_dated || plan->spe_is_dated);
	queue->aux_match = aux_match_new(ingest, queue->watermark, stats, plan->samples_need_code);
	queue->splitting = (struct splitting){ .plan = plan,
					       .trace_ids = &ingest->trace_ids,
					       .stats = stats,
					       .in_step = in_step,
					       .unit_count = ingest->aux_info.etm.unit_count };
	queue->stream_order = stream_order_new(plan, &queue->splitting);
	queue->is_file = prescan->done;
	queue->awaits_late_trace = prescan->done && in_step;
	return queue;
}

void task_queue_free(struct task_queue *queue)
{
	if (queue->records)
		task_free(queue->records);
	if (queue->piece)
		task_free(queue->piece);
	for (size_t i = queue->held_fragments.first; i < queue->held_fragments.count; i++)
		trace_bytes_free(&queue->held_fragments.items[i].bytes);
	vec_free(&queue->held_fragments);
	record_queue_free(&queue->held);
	frame_blocks_free(&queue->splitting.blocks);
	stream_order_free(queue->stream_order);
	watermark_free(queue->watermark);
	aux_match_free(queue->aux_match);
	free(queue);
}

static struct task *current_batch(struct task_queue *queue)
{
	if (!queue->records)
		queue->records = task_new(TASK_RECORDS);
	return queue->records;
}

static struct entry action_entry(uint32_t type, uint64_t time)
{
	return (struct entry){ .record = { .type = type, .bytes = (const uint8_t *)"" },
			       .view.time = time };
}

static bool is_action(const struct entry *entry)
{
	return !entry->record.size;
}

static bool is_due(const struct task_queue *queue, const struct entry *entry)
{
	return !queue->awaits_late_trace || !is_action(entry) ||
	       entry->view.time <= queue->trace_watermark;
}

static void collect(struct task_queue *queue, struct entry *entry)
{
	if (entry->record.type == RECORD_FINISHED_ROUND)
		entry->view.time =
			min64(entry->view.time, stream_order_watermark(queue->stream_order));
	entry_put(&current_batch(queue)->bytes, entry);
	queue->record_bytes += entry->record.size;
}

static int hand_on(struct task_queue *queue, struct entry *entry)
{
	if (!is_action(entry)) {
		collect(queue, entry);
	} else if (entry->record.type == ADD_FRAGMENT) {
		struct fragment_data data = *queue_front(&queue->held_fragments);

		queue_pop(&queue->held_fragments);
		return stream_order_add(queue->stream_order, &data);
	} else {
		stream_order_release(queue->stream_order, entry->view.time);
		if (entry->record.type == STEP_MERGE_AND_END_BATCH)
			current_batch(queue)->watermark =
				stream_order_watermark(queue->stream_order);
	}
	return 0;
}

static int hand_on_or_hold(struct task_queue *queue, struct entry *entry)
{
	if (!record_queue_is_empty(&queue->held) || queue->splitting.blocks.size ||
	    !is_due(queue, entry))
		return record_queue_push(&queue->held, entry);
	return hand_on(queue, entry);
}

static int step_merge(struct task_queue *queue, uint32_t type)
{
	uint64_t *oldest = &queue->round_times[queue->rounds++ % MERGE_PATIENCE];
	struct entry step = action_entry(type, *oldest);

	*oldest = watermark_latest(queue->watermark);
	queue->round_weight = 0;
	return hand_on_or_hold(queue, &step);
}

static int add_to_round(struct task_queue *queue, uint64_t weight, uint32_t step_type)
{
	queue->round_weight += weight;
	if (!queue->plan->merges || queue->round_weight < MAX_ROUND_WEIGHT)
		return 0;
	queue->trace_watermark = watermark_of_trace(queue->watermark);
	return step_merge(queue, step_type);
}

static int on_record(struct task_queue *queue, struct entry *entry)
{
	bool is_round = entry->record.type == RECORD_FINISHED_ROUND;
	bool is_merged = entry->record.type == RECORD_SAMPLE &&
			 plan_extension(queue->plan, entry->origin.event);

	if (is_round)
		queue->trace_watermark = watermark_of_trace(queue->watermark);
	/* Where late trace is awaited, the stream order's watermark covers it. */
	if (is_round && !queue->awaits_late_trace)
		entry->view.time = min64(entry->view.time, queue->trace_watermark);
	if (is_round && queue->ingest->timed)
		sideband_expire(
			queue->ingest->sideband, min64(entry->view.time, queue->trace_watermark),
			(struct viewpoint){ queue->ingest->now, queue->ingest->sequence + 1 });
	if (hand_on_or_hold(queue, entry))
		return -1;
	if (is_round && queue->plan->merges)
		return step_merge(queue, STEP_MERGE_AND_END_BATCH);
	return add_to_round(queue, is_merged ? sizeof(*entry) + entry->record.size : 0,
			    STEP_MERGE_AND_END_BATCH);
}

static int on_trace(struct task_queue *queue, struct fragment_data *data)
{
	uint64_t weight = FRAGMENT_WEIGHT + data->bytes.embedded.size;
	struct entry turn = action_entry(ADD_FRAGMENT, 0);

	if (queue->plan->merges) {
		if (stream_order_add(queue->stream_order, data))
			return -1;
		return add_to_round(queue, weight, STEP_MERGE);
	}
	if (!data->fragment.raw)
		frame_blocks_expect(&queue->splitting.blocks, &data->bytes);
	*vec_add(&queue->held_fragments) = *data;
	return hand_on_or_hold(queue, &turn);
}

static bool would_wait(const struct reader *reader)
{
	return !reader_size(reader) && !reader_has_record_ready(reader);
}

/* These give 1 if they got further, 0 if that would mean waiting, or -1. */
static int match_next(struct task_queue *queue, bool may_wait)
{
	struct ingest *ingest = queue->ingest;
	struct fragment_data data;
	struct entry entry;

	switch (aux_match_next(queue->aux_match, &entry, &data)) {
	case MATCH_RECORD:
		return on_record(queue, &entry) ? -1 : 1;
	case MATCH_TRACE:
		return on_trace(queue, &data) ? -1 : 1;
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
		return hand_on(queue, &entry) ? -1 : 1;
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

static bool needs_frames_ahead(const struct task_queue *queue)
{
	const struct frame_blocks *blocks = &queue->splitting.blocks;

	return blocks->size && queue->is_file && !queue->all_matched &&
	       frame_blocks_run_short(blocks) && queue->held.entries.tail.size < MAX_BYTES_AHEAD;
}

static int take_step(struct task_queue *queue, bool may_wait)
{
	int result;

	if (needs_frames_ahead(queue))
		return match_next(queue, true);
	result = stream_order_next(queue->stream_order, &queue->piece);
	if (result > 0) {
		queue->piece->watermark = stream_order_watermark(queue->stream_order);
		task_unpack_ahead(queue->piece, &queue->splitting.blocks);
	}
	return result || queue->ended ? result : advance(queue, may_wait);
}

int task_queue_next(struct task_queue *queue, bool may_wait, struct task **task)
{
	struct task **first;
	int result = 1;

	while (result > 0 && !queue->piece && !has_full_batch(queue))
		result = take_step(queue, may_wait && !queue->records);
	if (result < 0)
		return -1;
	first = queue->records ? &queue->records : &queue->piece;
	*task = *first;
	*first = NULL;
	return *task != NULL;
}

uint64_t task_queue_progress(const struct task_queue *queue)
{
	return queue->record_bytes + queue->splitting.bytes_read;
}
