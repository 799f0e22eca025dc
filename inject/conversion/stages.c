#include "inject/conversion/stages.h"

#include "inject/output/passthrough.h"
#include "inject/sideband/anonymous.h"

struct stages *stages_new(const struct ingest *ingest, struct output *output)
{
	struct stages *stages = xzalloc(sizeof(*stages));

	stages->sideband = stages->samples.sideband = stages->doubts.sideband = ingest->sideband;
	stages->output = stages->samples.output = stages->doubts.output = output;
	stages->samples.merge = &stages->etm.merge;
	etm_stage_init(&stages->etm, ingest->sideband, output);
	spe_stage_init(&stages->spe, ingest, output);
	return stages;
}

void stages_free(struct stages *stages)
{
	etm_stage_free(&stages->etm);
	spe_stage_free(&stages->spe);
	doubts_free(&stages->doubts);
	free(stages);
}

void stages_prepare(const struct stages *stages, struct task *task)
{
	if (task->kind == TASK_ETM)
		etm_stage_prepare(&stages->etm, task);
	else if (task->kind == TASK_SPE)
		spe_stage_prepare(&stages->spe, task);
}

void stages_release(struct task *task)
{
	if (task->work && task->kind == TASK_ETM)
		etm_stage_release(task);
	else if (task->work)
		spe_stage_release(task);
	task_free(task);
}

static void end_round(struct stages *stages, uint64_t watermark)
{
	sideband_forget_before(stages->sideband, watermark);
	output_end_round(stages->output, min64(watermark, etm_stage_watermark(&stages->etm)));
}

static int take_records(struct stages *stages, const struct buffer *list)
{
	struct entry entry;

	for (size_t offset = 0; offset < list->size;) {
		offset = entry_get(list, offset, &entry);
		if (anonymous_hides_text(stages->sideband, &entry.record, entry.view))
			continue;
		if (entry.record.type == RECORD_FINISHED_ROUND)
			end_round(stages, entry.view.time);
		else if (entry.record.type != RECORD_SAMPLE)
			passthrough_record(stages->output, &entry);
		else if (sample_stage_take(&stages->samples, &entry))
			return -1;
	}
	return 0;
}

static int advance(struct stages *stages, uint64_t watermark)
{
	if (watermark && stages->output->plan->merges)
		merge_advance(&stages->etm.merge, watermark);
	return batch_writer_has_failed(&stages->output->writer.batches) ? -1 : 0;
}

int stages_complete(struct stages *stages, struct task *task)
{
	if (task->kind != TASK_RECORDS)
		stages->output->stats->source_bytes += task_trace_size(task);
	if (task->kind == TASK_ETM && task->piece.first)
		doubts_check_etm(&stages->doubts, task);
	if (task->kind == TASK_ETM)
		etm_stage_complete(&stages->etm, task);
	else if (task->kind == TASK_SPE)
		spe_stage_complete(&stages->spe, task);
	else if (take_records(stages, &task->bytes))
		return -1;
	return advance(stages, task->watermark);
}

int stages_finish(struct stages *stages)
{
	doubts_note(stages->output->stats);
	return advance(stages, FOREVER);
}
