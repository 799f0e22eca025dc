/*
 * Stitching a piece runs the samplers over it without making samples. That is quick, as they skip
 * from gap to gap and step over calls that return, and it leaves the state that the next piece
 * starts from. Each part then replays that on copies of the samplers and stacks as they were
 * before.
 */
#include "inject/etm/stage.h"

#include "inject/etm/code_lookup.h"
#include "inject/input/trace_ids.h"
#include "inject/stacks/links.h"
#include "inject/stacks/losses.h"

enum {
	/* Each part would copy it. */
	MAX_COPIED_BYTES = 256 << 10,
	MAX_CREDIT = 1 << 20,
};

struct etm_task {
	struct shared_piece *piece; /* NULL if it only moves the merge on */
	struct code_lookup lookup;
	struct source_state *source; /* until the piece has been added to it */
	struct replay *replay;	     /* unless it is sampled in its turn */
	size_t parts;
	bool is_early; /* before the window of --time */
};

static bool needs_stacks(const struct output *output)
{
	return output->plan->call_chains || output->plan->adds_call_chains || output->needs.calls;
}

static void start_stacks(struct etm_stage *stage, const struct etm_metadata *etm)
{
	const struct output *output = stage->output;
	struct scheduling *scheduling = &stage->stacks.scheduling;

	stage->stacks.names =
		output->needs.calls ? output->names : names_new(stage->sideband, NULL);
	scheduling->keeps_time_off = output->needs.call_times && output->plan->etm_is_dated;
	for (size_t i = 0; i < etm->unit_count; i++)
		table_put(&scheduling->traced_cpus, etm->units[i].cpu, scheduling);
}

void etm_stage_init(struct etm_stage *stage, const struct ingest *ingest, struct output *output)
{
	*stage = (struct etm_stage){ .sideband = ingest->sideband,
				     .output = output,
				     .merge.output = output,
				     .stacks.output = output,
				     .credit = MAX_CREDIT };
	if (needs_stacks(output))
		start_stacks(stage, &ingest->aux_info.etm);
}

static void free_sources(struct etm_stage *stage)
{
	merge_free(&stage->merge);
	for (size_t i = 0; i < stage->incomplete.count; i++)
		source_free(stage->incomplete.items[i]);
	vec_free(&stage->incomplete);
}

void etm_stage_free(struct etm_stage *stage)
{
	free_sources(stage);
	stack_set_free(&stage->stacks);
	if (stage->stacks.names != stage->output->names)
		names_free(stage->stacks.names);
}

static struct etm_options options_for(const struct output *output, const struct etm_config *unit)
{
	const struct plan *plan = output->plan;
	const struct settings *settings = plan->settings;
	bool is_dated = plan_dates_unit(plan, unit);

	return (struct etm_options){
		.check_code = !settings->given->no_code_check,
		.timestamps = is_dated || output->needs.pieces,
		.cycles = unit->cycle_counts && (is_dated || plan->branch_stacks ||
						 plan->periods[ETM_CYCLES] || output->needs.pieces),
		.skips_lost_time = !output->needs.pieces,
		.opencsd = settings->given->decoder == TI_DECODER_OPENCSD,
		.variant = settings->given->decoder == TI_DECODER_PORTABLE ? VARIANT_PORTABLE
									   : VARIANT_FASTEST,
	};
}

static int check_store(const struct etm_work *work)
{
	if (block_store_has_overflowed(work->flows[0].store))
		return fail("a piece of trace runs through more than 4 million blocks of code");
	return 0;
}

/* Not if every call is reported in a single pass, or if each timestamp is a stop. */
static bool steps_over_calls(const struct output *output)
{
	return !plan_needs_every_mark(output->plan) &&
	       (!output->needs.calls || output->filter || output->consumer->shortest_call ||
		output->plan->settings->threads > 1);
}

static void list_events(const struct etm_stage *stage, const struct piece *piece,
			struct shared_piece *shared, size_t flow)
{
	const struct output *output = stage->output;
	const struct plan *plan = output->plan;
	bool needs_times = output->needs.call_times && plan_dates_unit(plan, piece->unit) &&
			   !plan_needs_every_mark(plan) &&
			   !plan_is_before_window(plan, piece->fragment.view.time);

	if (!needs_stacks(output))
		return;
	stack_events_begin(&shared->events[flow], &shared->work.flows[flow], stage->stacks.names,
			   needs_times ? &piece->fragment.clock : NULL);
	if (steps_over_calls(output))
		stack_events_link(&shared->events[flow]);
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
		.padding = PIECE_PADDING,
		.first = piece->first,
		.last = piece->last,
		.find = code_lookup_find,
		.owner = &etm->lookup,
	};
	work->flows[0].store = work->flows[1].store =
		code_cache_hold_blocks(stage->sideband->store.search.cache);
	work->capabilities = &stage->capabilities;
	etm_decode_ahead(work);
	if (plan_needs_every_mark(output->plan) || output->needs.pieces)
		flow_write_lazy_marks(&work->flows[1]);
	list_events(stage, piece, etm->piece, 1);
	return check_store(work);
}

static struct source_state *start_source(struct etm_stage *stage, const struct piece *piece)
{
	const struct plan *plan = stage->output->plan;
	const struct fragment *fragment = &piece->fragment;
	struct source_state *source = xzalloc(sizeof(*source));

	source->id = piece->source;
	source->buffer =
		merge_buffer(&stage->merge, fragment->per_thread,
			     fragment->per_thread ? fragment->tid : unit_number(piece->unit));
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
	sampler_init(&source->sampler, stage->output, &source->buffer->counters,
		     needs_stacks(stage->output) ? &stage->stacks : NULL, piece->unit->cpu);
	source->sampler.tid = fragment->tid;
	source->sampler.follower.cpu = unit_number(piece->unit);
	source->sampler.ranges.sideband = source->sampler.follower.sideband = stage->sideband;
	source->sampler.ranges.fragment = source->sampler.follower.fragment =
		lookup_query(fragment, fragment->tid, MODE_UNKNOWN, 0);
	source->is_lost =
		needs_stacks(stage->output) && (piece->follows_loss || source->buffer->is_cut);
	source->buffer->is_cut = fragment->cut_short;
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

/*
 * A loss lasts up to the first timestamp after it, which may be some pieces away. The merge waits
 * for that. Trace that has none may have run as late as its AUX record.
 */
static void end_loss(struct etm_stage *stage, struct source_state *source,
		     const struct piece *piece, const struct etm_work *work)
{
	bool is_dated = source->is_merged && piece->first_timestamp;
	bool has_run = work->flows[0].instructions || work->flows[1].instructions;
	/* After a barrier, the next source takes the loss over. */
	bool ends_fragment = piece->last && piece->ending != GAP_OVERFLOW;

	if (!source->is_lost || !(is_dated || has_run || ends_fragment))
		return;
	source->is_lost = false;
	losses_add(&stage->stacks, &piece->fragment, unit_number(piece->unit),
		   is_dated ? piece->earliest : source->until);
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
		if (i == 0 || work->is_redone)
			list_events(stage, &task->piece, shared, i);
		loss_stats_count(&source->loss_stats, &work->flows[i], stats);
	}
	for (size_t i = 0; needs_stacks(stage->output) && i < ARRAY_SIZE(work->flows); i++)
		stack_events_end(&shared->events[i]);
	return check_store(work);
}

/*
 * One thread gains only if the replay may be spared. Stitching is not quick where it needs every
 * mark, or where few calls return, or stacks are deep or turns short for the trace they come with.
 */
static bool can_share_out(const struct etm_stage *stage, const struct source_state *source)
{
	const struct plan *plan = stage->output->plan;

	if (source && source_held_bytes(source) > MAX_COPIED_BYTES)
		return false;
	if (needs_stacks(stage->output))
		return plan->settings->threads > 1 && !plan_needs_every_mark(plan) &&
		       stage->credit > 0;
	return plan->settings->threads > 1 || plan->window_first;
}

static void take_task(struct etm_stage *stage, const struct task *task)
{
	const struct etm_task *etm = task->work;

	if (etm->source) {
		add_piece(stage, etm->source, etm->piece);
		merge_add_source(&stage->merge, etm->source);
	}
	if (task->watermark && stage->output->plan->merges)
		merge_advance(&stage->merge, task->watermark);
}

static void share_out(struct etm_stage *stage, struct task *task)
{
	struct etm_task *etm = task->work;
	const struct output *output = stage->output;

	stage->merge.replay = etm->replay = replay_begin(&stage->stacks);
	take_task(stage, task);
	stage->merge.replay = NULL;
	replay_end(etm->replay, &stage->stacks);
	if (needs_stacks(output))
		stage->credit -= (int64_t)replay_cost(etm->replay);
	etm->is_early = !needs_stacks(output) && replay_is_too_early(etm->replay);
	etm->parts = etm->is_early ? 0 : replay_count_parts(etm->replay);
}

static int stitch(void *state, struct task *task, size_t *parts)
{
	struct etm_stage *stage = state;
	struct etm_task *etm = task->work;

	if (etm->piece) {
		etm->source = find_source(stage, &task->piece);
		if (join(stage, etm->source, task))
			return -1;
		end_loss(stage, etm->source, &task->piece, &etm->piece->work);
		stage->credit += (int64_t)etm->piece->work.flows[1].edge_count / 2;
		stage->credit = stage->credit < MAX_CREDIT ? stage->credit : MAX_CREDIT;
	}
	if (*parts == IN_TURN || !can_share_out(stage, etm->source)) {
		*parts = IN_TURN;
		return 0;
	}
	share_out(stage, task);
	*parts = etm->parts;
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

static void sample(const void *state, const struct task *task, size_t part, struct batch *batch)
{
	const struct etm_task *etm = task->work;

	(void)state;
	if (etm->piece && part == 0)
		hit_files(&etm->piece->work, batch);
	replay_make_part(etm->replay, part, etm->parts, batch);
}

static int commit_merge(void *state, struct task *task, bool in_turn)
{
	if (in_turn)
		take_task(state, task);
	return 0;
}

static int commit(void *state, struct task *task, bool in_turn)
{
	struct output *output = ((struct etm_stage *)state)->output;
	const struct etm_task *etm = task->work;
	const struct etm_work *work = &etm->piece->work;

	output_take_piece(output, &(struct decoded_piece){ .piece = &task->piece,
							   .etm = &work->piece,
							   .flows = work->flows });
	if (!etm->parts)
		hit_files(work, &output->batch);
	if (etm->is_early)
		output->stats->has_early_trace = true;
	return commit_merge(state, task, in_turn) ? -1 : check_store(work);
}

static void release(struct task *task)
{
	struct etm_task *etm = task->work;

	if (etm->piece) {
		etm->piece->trace = task->bytes;
		task->bytes = (struct buffer){ 0 };
		shared_piece_release(etm->piece);
	}
	if (etm->replay)
		replay_free(etm->replay);
	free(etm);
}

static int decode_nothing(void *state, struct task *task)
{
	(void)state;
	task->work = xzalloc(sizeof(struct etm_task));
	return 0;
}

const struct stage etm_steps = { decode, stitch, sample, commit, release };
const struct stage merge_steps = { decode_nothing, stitch, sample, commit_merge, release };

void etm_stage_finish(struct etm_stage *stage, bool has_skipped_rest)
{
	const struct plan *plan = stage->output->plan;
	struct stack_list stacks = { 0 };

	merge_advance(&stage->merge, FOREVER);
	/* Sources hold stacks. */
	free_sources(stage);
	if (stage->stacks.scheduling.keeps_time_off &&
	    (has_skipped_rest || stage->stacks.turn_until > plan->window_last))
		stack_set_wait_until(&stage->stacks, plan->window_last, &stage->output->batch);
	stack_set_take_all(&stage->stacks, &stacks);
	stack_list_end(&stacks, &stage->output->batch);
}

uint64_t etm_stage_watermark(const struct etm_stage *stage)
{
	uint64_t watermark = merge_watermark(&stage->merge);

	for (size_t i = 0; i < stage->incomplete.count; i++)
		watermark = min64(watermark, source_watermark(stage->incomplete.items[i]));
	return watermark;
}
