#include "inject/conversion/stages.h"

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
	struct batch **batches; /* by the pool's slot */

	struct etm_stage etm;
	struct spe_stage spe;
	struct sample_stage samples;
	struct warnings warnings;
};

/* The recording's own records need no decoding. Their work is the watermark of the trace before. */

static int decode_records(void *state, struct task *task)
{
	(void)state;
	task->work = xzalloc(sizeof(uint64_t));
	return 0;
}

static int stitch_records(void *state, struct task *task, size_t *parts)
{
	const struct stages *stages = state;

	if (*parts != IN_TURN)
		*(uint64_t *)task->work = etm_stage_watermark(&stages->etm);
	return 0;
}

static void end_round(struct stages *stages, struct viewpoint view, uint64_t etm_watermark,
		      bool in_turn)
{
	view.time = min64(view.time, etm_watermark);
	/* If there are call stacks, no later task has been stitched. */
	if (in_turn)
		call_stacks_free_exited(&stages->etm.stacks, stages->sideband, view);
	sideband_forget_before(stages->sideband, view.time);
	output_end_round(stages->output, view.time);
}

static int commit_records(void *state, struct task *task, bool in_turn)
{
	struct stages *stages = state;
	struct entry entry;

	for (size_t offset = 0; offset < task->bytes.size;) {
		offset = entry_get(&task->bytes, offset, &entry);
		stats_cover_time(stages->output->stats, entry.origin.time);
		if (anonymous_hides_text(stages->sideband, &entry.record, entry.view))
			continue;
		if (entry.record.type == RECORD_FINISHED_ROUND)
			end_round(stages, entry.view,
				  in_turn ? etm_stage_watermark(&stages->etm)
					  : *(uint64_t *)task->work,
				  in_turn);
		else if (entry.record.type != RECORD_SAMPLE)
			output_take_record(stages->output, &entry);
		else if (sample_stage_take(&stages->samples, &entry))
			return -1;
	}
	return 0;
}

static void release_records(struct task *task)
{
	free(task->work);
}

static const struct stage record_steps = { decode_records, stitch_records, NULL, commit_records,
					   release_records };

static const struct stage *const steps_of[] = {
	[TASK_RECORDS] = &record_steps, [TASK_ETM] = &etm_steps, [TASK_SPE] = &spe_steps
};

static void *state_of(struct stages *stages, const struct task *task)
{
	void *const states[] = {
		[TASK_RECORDS] = stages, [TASK_ETM] = &stages->etm, [TASK_SPE] = &stages->spe
	};

	return states[task->kind];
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

/* Samples and stacks depend on the trace before them, but on none that comes later. */
static bool is_unwanted(const struct output *output, const struct task *task)
{
	const struct fragment *fragment = &task->piece.fragment;

	return task->kind != TASK_RECORDS &&
	       (task->piece.is_late || (output->needs.range_counts &&
					plan_is_before_window(output->plan, fragment->view.time)));
}

static int read_task(void *context, struct pool *pool, bool may_wait, struct task **task)
{
	struct stages *stages = context;
	const struct watcher *watcher = &stages->watcher;
	int result;

	stages->pool = pool;
	if (may_wait && watcher->on_progress(watcher->context, task_queue_progress(stages->queue)))
		return -1;
	while ((result = task_queue_next(stages->queue, may_wait, task)) > 0 &&
	       is_unwanted(stages->output, *task)) {
		stages->output->stats->unwanted_bytes += task_size(*task);
		task_free(*task);
		if (check_cancelled())
			return -1;
	}
	if (result > 0 && (*task)->kind != TASK_RECORDS)
		sideband_hold(stages->sideband, (*task)->piece.fragment.view.horizon);
	return result;
}

static int decode(void *context, struct task *task)
{
	return task_load(task) ? -1 : steps_of[task->kind]->decode(state_of(context, task), task);
}

static int stitch(void *context, struct task *task, size_t *parts)
{
	struct stages *stages = context;
	struct output *output = stages->output;

	if (task->kind != TASK_RECORDS)
		output->stats->source_bytes += task_trace_size(task);
	/* In these two cases any sample may depend on all that came before it. */
	*parts = output->to_skip || output->plan->merges ? IN_TURN : 0;
	return steps_of[task->kind]->stitch(state_of(stages, task), task, parts);
}

static void make_part(void *context, const struct task *task, size_t part, size_t slot)
{
	struct stages *stages = context;

	if (!stages->batches[slot])
		stages->batches[slot] = batch_new(stages->output);
	steps_of[task->kind]->sample(state_of(stages, task), task, part, stages->batches[slot]);
}

static int commit_part(void *context, size_t slot)
{
	struct stages *stages = context;

	output_commit(stages->output, stages->batches[slot]);
	return check_output(stages);
}

static int advance(struct stages *stages, uint64_t watermark)
{
	if (watermark && stages->output->plan->merges)
		merge_advance(&stages->etm.merge, watermark);
	output_commit(stages->output, &stages->output->batch);
	return check_output(stages);
}

static int commit(void *context, struct task *task, bool in_turn)
{
	struct stages *stages = context;

	if (task->kind != TASK_RECORDS && stages->output->plan->timed)
		stats_cover_time(stages->output->stats, task->piece.fragment.view.time);
	if (task->kind == TASK_ETM && task->piece.first)
		warnings_check_etm(&stages->warnings, task);
	if (steps_of[task->kind]->commit(state_of(stages, task), task, in_turn))
		return -1;
	return advance(stages, task->watermark);
}

static void release(void *context, struct task *task)
{
	const struct stages *stages = context;

	if (task->work)
		steps_of[task->kind]->release(task);
	if (task->kind != TASK_RECORDS)
		sideband_release(stages->sideband, task->piece.fragment.view.horizon);
	task_free(task);
}

static struct stages *stages_new(const struct ingest *ingest, struct output *output)
{
	struct stages *stages = xzalloc(sizeof(*stages));

	stages->sideband = stages->samples.sideband = stages->warnings.sideband = ingest->sideband;
	stages->output = stages->samples.output = stages->warnings.output = output;
	stages->samples.merge = &stages->etm.merge;
	stages->samples.brbe = brbe_new(ingest->sideband, output);
	stages->batches =
		xcalloc(pool_slot_count(output->plan->settings->threads), sizeof(struct batch *));
	etm_stage_init(&stages->etm, ingest->sideband, output);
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
	struct pool_times times;
	int result = pool_run(output->plan->settings->threads,
			      output->plan->settings->spare_threads, &steps, stages, &times);

	output->stats->ambiguous_mappings += stages->spe.ambiguous_mappings;
	output->stats->serial_seconds += times.serial - output->write_seconds;
	output->stats->busy_seconds += times.all - output->write_seconds;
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
		warnings_note(output->stats);
		result = advance(stages, FOREVER);
		commit_last(stages);
	}
	stages_free(stages);
	return result;
}
