#include "inject/etm/stage.h"

#include "decode/etm/flow/mark_reader.h"
#include "inject/etm/code_lookup.h"

struct etm_task {
	struct etm_work work;
	struct code_lookup lookup;
};

void etm_stage_init(struct etm_stage *stage, struct sideband *sideband, struct output *output)
{
	*stage = (struct etm_stage){ .plan = output->plan,
				     .sideband = sideband,
				     .output = output,
				     .merge.output = output,
				     .store = block_store_new() };
}

void etm_stage_free(struct etm_stage *stage)
{
	merge_free(&stage->merge);
	for (size_t i = 0; i < stage->incomplete.count; i++)
		source_free(stage->incomplete.items[i]);
	vec_free(&stage->incomplete);
	call_stacks_free(&stage->stacks);
	block_store_release(stage->store);
}

static struct etm_options options_for(const struct plan *plan, const struct etm_config *unit)
{
	const struct settings *settings = plan->settings;
	bool is_dated = plan_dates_unit(plan, unit);

	return (struct etm_options){
		.check_code = !settings->no_code_check,
		.timestamps = is_dated || settings->dump,
		.cycles = unit->cycle_counts && (is_dated || plan->branch_stacks ||
						 plan->periods[ETM_CYCLES] || settings->dump),
		.opencsd = settings->decoder == DECODER_OPENCSD,
		.kernel = settings->decoder == DECODER_PORTABLE ? KERNEL_PORTABLE : KERNEL_FASTEST,
	};
}

void etm_stage_prepare(const struct etm_stage *stage, struct task *task)
{
	const struct piece *piece = &task->piece;
	struct etm_task *own = task->work = xzalloc(sizeof(*own));

	own->lookup = (struct code_lookup){ stage->sideband, &piece->fragment,
					    plan_dates_unit(stage->plan, piece->unit) };
	own->work.piece = (struct etm_piece){
		.config = piece->unit,
		.options = options_for(stage->plan, piece->unit),
		.bytes = task->bytes.bytes,
		.size = task_trace_size(task),
		.lookahead = piece->lookahead,
		.first = piece->first,
		.last = piece->last,
		.find = code_lookup_find,
		.owner = &own->lookup,
	};
	own->work.flows[0].store = own->work.flows[1].store = stage->store;
	etm_decode_ahead(&own->work);
	if (plan_needs_every_mark(stage->plan))
		flow_write_lazy_marks(&own->work.flows[1]);
}

void etm_stage_release(struct task *task)
{
	struct etm_task *own = task->work;

	etm_work_free(&own->work);
	free(own);
}

static struct source_state *start_run(struct etm_stage *stage, const struct piece *piece)
{
	const struct fragment *fragment = &piece->fragment;
	struct source_state *run = xzalloc(sizeof(*run));

	run->source = piece->source;
	run->lane = merge_lane(&stage->merge, fragment->per_thread,
			       fragment->per_thread ? fragment->tid : piece->unit->cpu);
	run->since = fragment->since;
	run->until = fragment->view.time;
	run->clock = (struct clock){
		.conversion = fragment->clock,
		.is_dated = plan_dates_unit(stage->plan, piece->unit),
		.counts_cycles = options_for(stage->plan, piece->unit).cycles,
		.now.time = stage->plan->timed ? fragment->view.time : 0,
	};
	run->held.store = stage->store;
	sampler_init(&run->sampler, stage->output, &run->lane->counters, &stage->stacks,
		     piece->unit->cpu);
	run->sampler.tid = fragment->tid;
	return run;
}

/* The last piece takes its run off the list. */
static struct source_state *find_run(struct etm_stage *stage, const struct piece *piece)
{
	size_t index = 0;
	struct source_state *run;

	while (index < stage->incomplete.count &&
	       stage->incomplete.items[index]->source != piece->source)
		index++;
	if (index == stage->incomplete.count) {
		run = start_run(stage, piece);
		*vec_add(&stage->incomplete) = run;
	}
	run = stage->incomplete.items[index];
	if (piece->last)
		stage->incomplete.items[index] = stage->incomplete.items[--stage->incomplete.count];
	return run;
}

static void dump(const struct etm_stage *stage, struct source_state *run, struct etm_work *work)
{
	const struct etm_config *unit = work->piece.config;

	if (stage->plan->settings->dump == DUMP_FLOW) {
		for (size_t i = 0; i < ARRAY_SIZE(work->flows); i++) {
			flow_write_lazy_marks(&work->flows[i]);
			etm_dump_flow(&run->dump, unit->cpu, &work->flows[i],
				      stage->plan->settings->dump_file);
		}
	} else if (etm_has_v4_packets(unit)) {
		etm_dump_packets(&run->dump, &work->piece, stage->plan->settings->dump_file);
	} else {
		note("--dump=packets does not know ETMv3 and PTM; try --dump=flow");
	}
}

static void decode(const struct etm_stage *stage, struct source_state *run, struct task *task)
{
	struct etm_work *work = &((struct etm_task *)task->work)->work;
	struct flow *last = &work->flows[1];
	struct stats *stats = stage->output->stats;

	etm_decode_in_turn(work, &run->decoder);
	if (task->piece.last && task->piece.ending != GAP_TRACE_ON)
		last->marks[last->mark_count - 1].detail = (uint8_t)task->piece.ending;
	etm_counts_add(&stats->etm, &work->counts);
	for (size_t i = 0; i < ARRAY_SIZE(work->flows); i++)
		loss_stats_count_losses(&run->sampler.loss_stats, &work->flows[i]);
	if (stage->plan->settings->dump)
		dump(stage, run, work);
}

void etm_stage_complete(struct etm_stage *stage, struct task *task)
{
	struct flow *flows = ((struct etm_task *)task->work)->work.flows;
	struct source_state *run = find_run(stage, &task->piece);
	bool is_merged = stage->plan->merges && run->clock.is_dated;
	void (*pass_on)(struct source_state *, struct flow *) =
		is_merged ? source_hold : source_take;

	decode(stage, run, task);
	pass_on(run, &flows[0]);
	run->is_complete = task->piece.last;
	pass_on(run, &flows[1]);
	if (is_merged)
		merge_add_run(&stage->merge, run);
	else if (run->is_complete)
		source_free(run);
}

uint64_t etm_stage_watermark(const struct etm_stage *stage)
{
	uint64_t watermark = merge_watermark(&stage->merge);

	for (size_t i = 0; i < stage->incomplete.count; i++)
		watermark = min64(watermark, source_watermark(stage->incomplete.items[i]));
	return watermark;
}
