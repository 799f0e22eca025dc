#include "inject/spe/stage.h"

#include <inttypes.h>

#include "decode/spe/dump.h"
#include "decode/spe/layout.h"

/* What lasts from fragment to fragment of a CPU or thread. */
struct spe_buffer {
	struct spe_core core;
	uint64_t skipped; /* records since the last one that was kept */
	bool was_cut;	  /* its last fragment ended inside a record */
	bool core_was_noted;
};

struct spe_task {
	struct spe_records records;
	size_t left_over;
	bool resyncing;
};

void spe_stage_init(struct spe_stage *stage, const struct ingest *ingest, struct output *output)
{
	*stage = (struct spe_stage){
		.output = output,
		.metadata = &ingest->aux_info.spe,
		.cpuid = xstrdup(header_text(reader_header(ingest->reader), FEATURE_CPUID)),
	};
	spe_sampler_init(&stage->sampler, ingest->sideband, output);
}

void spe_stage_free(struct spe_stage *stage)
{
	table_free(&stage->buffers, free);
	buffer_free(&stage->carry);
	free(stage->cpuid);
}

/* Guesses that the piece starts with a record, as nearly all do. */
void spe_stage_prepare(const struct spe_stage *stage, struct task *task)
{
	const struct plan *plan = stage->output->plan;
	struct spe_task *work = task->work = xzalloc(sizeof(*work));

	work->records = (struct spe_records){
		.sifts = plan->spe_period == 1 && !plan->settings->dump,
		.keeps_counters = plan->settings->dump,
		.wanted_events = stage->sampler.wanted_events,
		.wanted_operations = stage->sampler.wanted_operations,
	};
	work->left_over = spe_decode(task->bytes.bytes, task_trace_size(task), &work->resyncing,
				     &work->records);
}

void spe_stage_release(struct task *task)
{
	struct spe_task *work = task->work;

	free(work->records.items);
	free(work->records.counters);
	free(work);
}

static void start_fragment(struct spe_stage *stage, const struct fragment *fragment)
{
	uint64_t key = fragment->per_thread ? BIT64(32) | fragment->tid : fragment->cpu;

	stage->buffer = table_get(&stage->buffers, key);
	if (!stage->buffer) {
		stage->buffer = table_get_or_add(&stage->buffers, key, sizeof(*stage->buffer));
		stage->buffer->core = spe_core_of(stage->metadata, stage->cpuid,
						  fragment->per_thread ? NO_CPU : fragment->cpu);
	}
	stage->sampler.core = stage->buffer->core;
	stage->resyncing = stage->buffer->was_cut || fragment->overwritten;
	stage->skipped = (struct spe_skipped){ .is_exempt = fragment->overwritten };
	stage->carry.size = 0;
	record_lookup_start(&stage->sampler.record_lookup, fragment);
}

/* Decodes the piece again if the guess was wrong, and keeps what it leaves over. */
static void join(struct spe_stage *stage, const struct task *task)
{
	struct spe_task *work = task->work;
	struct buffer *carry = &stage->carry;
	const uint8_t *end = task->bytes.bytes + task_trace_size(task);

	if (carry->size || stage->resyncing) {
		put_bytes(carry, task->bytes.bytes, task_trace_size(task));
		work->records.count = work->records.sifted = 0;
		work->resyncing = stage->resyncing;
		work->records.skipped = stage->skipped;
		work->left_over =
			spe_decode(carry->bytes, carry->size, &work->resyncing, &work->records);
		end = carry->bytes + carry->size;
	}
	stage->resyncing = work->resyncing;
	stage->skipped = work->records.skipped;
	stage->output->stats->passed_over[LOSS_BAD_TRACE] += stage->skipped.bytes;
	stage->skipped.bytes = 0;
	carry->size = 0;
	memmove(buffer_room(carry, work->left_over + 1), end - work->left_over, work->left_over);
	carry->size = work->left_over;
}

static void put_loss(const struct spe_stage *stage, enum gap_reason reason)
{
	const struct fragment *fragment = &stage->sampler.record_lookup.fragment;
	const struct sample place = { .cpu = fragment->cpu,
				      .pid = NO_TASK,
				      .tid = fragment->tid,
				      .time = stage->output->plan->timed ? fragment->view.time
									 : 0 };

	output_put_loss(stage->output, reason, &place);
}

static void take_records(struct spe_stage *stage, const struct spe_records *records)
{
	uint64_t period = stage->output->plan->spe_period;

	for (size_t i = 0; i < records->count; i++) {
		if (!(records->items[i].has & SPE_HAS_PC)) {
			put_loss(stage, GAP_BAD_TRACE);
			continue;
		}
		stage->output->stats->spe_records++;
		if (++stage->buffer->skipped < period)
			continue;
		stage->buffer->skipped = 0;
		spe_sampler_take(&stage->sampler, &records->items[i]);
	}
}

/* Only records that have a data source lose by it. */
static void note_unknown_core(struct spe_buffer *buffer, const struct spe_records *records)
{
	for (size_t i = 0; i < records->count && !buffer->core_was_noted; i++)
		buffer->core_was_noted = records->items[i].has & SPE_HAS_SOURCE;
	if (buffer->core_was_noted && buffer->core.midr)
		note("the SPE data sources of the core with MIDR 0x%08" PRIx64 " are not known; "
		     "memory levels come from the event bits, which do not show peer caches",
		     buffer->core.midr);
	else if (buffer->core_was_noted)
		note("the recording does not say which kind of core wrote its SPE data sources; "
		     "memory levels come from the event bits, which do not show peer caches");
}

static size_t unpadded_size(const struct buffer *bytes)
{
	size_t size = bytes->size;

	while (size && bytes->bytes[size - 1] == SPE_HEADER_PADDING)
		size--;
	return size;
}

static void end_fragment(struct spe_stage *stage, enum gap_reason ending)
{
	record_lookup_end(&stage->sampler.record_lookup, stage->output->stats);
	stage->buffer->was_cut = stage->carry.size;
	stage->output->stats->passed_over[LOSS_TRUNCATED] += unpadded_size(&stage->carry);
	if (ending != GAP_TRACE_ON)
		put_loss(stage, ending);
	else if (stage->carry.size)
		put_loss(stage, GAP_TRUNCATED);
}

void spe_stage_complete(struct spe_stage *stage, struct task *task)
{
	const struct piece *piece = &task->piece;
	const struct spe_task *work = task->work;

	if (piece->first)
		start_fragment(stage, &piece->fragment);
	join(stage, task);
	if (stage->output->plan->settings->dump)
		spe_dump(&work->records, (int)piece->fragment.cpu,
			 stage->output->plan->settings->dump_file);
	stage->output->stats->spe_records += work->records.sifted;
	if (!stage->buffer->core.sources && !stage->buffer->core_was_noted)
		note_unknown_core(stage->buffer, &work->records);
	take_records(stage, &work->records);
	if (piece->last)
		end_fragment(stage, piece->ending);
}
