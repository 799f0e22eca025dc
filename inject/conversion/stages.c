#include "inject/conversion/stages.h"

#include "decode/etm/packet/packet.h"
#include "inject/conversion/pool.h"
#include "inject/conversion/sample_stage.h"
#include "inject/conversion/warnings.h"
#include "inject/etm/stage.h"
#include "inject/sideband/anonymous.h"
#include "inject/spe/stage.h"

struct stages {
	struct task_queue *queue;
	struct watcher watcher;
	struct pool *pool;
	struct sideband *sideband;
	struct output *output;
	struct batch **batches;	 /* by the pool's slot */
	pthread_mutex_t lock;	 /* for the next */
	struct table workers;	 /* by thread */
	bool has_skipped_rest;	 /* of the trace, after the end of --time */
	struct task *merge_task; /* the next, if the reader has split that off */

	struct etm_stage etm;
	struct spe_stage spe;
	struct sample_stage samples;
	struct warnings warnings;
};

/* The recording's own records need no decoding. */
struct records_work {
	uint64_t etm_watermark; /* of the trace before */
	struct stack_list exited;
};

static int decode_records(void *state, struct task *task)
{
	(void)state;
	task->work = xzalloc(sizeof(struct records_work));
	return 0;
}

static bool has_stacks(const struct stages *stages)
{
	return stages->output->plan->has_etm && stages->etm.stacks.names;
}

/* Stacks move on while tasks are stitched, so that is when they must learn of their threads. */
static void follow_threads(struct stages *stages, const struct task *task)
{
	struct records_work *work = task->work;
	const struct output *output = stages->output;
	struct entry entry;

	for (size_t offset = 0; offset < task->bytes.size;) {
		offset = entry_get(&task->bytes, offset, &entry);
		entry.view.time = min64(entry.view.time, work->etm_watermark);
		if (output->needs.thread_names)
			thread_names_add(&output->names->threads, &entry);
		if (has_stacks(stages))
			stack_set_add_record(&stages->etm.stacks, &entry);
		if (entry.record.type == RECORD_FINISHED_ROUND && output->plan->merges)
			stack_set_take_exited(&stages->etm.stacks, stages->sideband, entry.view,
					      &work->exited);
	}
}

static int stitch_records(void *state, struct task *task, size_t *parts)
{
	struct stages *stages = state;
	const struct output *output = stages->output;

	(void)parts;
	((struct records_work *)task->work)->etm_watermark = etm_stage_watermark(&stages->etm);
	if (output->plan->merges || has_stacks(stages))
		follow_threads(stages, task);
	return 0;
}

static void end_round(struct stages *stages, uint64_t time)
{
	sideband_forget_before(stages->sideband, time);
	output_end_round(stages->output, time);
}

static int commit_records(void *state, struct task *task, bool in_turn)
{
	struct stages *stages = state;
	struct records_work *work = task->work;
	struct entry entry;

	stack_list_end(&work->exited, &stages->output->batch);
	for (size_t offset = 0; offset < task->bytes.size;) {
		offset = entry_get(&task->bytes, offset, &entry);
		time_span_add_record(&stages->output->stats->span, entry.record.type,
				     entry.origin.time);
		if (anonymous_hides_text(stages->sideband, &entry.record, entry.view))
			continue;
		if (entry.record.type == RECORD_FINISHED_ROUND)
			end_round(stages,
				  min64(entry.view.time, in_turn ? etm_stage_watermark(&stages->etm)
								 : work->etm_watermark));
		else if (entry.record.type != RECORD_SAMPLE)
			output_take_record(stages->output, &entry);
		else if (sample_stage_take(&stages->samples, &entry))
			return -1;
	}
	return 0;
}

static void release_records(struct task *task)
{
	stack_list_end(&((struct records_work *)task->work)->exited, NULL);
	free(task->work);
}

static const struct stage record_steps = { decode_records, stitch_records, NULL, commit_records,
					   release_records };

/* A task without bytes only moves the merge on. It counts as a kind of its own. */
enum {
	TASK_MERGE = TASK_SPE + 1
};

static unsigned kind_of(const struct task *task)
{
	return task->kind == TASK_RECORDS && !task->bytes.size ? TASK_MERGE : task->kind;
}

static const struct stage *const steps_of[] = { [TASK_RECORDS] = &record_steps,
						[TASK_ETM] = &etm_steps,
						[TASK_SPE] = &spe_steps,
						[TASK_MERGE] = &merge_steps };

static void *state_of(struct stages *stages, const struct task *task)
{
	void *const states[] = { [TASK_RECORDS] = stages,
				 [TASK_ETM] = &stages->etm,
				 [TASK_SPE] = &stages->spe,
				 [TASK_MERGE] = &stages->etm };

	return states[kind_of(task)];
}

static int check_output(const struct stages *stages)
{
	return stages->output->has_failed ? -1 : check_cancelled();
}

/* The pipe has run dry, so all that has been read should come out now. */
static int on_idle(void *context)
{
	struct stages *stages = context;

	if (pool_drain(stages->pool))
		return -1;
	output_flush(stages->output);
	return check_output(stages);
}

/* What the merge then makes comes after the task's own output, and so needs a task of its own. */
static void split_off_merge(struct stages *stages, const struct task *task)
{
	if (!stages->output->plan->merges || !task->watermark || task->kind == TASK_ETM ||
	    kind_of(task) == TASK_MERGE)
		return;
	stages->merge_task = task_new(TASK_RECORDS);
	stages->merge_task->watermark = task->watermark;
}

static int read_task(void *context, struct pool *pool, bool may_wait, struct task **task)
{
	struct stages *stages = context;
	const struct watcher *watcher = &stages->watcher;
	int result;

	stages->pool = pool;
	if (stages->merge_task) {
		*task = stages->merge_task;
		stages->merge_task = NULL;
		return 1;
	}
	if (may_wait && watcher->on_progress(watcher->context, task_queue_progress(stages->queue)))
		return -1;
	while ((result = task_queue_next(stages->queue, may_wait, task)) > 0 &&
	       (*task)->piece.is_late) {
		stages->has_skipped_rest = true;
		stages->output->stats->unwanted_bytes += task_size(*task);
		task_free(*task);
		if (check_cancelled())
			return -1;
	}
	if (result > 0 && (*task)->kind != TASK_RECORDS)
		sideband_hold(stages->sideband, (*task)->piece.fragment.view.horizon);
	if (result > 0)
		split_off_merge(stages, *task);
	return result;
}

static int decode(void *context, struct task *task)
{
	return task_load(task) ? -1
			       : steps_of[kind_of(task)]->decode(state_of(context, task), task);
}

static int stitch(void *context, struct task *task, size_t *parts)
{
	struct stages *stages = context;
	struct output *output = stages->output;

	if (task->kind != TASK_RECORDS)
		output->stats->source_bytes += task_trace_size(task);
	/* In these two cases any sample may depend on all that came before it. */
	*parts = output->to_skip || plan_extends_samples(output->plan) ? IN_TURN : 0;
	return steps_of[kind_of(task)]->stitch(state_of(stages, task), task, parts);
}

static struct worker *own_worker(struct stages *stages)
{
	struct worker *worker;

	pthread_mutex_lock(&stages->lock);
	worker = table_get(&stages->workers, (uintptr_t)pthread_self());
	if (!worker)
		table_put(&stages->workers, (uintptr_t)pthread_self(),
			  worker = worker_new(stages->output));
	pthread_mutex_unlock(&stages->lock);
	return worker;
}

static void make_part(void *context, const struct task *task, size_t part, size_t slot)
{
	struct stages *stages = context;

	if (!stages->batches[slot])
		stages->batches[slot] = batch_new(stages->output);
	stages->batches[slot]->worker = own_worker(stages);
	steps_of[kind_of(task)]->sample(state_of(stages, task), task, part, stages->batches[slot]);
}

static int commit_part(void *context, size_t slot)
{
	struct stages *stages = context;

	output_commit(stages->output, stages->batches[slot]);
	return check_output(stages);
}

static void add_trace_to_span(struct time_span *span, const struct plan *plan,
			      const struct task *task)
{
	const struct piece *piece = &task->piece;
	uint64_t ticks = 0;

	time_span_add_record(span, RECORD_AUX, piece->fragment.view.time);
	if (task->kind == TASK_ETM && piece->first && plan_dates_unit(plan, piece->unit) &&
	    (!span->first_timestamp || piece->fragment.since < span->first_timestamp))
		ticks = packet_first_timestamp(piece->unit, task->bytes.bytes, task->bytes.size);
	if (ticks)
		time_span_add_timestamp(span, time_from_ticks(&piece->fragment.clock, ticks));
}

static int commit(void *context, struct task *task, bool in_turn)
{
	struct stages *stages = context;

	if (task->kind != TASK_RECORDS && stages->output->plan->timed)
		add_trace_to_span(&stages->output->stats->span, stages->output->plan, task);
	if (task->kind == TASK_ETM && task->piece.first)
		warnings_check_etm(&stages->warnings, task);
	if (steps_of[kind_of(task)]->commit(state_of(stages, task), task, in_turn))
		return -1;
	output_commit(stages->output, &stages->output->batch);
	return check_output(stages);
}

static void release(void *context, struct task *task)
{
	const struct stages *stages = context;

	if (task->work)
		steps_of[kind_of(task)]->release(task);
	if (task->kind != TASK_RECORDS)
		sideband_release(stages->sideband, task->piece.fragment.view.horizon);
	task_free(task);
}

static struct stages *stages_new(const struct ingest *ingest, struct output *output)
{
	struct stages *stages = xzalloc(sizeof(*stages));

	stages->sideband = stages->samples.sideband = stages->warnings.sideband = ingest->sideband;
	stages->output = stages->samples.output = stages->warnings.output = output;
	pthread_mutex_init(&stages->lock, NULL);
	stages->samples.merge = &stages->etm.merge;
	stages->samples.brbe = brbe_new(ingest->sideband, output);
	stages->batches =
		xcalloc(pool_slot_count(output->plan->settings->threads), sizeof(struct batch *));
	etm_stage_init(&stages->etm, ingest, output);
	spe_stage_init(&stages->spe, ingest, output);
	return stages;
}

static void stages_free(struct stages *stages)
{
	for (size_t i = 0; i < pool_slot_count(stages->output->plan->settings->threads); i++) {
		if (stages->batches[i])
			batch_free(stages->batches[i]);
	}
	free(stages->batches);
	table_for_each(slot, &stages->workers)
		worker_free(stages->output, slot->value);
	table_free(&stages->workers, NULL);
	pthread_mutex_destroy(&stages->lock);
	if (stages->merge_task)
		task_free(stages->merge_task);
	etm_stage_free(&stages->etm);
	spe_stage_free(&stages->spe);
	free(stages->samples.brbe);
	warnings_free(&stages->warnings);
	free(stages);
}

static int run_pool(struct stages *stages)
{
	static const struct pool_steps steps = { read_task,   decode, stitch, make_part,
						 commit_part, commit, release };
	struct output *output = stages->output;
	const struct settings *settings = output->plan->settings;
	struct pool_times times = { 0 };
	int result = pool_run(settings->threads, settings->spare_threads, &steps, stages,
			      settings->given->verbose ? &times : NULL);

	output->stats->ambiguous_mappings += stages->spe.ambiguous_mappings;
	if (settings->given->verbose) {
		output->stats->serial_seconds += times.serial - output->write_seconds;
		output->stats->busy_seconds += times.all - output->write_seconds;
	}
	return result;
}

static void commit_last(struct stages *stages)
{
	struct output *output = stages->output;

	output_commit_last(output, &output->batch);
	for (size_t i = 0; i < pool_slot_count(output->plan->settings->threads); i++) {
		if (stages->batches[i])
			output_commit_last(output, stages->batches[i]);
	}
	table_for_each(slot, &stages->workers)
		output_merge_worker(output, slot->value);
}

int stages_run(struct task_queue *queue, const struct ingest *ingest, struct output *output,
	       struct watcher watcher)
{
	struct stages *stages = stages_new(ingest, output);
	int result;

	stages->queue = queue;
	stages->watcher = watcher;
	reader_on_idle(ingest->reader, on_idle, stages);
	result = run_pool(stages);
	reader_on_idle(ingest->reader, NULL, NULL);
	if (!result) {
		etm_stage_finish(&stages->etm, stages->has_skipped_rest);
		commit_last(stages);
		warnings_note(&stages->warnings, !reader_size(ingest->reader));
		result = check_output(stages);
	}
	stages_free(stages);
	return result;
}
