#include "inject/spe/stage.h"

#include <inttypes.h>

#include "decode/spe/layouts.h"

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

	/* Of the records. */
	size_t bad_count;
	bool has_sources, shows_el2;

	/* What stitching has found. */
	struct spe_core core;
	uint64_t skipped;
	bool kernel_is_at_el2;
	enum gap_reason ending;

	/* What sampling has found. */
	unsigned warnings;
	uint64_t ambiguous_mappings;
};

void spe_stage_init(struct spe_stage *stage, const struct ingest *ingest, struct output *output)
{
	*stage = (struct spe_stage){
		.sideband = ingest->sideband,
		.output = output,
		.metadata = &ingest->aux_info.spe,
		.kernel_is_at_el2 = ingest->aux_info.spe.shows_vhe,
		.cpuid = xstrdup(header_text(reader_header(ingest->reader), FEATURE_CPUID)),
	};
	spe_select(&stage->wanted, output);
	pthread_mutex_init(&stage->lock, NULL);
}

void spe_stage_free(struct spe_stage *stage)
{
	for (size_t i = 0; i < stage->spare_layouts.count; i++)
		free(stage->spare_layouts.items[i]);
	vec_free(&stage->spare_layouts);
	pthread_mutex_destroy(&stage->lock);
	table_free(&stage->buffers, free);
	buffer_free(&stage->carry);
	free(stage->cpuid);
}

static struct known_layouts *borrow_layouts(struct spe_stage *stage)
{
	bool sifts = stage->output->plan->spe_period == 1 && !stage->output->needs.pieces;
	struct known_layouts *known = NULL;

	pthread_mutex_lock(&stage->lock);
	if (stage->spare_layouts.count)
		known = stage->spare_layouts.items[--stage->spare_layouts.count];
	pthread_mutex_unlock(&stage->lock);
	return known ? known
		     : known_layouts_new(stage->wanted.events,
					 sifts ? stage->wanted.operations : UINT32_MAX);
}

static void return_layouts(struct spe_stage *stage, struct known_layouts *known)
{
	pthread_mutex_lock(&stage->lock);
	*vec_add(&stage->spare_layouts) = known;
	pthread_mutex_unlock(&stage->lock);
}

static void decode_records(struct spe_stage *stage, struct spe_task *work, const uint8_t *bytes,
			   size_t size)
{
	struct known_layouts *known = borrow_layouts(stage);
	struct spe_records *records = &work->records;
	size_t bad_count = 0;
	bool has_sources = false, shows_el2 = false;

	records->count = records->sifted = 0;
	work->left_over = spe_decode(known, bytes, size, &work->resyncing, records);
	return_layouts(stage, known);
	for (size_t i = 0; i < records->count; i++) {
		bad_count += !(records->items[i].has & SPE_HAS_PC);
		has_sources |= records->items[i].has & SPE_HAS_SOURCE;
		shows_el2 |= spe_record_shows_vhe(&records->items[i]);
	}
	work->bad_count = bad_count;
	work->has_sources = has_sources;
	work->shows_el2 = shows_el2;
}

/* Guesses that the piece starts with a record, as nearly all do. */
static int decode(void *state, struct task *task)
{
	struct spe_stage *stage = state;
	struct spe_task *work = task->work = xzalloc(sizeof(*work));

	work->records.keeps_counters = stage->output->needs.pieces;
	decode_records(stage, work, task->bytes.bytes, task_trace_size(task));
	return 0;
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
	stage->resyncing = stage->buffer->was_cut || fragment->overwritten;
	stage->skipped = (struct spe_skipped){ .is_exempt = fragment->overwritten };
	stage->carry.size = 0;
}

/* Decodes the piece again if the guess was wrong, and keeps what it leaves over. */
static void join(struct spe_stage *stage, const struct task *task)
{
	struct spe_task *work = task->work;
	struct buffer *carry = &stage->carry;
	const uint8_t *end = task->bytes.bytes + task_trace_size(task);

	if (carry->size || stage->resyncing) {
		put_bytes(carry, task->bytes.bytes, task_trace_size(task));
		work->resyncing = stage->resyncing;
		work->records.skipped = stage->skipped;
		decode_records(stage, work, carry->bytes, carry->size);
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

/* Only records that have a data source lose by it. */
static void note_unknown_core(struct spe_buffer *buffer)
{
	buffer->core_was_noted = true;
	if (buffer->core.midr)
		note("the SPE data sources of the core with MIDR 0x%08" PRIx64 " are not known; "
		     "memory levels come from the event bits, which do not show peer caches",
		     buffer->core.midr);
	else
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

static enum gap_reason end_fragment(struct spe_stage *stage, enum gap_reason ending)
{
	struct stats *stats = stage->output->stats;

	stage->buffer->was_cut = stage->carry.size;
	stats->passed_over[LOSS_TRUNCATED] += unpadded_size(&stage->carry);
	if (ending == GAP_TRACE_ON && stage->carry.size)
		ending = GAP_TRUNCATED;
	stats->gaps[ending] += ending != GAP_TRACE_ON;
	return ending;
}

/* Gives the piece the state that it starts from, and moves that state past it. */
static void pass_records(struct spe_stage *stage, struct spe_task *work)
{
	struct spe_buffer *buffer = stage->buffer;
	struct stats *stats = stage->output->stats;
	size_t count = work->records.count - work->bad_count;

	work->core = buffer->core;
	work->skipped = buffer->skipped;
	/* Where the host's kernel runs never changes, so a record also speaks for those before. */
	stage->kernel_is_at_el2 |= work->shows_el2;
	work->kernel_is_at_el2 = stage->kernel_is_at_el2;
	buffer->skipped = (buffer->skipped + count) % stage->output->plan->spe_period;
	stats->spe_records += count + work->records.sifted;
	stats->gaps[GAP_BAD_TRACE] += work->bad_count;
	if (work->has_sources && !buffer->core.sources && !buffer->core_was_noted)
		note_unknown_core(buffer);
}

static int stitch(void *state, struct task *task, size_t *parts)
{
	struct spe_stage *stage = state;
	struct spe_task *work = task->work;

	if (task->piece.first)
		start_fragment(stage, &task->piece.fragment);
	join(stage, task);
	buffer_free(&task->bytes); /* for the next piece, while the cache has it */
	pass_records(stage, work);
	if (task->piece.last)
		work->ending = end_fragment(stage, task->piece.ending);
	if (*parts != IN_TURN)
		*parts = 1;
	return 0;
}

static void sample(const void *state, const struct task *task, size_t part, struct batch *batch)
{
	const struct spe_stage *stage = state;
	struct spe_task *work = task->work;
	const struct query when = lookup_query(&task->piece.fragment, NO_TASK, MODE_UNKNOWN, 0);
	struct spe_sampler sampler = {
		.batch = batch,
		.wanted = &stage->wanted,
		.data_sources.core = work->core,
		.record_lookup = { .sideband = stage->sideband,
				   .fragment = task->piece.fragment,
				   .kernel_is_at_el2 = work->kernel_is_at_el2 },
	};

	(void)part;
	batch->when = &when;
	spe_sampler_take(&sampler, &work->records, work->skipped);
	if (work->ending != GAP_TRACE_ON)
		spe_sampler_put_loss(&sampler, work->ending);
	batch->when = NULL;
	work->warnings = sampler.record_lookup.warnings;
	work->ambiguous_mappings = sampler.ambiguous_mappings;
}

static int commit(void *state, struct task *task, bool in_turn)
{
	struct spe_stage *stage = state;
	const struct spe_task *work = task->work;

	output_take_piece(stage->output,
			  &(struct decoded_piece){ .piece = &task->piece, .spe = &work->records });
	if (in_turn)
		sample(stage, task, 0, &stage->output->batch);
	stage->ambiguous_mappings += work->ambiguous_mappings;
	stage->warnings |= work->warnings;
	if (task->piece.last) {
		record_warnings_count(stage->warnings, stage->sideband, &task->piece.fragment,
				      stage->output->stats);
		stage->warnings = 0;
	}
	return 0;
}

static void release(struct task *task)
{
	struct spe_task *work = task->work;

	free(work->records.items);
	free(work->records.counters);
	free(work);
}

const struct stage spe_steps = { decode, stitch, sample, commit, release };
