#include "inject/input/task_queue.h"

#include "inject/input/aux_match.h"
#include "inject/input/stream_order.h"
#include "inject/input/window.h"

enum {
	/* How many rounds a merge stays behind the records. From a pipe, it waits no longer. */
	MERGE_PATIENCE = 8,
	RUN_SIZE = 128 << 10, /* of the records in one task */
	/* A merge holds several rounds in memory, so it ends a longer round by itself. */
	MAX_ROUND_WEIGHT = 4 << 20,
	FRAGMENT_WEIGHT = 512,
	/* Matching runs no further ahead for the sake of frames. */
	MAX_BYTES_AHEAD = 256 << 10,
	SPILL_SIZE = 2 << 20,
};

/* Something to do in its turn. While it is held, its entry or fragment data follows it. */
struct turn {
	enum turn_kind {
		TAKE_RECORD,
		TAKE_FRAGMENT,
		STEP_MERGE,
		/* A merge moves on where a run ends, which must not depend on timing. */
		STEP_MERGE_AND_END_RUN,
	} kind;
	uint64_t time; /* that a step leads to; else 0 */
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
	struct spill_queue held; /* the turns that it has passed */
	struct scratch scratch;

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
	spill_queue_free(&queue->held);
	scratch_free(&queue->scratch);
	frame_blocks_free(&queue->splitting.blocks);
	stream_order_free(queue->stream_order);
	watermark_free(queue->watermark);
	aux_match_free(queue->aux_match);
	free(queue);
}

static struct task *current_run(struct task_queue *queue)
{
	if (!queue->records)
		queue->records = task_new(TASK_RECORDS);
	return queue->records;
}

static void collect(struct task_queue *queue, struct entry *entry)
{
	if (entry->record.type == RECORD_FINISHED_ROUND)
		entry->view.time =
			min64(entry->view.time, stream_order_watermark(queue->stream_order));
	entry_put(&current_run(queue)->bytes, entry);
	queue->record_bytes += entry->record.size;
}

static void step_merge(struct task_queue *queue, struct turn step)
{
	stream_order_release(queue->stream_order, step.time);
	if (step.kind == STEP_MERGE_AND_END_RUN)
		current_run(queue)->watermark = stream_order_watermark(queue->stream_order);
}

static bool is_due(const struct task_queue *queue, struct turn turn)
{
	return !queue->awaits_late_trace || turn.time <= queue->trace_watermark;
}

/* Holds the turn if it cannot be taken now. The caller then adds what follows it. */
static bool hold(struct task_queue *queue, struct turn turn)
{
	if (spill_queue_is_empty(&queue->held) && !queue->splitting.blocks.size &&
	    is_due(queue, turn))
		return false;
	put_bytes(&queue->held.tail, &turn, sizeof(turn));
	return true;
}

/* Takes the oldest held turn if it is due. Gives 1 if so, 0, or -1. */
static int take_held(struct task_queue *queue)
{
	struct spill_queue *held = &queue->held;
	int result = spill_queue_fetch(held);
	struct fragment_data data;
	struct entry entry;
	struct turn turn;

	if (result <= 0)
		return result;
	memcpy(&turn, held->head.bytes + held->taken, sizeof(turn));
	if (!is_due(queue, turn))
		return check_cancelled(); /* late trace may be a whole file away */
	held->taken += sizeof(turn);
	if (turn.kind == TAKE_FRAGMENT) {
		held->taken = fragment_data_get(&held->head, held->taken, &data);
		return stream_order_add(queue->stream_order, &data) ? -1 : 1;
	}
	if (turn.kind == TAKE_RECORD) {
		held->taken = entry_get(&held->head, held->taken, &entry);
		collect(queue, &entry);
	} else {
		step_merge(queue, turn);
	}
	return 1;
}

static void end_round(struct task_queue *queue, enum turn_kind kind)
{
	uint64_t *oldest = &queue->round_times[queue->rounds++ % MERGE_PATIENCE];
	struct turn step = { kind, *oldest };

	*oldest = watermark_latest(queue->watermark);
	queue->round_weight = 0;
	if (!hold(queue, step))
		step_merge(queue, step);
}

static void add_to_round(struct task_queue *queue, uint64_t weight, enum turn_kind step_kind)
{
	queue->round_weight += weight;
	if (queue->round_weight < MAX_ROUND_WEIGHT)
		return;
	queue->trace_watermark = watermark_of_trace(queue->watermark);
	end_round(queue, step_kind);
}

static void on_finished_round(struct task_queue *queue, struct entry *entry)
{
	struct ingest *ingest = queue->ingest;
	uint64_t settled;

	queue->trace_watermark = watermark_of_trace(queue->watermark);
	settled = min64(entry->view.time, queue->trace_watermark);
	/* Where late trace is awaited, the stream order's watermark covers it. */
	if (!queue->awaits_late_trace)
		entry->view.time = settled;
	if (ingest->timed)
		sideband_expire(ingest->sideband, settled,
				(struct viewpoint){ ingest->now, ingest_horizon(ingest) });
}

static void on_record(struct task_queue *queue, struct entry *entry)
{
	uint32_t type = entry->record.type;

	if (type == RECORD_FINISHED_ROUND)
		on_finished_round(queue, entry);
	if (hold(queue, (struct turn){ .kind = TAKE_RECORD }))
		entry_put(&queue->held.tail, entry);
	else
		collect(queue, entry);
	if (!queue->plan->merges)
		return;
	if (type == RECORD_FINISHED_ROUND)
		end_round(queue, STEP_MERGE_AND_END_RUN);
	else if (type == RECORD_SAMPLE && plan_extension(queue->plan, entry->origin.event))
		add_to_round(queue, entry_size(entry), STEP_MERGE_AND_END_RUN);
}

static int on_trace(struct task_queue *queue, struct fragment_data *data)
{
	uint64_t weight = FRAGMENT_WEIGHT + data->bytes.embedded.size;
	int is_excluded = window_excludes(queue->plan, data);

	if (is_excluded) {
		queue->splitting.stats->unwanted_bytes += data->bytes.size;
		queue->splitting.bytes_read += data->bytes.size;
		trace_bytes_free(&data->bytes);
		return is_excluded < 0 ? -1 : 0;
	}
	if (queue->plan->merges) {
		if (stream_order_add(queue->stream_order, data))
			return -1;
		add_to_round(queue, weight, STEP_MERGE);
		return 0;
	}
	if (!data->fragment.raw)
		frame_blocks_expect(&queue->splitting.blocks, &data->bytes);
	if (!hold(queue, (struct turn){ .kind = TAKE_FRAGMENT }))
		return stream_order_add(queue->stream_order, data);
	fragment_data_put(&queue->held.tail, data);
	return 0;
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
		on_record(queue, &entry);
		break;
	case MATCH_TRACE:
		if (on_trace(queue, &data))
			return -1;
		break;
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
	return spill_queue_limit(&queue->held, &queue->scratch, SPILL_SIZE) ? -1 : 1;
}

static int advance(struct task_queue *queue, bool may_wait)
{
	int result = take_held(queue);

	if (result)
		return result;
	if (!queue->all_matched)
		return match_next(queue, may_wait);
	queue->ended = true;
	stream_order_release(queue->stream_order, FOREVER);
	return 1;
}

static bool has_full_run(const struct task_queue *queue)
{
	return queue->records &&
	       (queue->records->watermark || queue->records->bytes.size >= RUN_SIZE);
}

static bool needs_frames_ahead(const struct task_queue *queue)
{
	const struct frame_blocks *blocks = &queue->splitting.blocks;

	return blocks->size && queue->is_file && !queue->all_matched &&
	       frame_blocks_run_short(blocks) && queue->held.tail.size < MAX_BYTES_AHEAD;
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

	while (result > 0 && !queue->piece && !has_full_run(queue))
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
