/*
 * Stitching a piece runs its source's sampler over it without making samples. That is quick, as it
 * skips from gap to gap, and it leaves the state that the next piece starts from. Each part then
 * runs a copy of the sampler as it was before.
 */
#include "inject/etm/stage.h"

#include "inject/etm/code_lookup.h"

enum {
	PART_BYTES = 512 << 10,
	/* Each part would copy it. */
	MAX_COPIED_BYTES = 256 << 10,
};

struct etm_task {
	struct shared_piece *piece;
	struct code_lookup lookup;
	struct source_state *source; /* if it is sampled in its turn */
	struct source_state *start;  /* if not: a copy from before the piece */
	uint64_t instructions;	     /* that the parts share */
	size_t parts;
};

void etm_stage_init(struct etm_stage *stage, struct sideband *sideband, struct output *output)
{
	*stage = (struct etm_stage){ .sideband = sideband,
				     .output = output,
				     .merge.output = output };
}

void etm_stage_free(struct etm_stage *stage)
{
	merge_free(&stage->merge);
	for (size_t i = 0; i < stage->incomplete.count; i++)
		source_free(stage->incomplete.items[i]);
	vec_free(&stage->incomplete);
	call_stacks_free(&stage->stacks);
}

static struct etm_options options_for(const struct output *output, const struct etm_config *unit)
{
	const struct plan *plan = output->plan;
	const struct settings *settings = plan->settings;
	bool is_dated = plan_dates_unit(plan, unit);

	return (struct etm_options){
		.check_code = !settings->no_code_check,
		.timestamps = is_dated || output->needs.pieces,
		.cycles = unit->cycle_counts && (is_dated || plan->branch_stacks ||
						 plan->periods[ETM_CYCLES] || output->needs.pieces),
		.opencsd = settings->decoder == DECODER_OPENCSD,
		.variant =
			settings->decoder == DECODER_PORTABLE ? VARIANT_PORTABLE : VARIANT_FASTEST,
	};
}

static int check_store(const struct etm_work *work)
{
	if (block_store_has_overflowed(work->flows[0].store))
		return fail("a piece of trace runs through more than 4 million blocks of code");
	return 0;
}

static void index_calls(const struct output *output, const struct piece *piece,
			struct shared_piece *shared, size_t flow)
{
	const struct plan *plan = output->plan;
	bool needs_times = output->needs.call_times && plan_dates_unit(plan, piece->unit) &&
			   !plan_needs_every_mark(plan) &&
			   !plan_is_before_window(plan, piece->fragment.view.time);

	if (output->needs.calls)
		call_index_make(&shared->indexes[flow], &shared->work.flows[flow],
				needs_times ? &piece->fragment.clock : NULL);
}

static int decode(void *state, struct task *task)
{
	struct etm_stage *stage = state;
	const struct output *output = stage->output;
	const struct piece *piece = &task->piece;
	struct etm_task *etm = task->work = xzalloc(sizeof(*etm));
	struct etm_work *work;

	etm->lookup = (struct code_lookup){ stage->sideband, &piece->fragment,
					    plan_dates_unit(output->plan, piece->unit) };
	etm->piece = xzalloc(sizeof(*etm->piece));
	etm->piece->users = 1;
	work = &etm->piece->work;
	work->piece = (struct etm_piece){
		.config = piece->unit,
		.options = options_for(output, piece->unit),
		.bytes = task->bytes.bytes,
		.size = task_trace_size(task),
		.lookahead = piece->lookahead,
		.first = piece->first,
		.last = piece->last,
		.find = code_lookup_find,
		.owner = &etm->lookup,
	};
	work->flows[0].store = work->flows[1].store =
		code_cache_hold_blocks(stage->sideband->store.search.cache);
	etm_decode_ahead(work);
	if (plan_needs_every_mark(output->plan) || output->needs.pieces)
		flow_write_lazy_marks(&work->flows[1]);
	index_calls(output, piece, etm->piece, 1);
	return check_store(work);
}

static struct source_state *start_source(struct etm_stage *stage, const struct piece *piece)
{
	const struct plan *plan = stage->output->plan;
	const struct fragment *fragment = &piece->fragment;
	struct source_state *source = xzalloc(sizeof(*source));

	source->id = piece->source;
	source->buffer = merge_buffer(&stage->merge, fragment->per_thread,
				      fragment->per_thread ? fragment->tid : piece->unit->cpu);
	source->since = piece->earliest;
	source->until = fragment->view.time;
	source->horizon = fragment->view.horizon;
	source->sideband = stage->sideband;
	sideband_hold(stage->sideband, source->horizon);
	source->clock = (struct clock){
		.conversion = fragment->clock,
		.is_dated = plan_dates_unit(plan, piece->unit),
		.counts_cycles = options_for(stage->output, piece->unit).cycles,
		.now.time = plan->timed ? fragment->view.time : 0,
	};
	source->is_merged = plan->merges && source->clock.is_dated;
	sampler_init(&source->sampler, stage->output, &source->buffer->counters, &stage->stacks,
		     piece->unit->cpu);
	source->sampler.tid = fragment->tid;
	source->sampler.tracker.sideband = stage->sideband;
	source->sampler.tracker.fragment = lookup_query(fragment, fragment->tid, MODE_UNKNOWN, 0);
	source->sampler.part = whole_part(&stage->output->batch);
	return source;
}

static size_t index_of_source(const struct etm_stage *stage, uint64_t id)
{
	size_t index = 0;

	while (index < stage->incomplete.count && stage->incomplete.items[index]->id != id)
		index++;
	return index;
}

static struct source_state *find_source(struct etm_stage *stage, const struct piece *piece)
{
	size_t index = index_of_source(stage, piece->source);

	if (index == stage->incomplete.count)
		*vec_add(&stage->incomplete) = start_source(stage, piece);
	return stage->incomplete.items[index];
}

static void add_piece(struct etm_stage *stage, struct source_state *source,
		      struct shared_piece *piece)
{
	size_t index = index_of_source(stage, source->id);

	source_add(source, piece);
	if (source->is_complete)
		stage->incomplete.items[index] = stage->incomplete.items[--stage->incomplete.count];
}

static int join(const struct etm_stage *stage, struct source_state *source, const struct task *task)
{
	struct shared_piece *shared = ((struct etm_task *)task->work)->piece;
	struct etm_work *work = &shared->work;
	struct flow *last = &work->flows[1];
	struct stats *stats = stage->output->stats;

	etm_decode_in_turn(work, &source->decoder);
	if (task->piece.last && task->piece.ending != GAP_TRACE_ON)
		last->marks[last->mark_count - 1].detail = (uint8_t)task->piece.ending;
	etm_counts_add(&stats->etm, &work->counts);
	for (size_t i = 0; i < ARRAY_SIZE(work->flows); i++) {
		if (stage->output->needs.pieces)
			flow_write_lazy_marks(&work->flows[i]);
		if (i == 0 || work->ahead == AHEAD_NOT)
			index_calls(stage->output, &task->piece, shared, i);
		loss_stats_count(&source->loss_stats, &work->flows[i], stats);
	}
	return check_store(work);
}

static size_t count_parts(const struct sampler *sampler, const struct etm_work *work)
{
	const struct sample like = { .branch_count = sampler->tracker.history.depth };
	uint64_t bytes = sampler->passed_over * sample_max_size(&like);

	if (sampler->tracker.makes_samples && !sampler->tracker.counts_ranges)
		bytes += work->flows[1].edge_count * sample_max_size(&(struct sample){ 0 }) / 2;
	return bytes / PART_BYTES + 1;
}

/* Call stacks are too large to copy, and one thread gains only if the second run may be spared. */
static bool can_share_out(const struct etm_stage *stage, const struct source_state *source)
{
	const struct plan *plan = stage->output->plan;

	return !source->sampler.tracker.stacks &&
	       (plan->settings->threads > 1 || plan->window_first) &&
	       source_held_bytes(source) <= MAX_COPIED_BYTES;
}

/* Whether all that it has passed over lies before the window of --time. Errors are never filtered.
 */
static bool is_too_early(const struct plan *plan, const struct source_state *source)
{
	bool is_by_clock = !source->is_complete && source->clock.now.ticks;

	return !plan->settings->itrace.letters['e'] &&
	       plan_is_before_window(plan, is_by_clock ? source->clock.now.time : source->until);
}

static int stitch(void *state, struct task *task, size_t *parts)
{
	struct etm_stage *stage = state;
	struct etm_task *etm = task->work;
	struct source_state *source = find_source(stage, &task->piece);

	if (join(stage, source, task))
		return -1;
	if (*parts == IN_TURN || !can_share_out(stage, source)) {
		etm->source = source;
		*parts = IN_TURN;
		return 0;
	}
	etm->start = source_copy(source);
	source->sampler.passed_over = 0;
	add_piece(stage, source, etm->piece);
	source_pass_over(source);
	etm->instructions = source->sampler.position - etm->start->sampler.position;
	etm->parts = is_too_early(stage->output->plan, source)
			     ? 0
			     : count_parts(&source->sampler, &etm->piece->work);
	*parts = etm->parts;
	if (source->is_complete)
		source_free(source);
	return 0;
}

/* A lazy change of region is always to one that a real mark has named. */
static void hit_files(const struct etm_work *work, struct batch *batch)
{
	for (const struct flow *flow = work->flows; flow < work->flows + ARRAY_SIZE(work->flows);
	     flow++) {
		for (size_t i = 0; i < flow->mark_count; i++) {
			if (flow->marks[i].type == MARK_REGION)
				batch_hit_file(batch,
					       ((const struct site *)flow->marks[i].site)->file);
		}
	}
}

static uint64_t start_of_part(const struct etm_task *etm, size_t part)
{
	if (part == 0 || part == etm->parts)
		return part ? UINT64_MAX : 0;
	return etm->start->sampler.position + 1 + muldiv(etm->instructions, part, etm->parts);
}

static void sample(const void *state, const struct task *task, size_t part, struct batch *batch)
{
	const struct etm_task *etm = task->work;
	struct source_state *source = source_copy(etm->start);

	(void)state;
	if (part == 0)
		hit_files(&etm->piece->work, batch);
	source_add(source, etm->piece);
	source_take(source, (struct part){ .batch = batch,
					   .first = start_of_part(etm, part),
					   .end = start_of_part(etm, part + 1) });
	source_free(source);
}

static void sample_in_turn(struct etm_stage *stage, const struct etm_task *etm)
{
	struct source_state *source = etm->source;
	struct batch *batch = &stage->output->batch;

	hit_files(&etm->piece->work, batch);
	add_piece(stage, source, etm->piece);
	if (source->is_merged) {
		merge_add_source(&stage->merge, source);
		return;
	}
	source_take(source, whole_part(batch));
	if (source->is_complete)
		source_free(source);
}

static void pass_early_piece(struct output *output, const struct etm_work *work)
{
	hit_files(work, &output->batch);
	output->stats->has_early_trace = true;
}

static int commit(void *state, struct task *task, bool in_turn)
{
	struct etm_stage *stage = state;
	const struct etm_task *etm = task->work;
	const struct etm_work *work = &etm->piece->work;

	output_take_piece(stage->output, &(struct decoded_piece){ .piece = &task->piece,
								  .etm = &work->piece,
								  .flows = work->flows });
	if (in_turn)
		sample_in_turn(stage, etm);
	else if (!etm->parts)
		pass_early_piece(stage->output, work);
	return check_store(work);
}

static void release(struct task *task)
{
	struct etm_task *etm = task->work;

	etm->piece->trace = task->bytes;
	task->bytes = (struct buffer){ 0 };
	shared_piece_release(etm->piece);
	if (etm->start)
		source_free(etm->start);
	free(etm);
}

const struct stage etm_steps = { decode, stitch, sample, commit, release };

uint64_t etm_stage_watermark(const struct etm_stage *stage)
{
	uint64_t watermark = merge_watermark(&stage->merge);

	for (size_t i = 0; i < stage->incomplete.count; i++)
		watermark = min64(watermark, source_watermark(stage->incomplete.items[i]));
	return watermark;
}
